package krpc.test;

import java.io.IOException;
import java.lang.reflect.Field;
import java.nio.charset.Charset;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Map;

/** Reports on the JVM that it runs in. */
final class Probe {
  private static volatile String[] mostlyPresent = new String[1000];

  private Probe() {}

  static byte[] echo(byte[] request) {
    return request;
  }

  static byte[] property(byte[] name) throws IOException {
    return Texts.write(System.getProperty(Texts.read(name)));
  }

  static byte[] codePoints(byte[] text) throws IOException {
    return Texts.write(Texts.read(text).codePoints().count());
  }

  static byte[] createFile(byte[] path) throws IOException {
    Files.createFile(Path.of(Texts.read(path)));
    return Texts.write(Charset.defaultCharset());
  }

  static byte[] thread(byte[] unused) {
    Thread thread = Thread.currentThread();
    boolean hasLoader = thread.getContextClassLoader() == Probe.class.getClassLoader();
    return Texts.write("daemon " + thread.isDaemon() + ", loader " + hasLoader);
  }

  static byte[] collect(byte[] request) {
    System.gc();
    return request;
  }

  static byte[] runShell(byte[] script) throws IOException, InterruptedException {
    return Texts.write(new ProcessBuilder("/bin/sh", "-c", Texts.read(script)).start().waitFor());
  }

  /** Compiled code leaves its null checks to SIGSEGV. */
  static byte[] hitNulls(byte[] unused) {
    int caught = 0;
    Arrays.fill(mostlyPresent, "x");
    for (int round = 0; round < 2000; round++) {
      mostlyPresent[0] = round < 1990 ? "x" : null;
      try {
        totalLength(mostlyPresent);
      } catch (NullPointerException expected) {
        caught++;
      }
    }
    return Texts.write(caught);
  }

  private static int totalLength(String[] texts) {
    int total = 0;
    for (String text : texts) {
      total += text.length();
    }
    return total;
  }

  static byte[] openFileSystems(byte[] unused) throws ReflectiveOperationException {
    Object cache = field(Class.forName("org.apache.hadoop.fs.FileSystem"), "CACHE", null);
    return Texts.write(((Map<?, ?>) field(cache.getClass(), "map", cache)).size());
  }

  private static Object field(Class<?> type, String name, Object object)
      throws ReflectiveOperationException {
    Field field = type.getDeclaredField(name);
    field.setAccessible(true);
    return field.get(object);
  }
}
