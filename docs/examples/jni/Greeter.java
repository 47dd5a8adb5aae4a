package example;

import com.google.protobuf.InvalidProtocolBufferException;

/** A class that a C++ program hosts, and that calls back into it. */
public final class Greeter {
  private final String greeting;

  /** Takes a GreeterConfig. */
  public Greeter(byte[] config) throws InvalidProtocolBufferException {
    greeting = GreeterConfig.parseFrom(config).getGreeting();
  }

  /** Takes a UserId and gives a Text. */
  public byte[] greet(byte[] user) throws InvalidProtocolBufferException {
    if (UserId.parseFrom(user).getId() <= 0) {
      throw new Failure("INVALID_ARGUMENT", "ids start at 1");
    }
    String name = Text.parseFrom(lookUpName(user)).getText();
    return Text.newBuilder().setText(greeting + ", " + name).build().toByteArray();
  }

  private static native byte[] lookUpName(byte[] user);

  /** Makes the exception that this class's native methods throw. */
  static Throwable krpcException(String code, String message) {
    return new Failure(code, message);
  }

  /** Reaches C++ as a status with this code and message. */
  static final class Failure extends RuntimeException {
    private static final long serialVersionUID = 1;
    private final String code;

    Failure(String code, String message) {
      super(message);
      this.code = code;
    }

    String krpcStatusCode() {
      return code;
    }
  }
}
