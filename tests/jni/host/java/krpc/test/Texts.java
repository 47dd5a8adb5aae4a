package krpc.test;

import com.google.protobuf.InvalidProtocolBufferException;
import com.google.protobuf.StringValue;

/** The tests' messages are StringValues. */
final class Texts {
  private Texts() {}

  static String read(byte[] message) throws InvalidProtocolBufferException {
    return StringValue.parseFrom(message).getValue();
  }

  static byte[] write(Object value) {
    return StringValue.of(String.valueOf(value)).toByteArray();
  }
}
