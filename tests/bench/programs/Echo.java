package krpc.bench;

/** The Java side of the jni workload. */
final class Echo {
  private Echo() {}

  static byte[] echo(byte[] request) {
    return request.clone();
  }
}
