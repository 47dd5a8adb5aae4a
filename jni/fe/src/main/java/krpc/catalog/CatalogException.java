package krpc.catalog;

import com.google.protobuf.ByteString;
import krpc.common.Common.StatusPB;

/** A failure that is the caller's to hear of, and that crosses to C++ as a status of its kind. */
public final class CatalogException extends Exception {
  private static final long serialVersionUID = 1L;
  private static final int MAX_CAUSES = 8;

  private final StatusPB.Code code;

  public CatalogException(StatusPB.Code code, String message) {
    super(message);
    this.code = code;
  }

  /** Puts the causes in the message, as only that reaches C++. */
  public CatalogException(StatusPB.Code code, String message, Throwable cause) {
    super(message + causes(cause), cause);
    this.code = code;
  }

  public static CatalogException invalid(String message) {
    return new CatalogException(StatusPB.Code.INVALID_ARGUMENT, message);
  }

  public static CatalogException notFound(String message) {
    return new CatalogException(StatusPB.Code.NOT_FOUND, message);
  }

  /** Throws unless the status is success. */
  public static void check(StatusPB status) throws CatalogException {
    if (status.getCode() == StatusPB.Code.OK) {
      return;
    }
    boolean known = status.getCode() != StatusPB.Code.UNRECOGNIZED;
    throw new CatalogException(
        known ? status.getCode() : StatusPB.Code.RUNTIME_ERROR, status.getMessage().toStringUtf8());
  }

  public StatusPB.Code code() {
    return code;
  }

  /** How krpc::jni learns the kind of an exception that reaches it. */
  public String krpcStatusCode() {
    return code.name();
  }

  public StatusPB toStatus() {
    return StatusPB.newBuilder()
        .setCode(code)
        .setMessage(ByteString.copyFromUtf8(getMessage()))
        .build();
  }

  private static String causes(Throwable first) {
    StringBuilder text = new StringBuilder();
    Throwable cause = first;
    for (int i = 0; cause != null && i < MAX_CAUSES; i++, cause = cause.getCause()) {
      String words = cause.getMessage() == null ? cause.toString() : cause.getMessage();
      String line = words.lines().findFirst().orElse("");
      if (text.indexOf(line) < 0) {
        text.append(": ").append(line);
      }
    }
    return text.toString();
  }
}
