package krpc.analysis;

import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Set;
import krpc.catalog.Names;

/** A token as DuckDB would cut it. Words and names are in lower case, and quotes are gone. */
record Lexeme(Kind kind, String text, int line, int column) {
  enum Kind {
    WORD,
    NAME,
    STRING,
    NUMBER,
    SYMBOL,
    END
  }

  /** The last is an END, which also stands for a final semicolon. */
  static List<Lexeme> cut(String sql) {
    List<Lexeme> lexemes = new ArrayList<>();
    Cutter cutter = new Cutter(sql);
    for (cutter.skipSpace(); cutter.offset < sql.length(); cutter.skipSpace()) {
      lexemes.add(cutter.next());
    }
    if (!lexemes.isEmpty() && lexemes.get(lexemes.size() - 1).is(";")) {
      lexemes.remove(lexemes.size() - 1);
    }
    lexemes.add(new Lexeme(Kind.END, "", cutter.line, cutter.column));
    return lexemes;
  }

  /** The word or symbol, or else nothing. */
  String syntax() {
    return kind == Kind.WORD || kind == Kind.SYMBOL ? text : "";
  }

  boolean is(String... choices) {
    for (String choice : choices) {
      if (choice.equals(syntax())) {
        return true;
      }
    }
    return false;
  }

  Refusal place(Refusal refusal) {
    return refusal.at(line, column);
  }

  Refusal unexpected() {
    String where = kind == Kind.END ? "the end of the query" : Names.quoted(text);
    return place(new Refusal("syntax error at " + where));
  }

  private static final class Cutter {
    private static final Set<String> PAIRS = Set.of("<=", ">=", "<>", "!=", "==", "||", "::", "//");

    private final String sql;
    private int offset;
    private int line = 1;
    private int column = 1;

    Cutter(String sql) {
      this.sql = sql;
      offset = sql.startsWith("\uFEFF") ? 1 : 0;
    }

    Lexeme next() {
      char first = at(offset);
      if (first == '\'' || first == '"' || first == '`') {
        return quoted(String.valueOf(first));
      }
      if (isDigit(first) || (first == '.' && isDigit(at(offset + 1)))) {
        return number();
      }
      int end = offset;
      while (isInWord(at(end))) {
        end++;
      }
      if (end > offset) {
        return take(Kind.WORD, sql.substring(offset, end), end);
      }
      end = offset + (PAIRS.contains("" + first + at(offset + 1)) ? 2 : 1);
      return take(Kind.SYMBOL, sql.substring(offset, end), end);
    }

    private Lexeme quoted(String quote) {
      int end = sql.indexOf(quote, offset + 1);
      while (end >= 0 && sql.startsWith(quote, end + 1)) {
        end = sql.indexOf(quote, end + 2);
      }
      if (end < 0) {
        throw new Refusal("this " + quote + " is never closed").at(line, column);
      }
      String text = sql.substring(offset + 1, end).replace(quote + quote, quote);
      return take(quote.equals("'") ? Kind.STRING : Kind.NAME, text, end + 1);
    }

    private Lexeme number() {
      int end = afterDigits(offset);
      if (at(end) == '.') {
        end = afterDigits(end + 1);
      }
      int exponent = end + (at(end + 1) == '-' || at(end + 1) == '+' ? 2 : 1);
      if ((at(end) == 'e' || at(end) == 'E') && isDigit(at(exponent))) {
        end = afterDigits(exponent);
      }
      if (isInWord(at(end))) {
        throw new Refusal("a number runs into a name").at(line, column);
      }
      return take(Kind.NUMBER, sql.substring(offset, end), end);
    }

    void skipSpace() {
      while (true) {
        if (isSpace(at(offset))) {
          advanceTo(offset + 1);
        } else if (sql.startsWith("--", offset)) {
          while (offset < sql.length() && at(offset) != '\n' && at(offset) != '\r') {
            advanceTo(offset + 1);
          }
        } else if (sql.startsWith("/*", offset)) {
          advanceTo(afterComment());
        } else {
          return;
        }
      }
    }

    private int afterComment() {
      int end = offset + 2;
      for (int depth = 1; depth > 0; ) {
        if (end >= sql.length()) {
          throw new Refusal("this comment is never closed").at(line, column);
        }
        int change = sql.startsWith("/*", end) ? 1 : sql.startsWith("*/", end) ? -1 : 0;
        depth += change;
        end += change == 0 ? 1 : 2;
      }
      return end;
    }

    private int afterDigits(int start) {
      int end = start;
      while (isDigit(at(end))) {
        end++;
      }
      return end;
    }

    private Lexeme take(Kind kind, String text, int end) {
      Lexeme lexeme =
          new Lexeme(
              kind, kind == Kind.STRING ? text : text.toLowerCase(Locale.ROOT), line, column);
      advanceTo(end);
      return lexeme;
    }

    private void advanceTo(int end) {
      for (; offset < end; offset++) {
        char c = at(offset);
        if (c == '\n' || (c == '\r' && at(offset + 1) != '\n')) {
          line++;
          column = 1;
        } else if (!Character.isLowSurrogate(c)) {
          column++;
        }
      }
    }

    private char at(int index) {
      return index < sql.length() ? sql.charAt(index) : 0;
    }

    private static boolean isDigit(char c) {
      return c >= '0' && c <= '9';
    }

    private static boolean isSpace(char c) {
      return Character.isWhitespace(c) || Character.isSpaceChar(c);
    }

    private static boolean isInWord(char c) {
      return c == '_' || Character.isLetterOrDigit(c) || (c > Byte.MAX_VALUE && !isSpace(c));
    }
  }
}
