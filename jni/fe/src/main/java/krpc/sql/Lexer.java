package krpc.sql;

import krpc.catalog.CatalogException;
import krpc.sql.Token.Kind;

/** Cuts a statement into tokens, one at a time, and skips spaces and comments. */
final class Lexer {
  private static final String BYTE_ORDER_MARK = "\uFEFF";

  private final String sql;
  private int offset;
  private int line = 1;
  private int column = 1;

  Lexer(String sql) {
    this.sql = sql;
    offset = sql.startsWith(BYTE_ORDER_MARK) ? 1 : 0;
  }

  /** An error at the position that follows {@code text}. */
  static CatalogException errorAfter(String text, String message) {
    Lexer lexer = new Lexer(text);
    lexer.advanceTo(text.length());
    return Token.errorAt(lexer.line, lexer.column, message);
  }

  Token next() throws CatalogException {
    skipSpacesAndComments();
    if (offset == sql.length()) {
      return new Token(Kind.END, "", offset, line, column);
    }
    int first = sql.codePointAt(offset);
    if (first == '\'') {
      return quoted(Kind.STRING, "'");
    }
    if (first == '"' || first == '`') {
      return quoted(Kind.QUOTED_NAME, Character.toString(first));
    }
    int end = offset + Character.charCount(first);
    while (isInWord(first) && end < sql.length() && isInWord(sql.codePointAt(end))) {
      end = sql.offsetByCodePoints(end, 1);
    }
    return take(isInWord(first) ? Kind.WORD : Kind.SYMBOL, sql.substring(offset, end), end);
  }

  /** Inside quotes, a doubled quote stands for one, and a backslash for itself. */
  private Token quoted(Kind kind, String quote) throws CatalogException {
    int end = sql.indexOf(quote, offset + 1);
    while (end >= 0 && sql.startsWith(quote, end + 1)) {
      end = sql.indexOf(quote, end + 2);
    }
    if (end < 0) {
      throw Token.errorAt(line, column, "this " + quote + " is never closed");
    }
    return take(kind, sql.substring(offset + 1, end).replace(quote + quote, quote), end + 1);
  }

  private void skipSpacesAndComments() throws CatalogException {
    while (offset < sql.length()) {
      if (Character.isWhitespace(sql.charAt(offset))) {
        advanceTo(offset + 1);
      } else if (sql.startsWith("--", offset)) {
        while (offset < sql.length() && sql.charAt(offset) != '\n' && sql.charAt(offset) != '\r') {
          advanceTo(offset + 1);
        }
      } else if (sql.startsWith("/*", offset)) {
        int end = sql.indexOf("*/", offset + 2);
        if (end < 0) {
          throw Token.errorAt(line, column, "this comment is never closed");
        }
        advanceTo(end + 2);
      } else {
        return;
      }
    }
  }

  private Token take(Kind kind, String text, int end) {
    Token token = new Token(kind, text, offset, line, column);
    advanceTo(end);
    return token;
  }

  private void advanceTo(int end) {
    for (; offset < end; offset++) {
      char c = sql.charAt(offset);
      if (c == '\n' || (c == '\r' && !sql.startsWith("\n", offset + 1))) {
        line++;
        column = 1;
      } else if (!Character.isLowSurrogate(c)) {
        column++;
      }
    }
  }

  private static boolean isInWord(int c) {
    return c == '_' || Character.isLetterOrDigit(c);
  }
}
