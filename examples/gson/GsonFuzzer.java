import com.google.gson.JsonParseException;
import com.google.gson.JsonParser;
import java.nio.charset.StandardCharsets;

public class GsonFuzzer {
  public static void fuzzerTestOneInput(byte[] data) {
    try {
      JsonParser.parseString(new String(data, StandardCharsets.UTF_8)).toString();
    } catch (JsonParseException expected) {
      // Gson refuses an input in this way.
    }
  }
}
