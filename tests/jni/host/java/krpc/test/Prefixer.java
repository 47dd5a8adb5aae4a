package krpc.test;

import java.io.IOException;
import java.lang.ref.WeakReference;

/** An object with state. */
final class Prefixer {
  private static WeakReference<Prefixer> latest;
  private final String prefix;

  Prefixer() {
    prefix = "plain ";
  }

  Prefixer(byte[] config) throws IOException {
    prefix = Texts.read(config);
    if (prefix.isEmpty()) {
      throw new Faults.Coded("INVALID_ARGUMENT", "no prefix");
    }
    latest = new WeakReference<>(this);
  }

  byte[] apply(byte[] text) throws IOException {
    return Texts.write(prefix + Texts.read(text));
  }

  static byte[] latestIsAlive(byte[] unused) {
    System.gc();
    return Texts.write(latest.get() != null);
  }
}
