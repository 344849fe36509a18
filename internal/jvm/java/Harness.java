package branchflip;

import com.code_intelligence.jazzer.api.FuzzedDataProvider;
import com.code_intelligence.jazzer.driver.FuzzedDataProviderImpl;
import com.code_intelligence.jazzer.third_party.com.github.fmeum.rules_jni.RulesJni;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;

/** A class that has fuzzerTestOneInput, called as Jazzer calls it. */
final class Harness {
  private static boolean hasProvider;

  private final Method test;

  /** The harness cannot run at all. The message names the cure. */
  static final class Unusable extends Exception {
    private static final long serialVersionUID = 1;

    Unusable(String message) {
      super(message);
    }
  }

  /** Loads the class and calls its fuzzerInitialize. */
  Harness(Loader loader, String name, String[] args) throws Unusable {
    try {
      Class<?> type = Class.forName(name, true, loader);
      Method bytes = find(type, "fuzzerTestOneInput", byte[].class);
      test = bytes != null ? bytes : find(type, "fuzzerTestOneInput", FuzzedDataProvider.class);
      if (test == null) {
        throw new Unusable(
            name + " is no harness: give it a public static method fuzzerTestOneInput"
                + " that takes a byte[] or a FuzzedDataProvider");
      } else if (bytes == null) { // now, since a failure of that is no crash
        loadProvider();
      }
      Method withArgs = find(type, "fuzzerInitialize", String[].class);
      Method plain = find(type, "fuzzerInitialize");
      if (withArgs != null) {
        withArgs.invoke(null, (Object) args.clone());
      } else if (plain != null) {
        plain.invoke(null);
      }
    } catch (ClassNotFoundException e) {
      throw new Unusable(
          "the class " + name + " is not on the classpath: correct the keys class and classpath");
    } catch (ReflectiveOperationException | LinkageError e) {
      throw new Unusable(name + " cannot start:\n" + Host.trace(e.getCause() == null ? e : e.getCause()));
    }
  }

  /** Has Jazzer unpack and load its native library, and remove the file, which each run would have to find as it was. */
  private static void loadProvider() throws ReflectiveOperationException {
    if (!hasProvider) {
      FuzzedDataProviderImpl.withNativeData().close();
      Method cleanUp = RulesJni.class.getDeclaredMethod("atExit");
      cleanUp.setAccessible(true);
      cleanUp.invoke(null);
      hasProvider = true;
    }
  }

  private static Method find(Class<?> type, String name, Class<?>... parameters) {
    try {
      Method method = type.getMethod(name, parameters);
      method.setAccessible(true); // its class need not be public
      return Modifier.isStatic(method.getModifiers()) ? method : null;
    } catch (NoSuchMethodException e) {
      return null;
    }
  }

  /** Runs an input, and returns what it threw, or null. */
  Throwable run(byte[] input) throws IllegalAccessException {
    boolean takesBytes = test.getParameterTypes()[0] == byte[].class;
    // The provider is Jazzer's own, so an input means here what it means to the fuzzer.
    try (FuzzedDataProviderImpl data = takesBytes ? null : FuzzedDataProviderImpl.withJavaData(input)) {
      test.invoke(null, takesBytes ? input : data);
      return null;
    } catch (InvocationTargetException e) {
      return e.getCause();
    }
  }
}
