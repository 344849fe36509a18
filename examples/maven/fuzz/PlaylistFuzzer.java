import com.code_intelligence.jazzer.api.FuzzedDataProvider;
import java.text.ParseException;
import org.example.Playlist;

public class PlaylistFuzzer {
  public static void fuzzerTestOneInput(FuzzedDataProvider data) {
    try {
      Playlist.parse(data.consumeRemainingAsString());
    } catch (ParseException expected) {
      // The parser may refuse an input, but only in this way.
    }
  }
}
