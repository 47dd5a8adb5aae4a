package krpc.test;

import java.io.IOException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;

/** The ways that a call can fail. */
final class Faults {
  private static final List<long[]> HOARD = new ArrayList<>();

  private Faults() {}

  static byte[] withCause(byte[] message) throws IOException {
    throw new IllegalStateException("outer", new IOException(Texts.read(message)));
  }

  static byte[] withCode(byte[] code) throws IOException {
    throw new Coded(Texts.read(code), "for the user");
  }

  static byte[] withCodeInCause(byte[] code) throws IOException {
    throw new IllegalStateException("outer", new Coded(Texts.read(code), "inner"));
  }

  static byte[] withLoop(byte[] unused) throws IOException {
    IOException first = new IOException("first");
    first.initCause(new IOException("second", first));
    throw first;
  }

  static byte[] withEndlessCauses(byte[] unused) {
    throw new Unruly();
  }

  static byte[] giveNull(byte[] unused) {
    return null;
  }

  static byte[] giveGarbage(byte[] request) {
    byte[] garbage = new byte[request.length + 1];
    Arrays.fill(garbage, (byte) 0xff);
    return garbage;
  }

  static byte[] recurse(byte[] request) {
    return recurse(request).clone();
  }

  static byte[] fillHeap(byte[] unused) {
    while (true) {
      HOARD.add(new long[8192]);
    }
  }

  /** Chooses its status code. */
  static final class Coded extends RuntimeException {
    private static final long serialVersionUID = 1;
    private final String code;

    Coded(String code, String message) {
      super(message, new IOException("a detail"));
      this.code = code;
    }

    String krpcStatusCode() {
      return code;
    }
  }

  /** Cannot say what it is, and always has another cause. */
  static final class Unruly extends RuntimeException {
    private static final long serialVersionUID = 1;

    @Override
    public String getMessage() {
      throw new UnsupportedOperationException();
    }

    @Override
    public Throwable getCause() {
      return new Unruly();
    }
  }

  /** Cannot be initialised. */
  static final class Broken {
    static final int NUMBER = Integer.parseInt("not a number");

    private Broken() {}
  }
}
