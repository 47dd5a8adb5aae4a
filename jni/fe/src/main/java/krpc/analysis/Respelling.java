package krpc.analysis;

import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.Deque;
import java.util.List;
import java.util.Set;
import krpc.analysis.Lexeme.Kind;
import krpc.catalog.Names;

/**
 * A query in DuckDB's spelling, written again so that Calcite's parser reads it the same way.
 *
 * <p>Every name is quoted, and functions with a syntax of their own become plain calls. Each token
 * gets a line, so a line number leads back to the user's text.
 */
final class Respelling {
  /** {@code a // b} becomes {@code a / MARK / b}, which has the right precedence. */
  static final String INTEGER_DIVISION_MARK = "Integer division";

  /** A call of a count and a unit, or of a text. No user's name has a capital. */
  static final String INTERVAL = "Interval";

  /** Stands for an absent FROM clause. */
  static final String NO_TABLE = "No table";

  private static final int MAX_PARENTHESES = 64;
  private static final int MAX_NUMBER_LENGTH = 400;
  private static final Set<String> SYMBOLS =
      Set.of("+", "-", "*", "/", "%", "=", "<", ">", "<=", ">=", "<>", "!=", "||", ".");

  /** {@code owner} is the word before it, and {@code piece} where that was written. */
  private record Parenthesis(String owner, int piece, boolean window) {}

  private final List<Lexeme> input;
  private final List<String> pieces = new ArrayList<>();
  private final List<Lexeme> lineOrigins = new ArrayList<>();
  private final Deque<Parenthesis> open = new ArrayDeque<>();

  /** By depth of parentheses. */
  private final BitSet inSelectList = new BitSet();

  private int position;

  Respelling(String sql) {
    input = Lexeme.cut(sql);
    open.push(new Parenthesis("", 0, false));
    for (; peek(0).kind() != Kind.END; position++) {
      Lexeme lexeme = peek(0);
      switch (lexeme.kind()) {
        case WORD -> word(lexeme);
        case NAME -> name(lexeme);
        case STRING -> write(string(lexeme.text()));
        case NUMBER -> number(lexeme);
        default -> symbol(lexeme);
      }
    }
    if (pieces.isEmpty()) {
      throw end().unexpected();
    }
  }

  String text() {
    return String.join("\n", pieces);
  }

  /** What a line of {@link #text} came from. */
  Lexeme origin(int line) {
    return line >= 1 && line <= lineOrigins.size() ? lineOrigins.get(line - 1) : end();
  }

  Lexeme end() {
    return input.get(input.size() - 1);
  }

  private void word(Lexeme word) {
    Keywords.check(peek(-1), word, peek(1));
    String owner = open.peek().owner;
    if (word.is("as") && (owner.equals("cast") || owner.equals("try_cast"))) {
      write("as " + typeName());
    } else if (owner.equals("substring") && word.is("from", "for")) {
      write(word.is("for") ? ", 1," : ",");
      open.push(new Parenthesis("substring from", open.pop().piece, false));
    } else if (separatesArguments(owner, word)) {
      write(",");
    } else if (owner.equals("extract") && peek(-1).is("(")) {
      write(string(word.text()));
    } else if (word.is("date", "timestamp", "decimal") && peek(1).kind() == Kind.STRING) {
      write(string(peek(1).text()) + "[" + quoted(word.text()) + "]");
      position++;
    } else if (word.is("interval") && startsInterval(peek(1))) {
      interval();
    } else if (word.is("ignore", "respect") && peek(1).is("nulls") && peek(2).is(")")) {
      close();
      write(word.text() + " nulls");
      position += 2;
    } else if (Keywords.isKeyword(peek(-1), word, peek(1), open.peek().window)) {
      keyword(word);
    } else {
      name(word);
    }
  }

  private void keyword(Lexeme word) {
    int depth = open.size();
    if (word.is("order", "limit", "offset", "fetch")) {
      allowOrdering();
    } else if (word.is("from") && peek(-1).is("distinct")) {
      Keywords.checkDistinctFrom(input.subList(position + 1, input.size()));
    } else if (word.is("select", "from")) {
      inSelectList.set(depth, word.is("select"));
    } else if (word.is("where", "group", "having") && inSelectList.get(depth)) {
      // Calcite takes these clauses only after a FROM.
      inSelectList.clear(depth);
      write("from " + quoted(NO_TABLE));
    }
    write(word.text());
  }

  /** Calcite takes {@code ((a) UNION (b) ORDER BY c)} only if a WITH shows it to be a query. */
  private void allowOrdering() {
    int start = open.peek().piece + 1;
    if (open.size() > 1 && start + 1 < pieces.size() && pieces.get(start + 1).startsWith("(")) {
      pieces.set(start, "( with \"Unused\" as (select 1)");
    }
  }

