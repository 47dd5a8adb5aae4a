package krpc.sql;

import com.google.protobuf.ByteString;
import java.nio.CharBuffer;
import java.nio.charset.CoderResult;
import java.nio.charset.StandardCharsets;
import krpc.catalog.CatalogException;

/** The checks that every statement passes before any parser sees it. They take linear time. */
public final class SqlText {
  static final int MAX_BYTES = 1 << 20;

  private SqlText() {}

  public static String decode(ByteString bytes) throws CatalogException {
    if (bytes.size() > MAX_BYTES) {
      throw CatalogException.invalid(
          "the statement is too long: the limit is " + MAX_BYTES + " bytes");
    }
    CharBuffer characters = CharBuffer.allocate(bytes.size());
    CoderResult result =
        StandardCharsets.UTF_8.newDecoder().decode(bytes.asReadOnlyByteBuffer(), characters, true);
    String sql = characters.flip().toString();
    if (result.isError()) {
      throw Lexer.errorAfter(sql, "the statement is not valid UTF-8");
    }
    return sql;
  }
}
