package krpc.test;

import java.util.concurrent.CompletableFuture;

/** Calls C++. As a program, it loads the library that is its argument. */
final class Natives {
  private Natives() {}

  static native byte[] first(byte[] request);

  static native byte[] second(byte[] request);

  static byte[] firstOnJavaThread(byte[] request) {
    return CompletableFuture.supplyAsync(() -> first(request)).join();
  }

  static byte[] firstWithNull(byte[] unused) {
    return first(null);
  }

  static byte[] whatFirstThrows(byte[] request) {
    try {
      return first(request);
    } catch (RuntimeException thrown) {
      return Texts.write(thrown);
    }
  }

  public static void main(String[] arguments) throws Exception {
    System.load(arguments[0]);
    System.out.println(Texts.read(first(Texts.write(""))));
    if (arguments.length > 1) {
      System.exit(0);
    }
  }

  /** Makes its own exceptions. */
  static final class WithFactory {
    private WithFactory() {}

    static native byte[] first(byte[] request);

    static Throwable krpcException(String code, String message) {
      return new Faults.Coded(code, message);
    }
  }
}