  private static boolean separatesArguments(String function, Lexeme word) {
    return switch (function) {
      case "extract" -> word.is("from");
      case "substring from" -> word.is("for");
      case "position" -> word.is("in");
      default -> false;
    };
  }

  private void name(Lexeme name) {
    String text = name.text();
    if (text.isEmpty()
        || text.length() > Names.MAX_LENGTH
        || text.chars().anyMatch(Character::isISOControl)) {
      throw name.place(
          new Refusal(
              "a name needs 1 to " + Names.MAX_LENGTH + " characters, and no control character"));
    }
    write(quoted(text));
  }

  private void number(Lexeme number) {
    String text = number.text();
    if (text.length() > MAX_NUMBER_LENGTH) {
      throw number.place(new Refusal("this number is too long"));
    }
    // Calcite would take "100." for an integer.
    write(text.endsWith(".") ? text + "[\"decimal(" + (text.length() - 1) + ",0)\"]" : text);
  }

  private void symbol(Lexeme symbol) {
    switch (symbol.text()) {
      case "(" -> open();
      case ")" -> close();
      case "," -> {
        if (open.peek().owner.equals("trim")) {
          pieces.set(open.peek().piece, quoted("trim"));
        }
        write(",");
      }
      case "==" -> write("=");
      case "//" -> write("/ " + quoted(INTEGER_DIVISION_MARK) + " /");
      // A subscript binds as tightly as this cast does.
      case "::" -> write("[" + typeName() + "]");
      default -> {
        if (!SYMBOLS.contains(symbol.text())) {
          throw symbol.unexpected();
        }
        write(symbol.text());
      }
    }
  }

  private void open() {
    if (open.size() > MAX_PARENTHESES) {
      throw peek(0).place(new Refusal("parentheses nest more than " + MAX_PARENTHESES + " deep"));
    }
    Lexeme before = peek(-1);
    boolean query = peek(1).is("select", "with", "values");
    boolean window = before.is("over") || (before.is("as") && !query && !peek(1).is("("));
    String owner = query && !before.is("interval") ? "" : before.syntax();
    open.push(new Parenthesis(owner, pieces.size() - 1, window));
    write("(");
  }

  private void close() {
    if (open.size() == 1) {
      throw peek(0).unexpected();
    }
    write(")");
    inSelectList.clear(open.size());
    if (open.pop().owner.equals("interval")) {
      intervalUnit();
    }
  }

  private static boolean startsInterval(Lexeme lexeme) {
    return lexeme.kind() == Kind.STRING || lexeme.kind() == Kind.NUMBER || lexeme.is("(");
  }

  private void interval() {
    write(quoted(INTERVAL) + "(");
    if (!peek(1).is("(")) {
      position++;
      write(string(peek(0).text()));
      intervalUnit();
    }
  }

  private void intervalUnit() {
    if (!Intervals.isUnit(peek(1).syntax())) {
      write(")");
      return;
    }
    position++;
    write(", " + string(peek(0).text()) + ")");
    if (peek(1).is("to")) {
      throw peek(1).place(Refusal.unsupported("an interval with TO"));
    }
    // A precision, as in DAY (3), limits nothing.
    if (peek(1).is("(") && peek(2).kind() == Kind.NUMBER && peek(3).is(")")) {
      position += 3;
    }
  }

  /** Takes the type that comes next, and gives all of it as one name. */
  private String typeName() {
    position++;
    if (peek(0).kind() != Kind.WORD) {
      throw peek(0).unexpected();
    }
    StringBuilder type = new StringBuilder(peek(0).text());
    while (peek(1).is("precision", "varying", "with", "without", "time", "zone")) {
      position++;
      type.append(' ').append(peek(0).text());
    }
    for (boolean inside = peek(1).is("("); inside; inside = !peek(0).is(")")) {
      position++;
      if (peek(0).kind() != Kind.NUMBER && !peek(0).is("(", ",", ")")) {
        throw peek(0).unexpected();
      }
      type.append(peek(0).text());
    }
    return quoted(type.toString());
  }

  private Lexeme peek(int distance) {
    int index = position + distance;
    return index >= 0 && index < input.size() ? input.get(index) : end();
  }

  private void write(String piece) {
    pieces.add(piece);
    for (long lines = piece.lines().count(); lines > 0; lines--) {
      lineOrigins.add(peek(0));
    }
  }

  private static String quoted(String name) {
    return '"' + name.replace("\"", "\"\"") + '"';
  }

  private static String string(String text) {
    return "'" + text.replace("'", "''") + "'";
  }
}
