package krpc.sql;

import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import krpc.catalog.CatalogException;
import krpc.catalog.Names;
import krpc.sql.Token.Kind;

/**
 * Cuts a statement into tokens as DuckDB would, and skips spaces and comments. The client, which
 * finds where a script's statements end, must agree with it on quotes and comments.
 */
public final class Lexer {
  private static final String BYTE_ORDER_MARK = "\uFEFF";
  private static final String LETTER = "[\\w[^\\p{ASCII}\\p{Z}]]";
  private static final Pattern SPACE = Pattern.compile("[\\p{javaWhitespace}\\p{Z}]+|--[^\\r\\n]*");
  private static final Pattern NUMBER =
      Pattern.compile("(?>(\\d+\\.?\\d*|(?<![\\w\"`])\\.\\d+)([eE][-+]?\\d+)?)(?!" + LETTER + ")");
  private static final Pattern WORD = Pattern.compile(LETTER + "+");
  private static final Pattern PAIR = Pattern.compile("[<>!=:]=|<>|\\|\\||::|//|\\*\\*|[-=>]>|<<");

  private final String sql;
  private final Matcher matcher;
  private int offset;
  private int line = 1;
  private int column = 1;

  Lexer(String sql) {
    this.sql = sql;
    matcher = SPACE.matcher(sql).useTransparentBounds(true);
    offset = sql.startsWith(BYTE_ORDER_MARK) ? 1 : 0;
  }

  /** The last is the END. */
  public static List<Token> cut(String sql) throws CatalogException {
    Lexer lexer = new Lexer(sql);
    List<Token> tokens = new ArrayList<>();
    do {
      tokens.add(lexer.next());
    } while (tokens.get(tokens.size() - 1).kind() != Kind.END);
    return tokens;
  }

  /** An error at the position that follows {@code text}. */
  static CatalogException errorAfter(String text, String message) {
    Lexer lexer = new Lexer(text);
    lexer.advanceTo(text.length());
    return lexer.error(message);
  }

  Token next() throws CatalogException {
    while (sees(SPACE) || sql.startsWith("/*", offset)) {
      advanceTo(sql.startsWith("/*", offset) ? afterComment() : matcher.end());
    }
    if (offset == sql.length()) {
      return take(Kind.END, "", offset);
    }
    char first = sql.charAt(offset);
    if (first == '\'' || first == '"' || first == '`') {
      return quoted(first == '\'' ? Kind.STRING : Kind.QUOTED_NAME, String.valueOf(first));
    }
    Kind kind = sees(NUMBER) ? Kind.NUMBER : sees(WORD) ? Kind.WORD : Kind.SYMBOL;
    int end = kind != Kind.SYMBOL || sees(PAIR) ? matcher.end() : offset + 1;
    return take(kind, sql.substring(offset, end), end);
  }

  private boolean sees(Pattern pattern) {
    return matcher.usePattern(pattern).region(offset, sql.length()).lookingAt();
  }

  /** Inside quotes, a doubled quote stands for one, and a backslash for itself. */
  private Token quoted(Kind kind, String quote) throws CatalogException {
    int end = sql.indexOf(quote, offset + 1);
    while (end >= 0 && sql.startsWith(quote, end + 1)) {
      end = sql.indexOf(quote, end + 2);
    }
    if (end < 0) {
      throw error("this " + quote + " is never closed");
    }
    return take(kind, sql.substring(offset + 1, end).replace(quote + quote, quote), end + 1);
  }

  /** Comments nest. */
  private int afterComment() throws CatalogException {
    int end = offset + 2;
    for (int depth = 1; depth > 0; ) {
      if (end >= sql.length()) {
        throw error("this comment is never closed");
      }
      int change = sql.startsWith("/*", end) ? 1 : sql.startsWith("*/", end) ? -1 : 0;
      depth += change;
      end += change == 0 ? 1 : 2;
    }
    return end;
  }

  private CatalogException error(String message) {
    return take(Kind.END, "", offset).error(message);
  }

  private Token take(Kind kind, String text, int end) {
    // Folding some letters takes quadratic time, and a name that is too long will be refused.
    String folded = text.length() > Names.MAX_LENGTH ? text : text.toLowerCase(Locale.ROOT);
    Token token = new Token(kind, text, folded, offset, line, column);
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
}
