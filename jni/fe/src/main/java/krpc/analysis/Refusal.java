package krpc.analysis;

import krpc.catalog.CatalogException;
import krpc.common.Common.StatusPB;
import krpc.sql.Token;
import org.apache.calcite.sql.SqlNode;
import org.apache.calcite.sql.parser.SqlParserPos;

/** What is wrong with a query. It is unchecked, so as to pass through Calcite's visitors. */
final class Refusal extends RuntimeException {
  private static final long serialVersionUID = 1L;

  private final StatusPB.Code code;
  private int line;
  private int column;

  Refusal(String message) {
    this(StatusPB.Code.INVALID_ARGUMENT, message);
  }

  Refusal(StatusPB.Code code, String message) {
    super(message, null, false, false);
    this.code = code;
  }

  static Refusal unsupported(String what) {
    return new Refusal(what + " is not supported");
  }

  /** The first place that is given stays, as it is the innermost. */
  private Refusal at(int newLine, int newColumn) {
    if (line <= 0) {
      line = newLine;
      column = newColumn;
    }
    return this;
  }

  Refusal at(Token token) {
    return at(token.line(), token.column());
  }

  Refusal at(SqlNode node) {
    SqlParserPos position = node.getParserPosition();
    return at(position.getLineNum(), position.getColumnNum());
  }

  /** Turns a place in the respelled text into one in the user's. */
  Refusal placedIn(Respelling text) {
    return line > 0 ? new Refusal(code, getMessage()).at(text.origin(line)) : this;
  }

  CatalogException checked() {
    String place = line > 0 ? "line " + line + ", column " + column + ": " : "";
    return new CatalogException(code, place + getMessage());
  }
}
