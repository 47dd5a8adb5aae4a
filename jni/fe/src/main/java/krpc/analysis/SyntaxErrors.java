package krpc.analysis;

import org.apache.calcite.sql.parser.SqlParseException;
import org.apache.calcite.sql.parser.impl.ParseException;
import org.apache.calcite.sql.parser.impl.SqlParserImplConstants;
import org.apache.calcite.sql.parser.impl.Token;

/** Finds the token at which a query stops making sense. */
final class SyntaxErrors {
  private SyntaxErrors() {}

  static Lexeme culprit(SqlParseException error, Respelling text) {
    if (!(error.getCause() instanceof ParseException cause) || cause.currentToken == null) {
      return text.origin(error.getPos() == null ? 1 : error.getPos().getLineNum());
    }
    // The parser names the first token that it looked ahead at, but the last one is at fault.
    int lookahead = 1;
    for (int[] expected : cause.expectedTokenSequences) {
      lookahead = Math.max(lookahead, expected.length);
    }
    Token token = cause.currentToken;
    for (; lookahead > 0 && token.next != null; lookahead--) {
      token = token.next;
    }
    return token.kind == SqlParserImplConstants.EOF ? text.end() : text.origin(token.beginLine);
  }
}
