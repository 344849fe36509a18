package branchflip;

import java.io.IOException;
import java.io.InputStream;
import java.net.URL;
import java.net.URLClassLoader;
import java.util.Enumeration;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;

/** One copy of the target's classes, and so of their static state. */
final class Loader extends ClassLoader {
  private static final Map<String, byte[]> CODE = new ConcurrentHashMap<>();

  final Recorder recorder = new Recorder();
  private final URLClassLoader files;

  Loader(URLClassLoader files) throws ReflectiveOperationException {
    super(getPlatformClassLoader());
    this.files = files;
    setDefaultAssertionStatus(true); // as Jazzer does
    loadClass(Probe.class.getName()).getField("recorder").set(null, recorder);
  }

  @Override
  protected Class<?> findClass(String name) throws ClassNotFoundException {
    if (name.equals(Recorder.class.getName()) || name.startsWith("com.code_intelligence.jazzer.")) {
      return getSystemClassLoader().loadClass(name);
    }
    byte[] code = CODE.get(name);
    if (code == null) {
      ClassLoader holder = name.equals(Probe.class.getName()) ? getSystemClassLoader() : files;
      try (InputStream file = holder.getResourceAsStream(name.replace('.', '/') + ".class")) {
        if (file == null) {
          throw new ClassNotFoundException(name);
        }
        CODE.put(name, code = file.readAllBytes());
      } catch (IOException e) {
        throw new ClassNotFoundException(name, e);
      }
    }
    return defineClass(name, code, 0, code.length);
  }

  @Override
  protected URL findResource(String name) {
    return files.findResource(name);
  }

  @Override
  protected Enumeration<URL> findResources(String name) throws IOException {
    return files.findResources(name);
  }
}
