package krpc.analysis;

import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.Deque;
import java.util.List;
import java.util.Set;
import krpc.catalog.CatalogException;
import krpc.catalog.Names;
import krpc.sql.Lexer;
import krpc.sql.Token;
import krpc.sql.Token.Kind;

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
  private record Parenthesis(String owner, int piece, boolean window, boolean call) {}

  private final List<Token> input;
  private final List<String> pieces = new ArrayList<>();
  private final List<Token> lineOrigins = new ArrayList<>();
  private final Deque<Parenthesis> open = new ArrayDeque<>();

  /** By depth of parentheses. */
  private final BitSet inSelectList = new BitSet();

  private final BitSet inKeys = new BitSet();
  private int position;

  Respelling(String sql) throws CatalogException {
    input = Lexer.cut(sql);
    open.push(new Parenthesis("", 0, false, false));
    for (; peek(0).kind() != Kind.END; position++) {
      Token token = peek(0);
      switch (token.kind()) {
        case WORD -> word(token);
        case QUOTED_NAME -> name(token);
        case STRING -> {
          if (peek(-1).is("as")) {
            name(token);
          } else {
            write(string(token.text()));
          }
        }
        case NUMBER -> number(token);
        default -> symbol(token);
      }
    }
    if (pieces.isEmpty()) {
      throw unexpected(end());
    }
  }

  String text() {
    return String.join("\n", pieces);
  }

  /** What a line of {@link #text} came from. */
  Token origin(int line) {
    return line >= 1 && line <= lineOrigins.size() ? lineOrigins.get(line - 1) : end();
  }

  Token end() {
    return input.get(input.size() - 1);
  }

  /** A syntax error, or the name of what DuckDB would make of it. */
  Refusal unexpected(Token token) {
    return SyntaxErrors.explain(input, input.indexOf(token)).at(token);
  }

  private void word(Token word) {
    Keywords.check(peek(-1), word, peek(1));
    if (word.text().charAt(0) <= '9') {
      throw Refusal.unsupported("a number with letters or underscores").at(word);
    }
    String owner = open.peek().owner;
    if (word.is("as") && (owner.equals("cast") || owner.equals("try_cast"))) {
      write("as " + typeName());
    } else if (owner.equals("substring") && word.is("from", "for")) {
      write(word.is("for") ? ", 1," : ",");
      open.push(new Parenthesis("substring from", open.pop().piece, false, true));
    } else if (separatesArguments(owner, word)) {
      write(",");
    } else if (owner.equals("extract") && peek(-1).is("(")) {
      write(string(word.folded()));
    } else if (word.is("date", "timestamp", "decimal") && peek(1).kind() == Kind.STRING) {
      write(string(peek(1).text()) + "[" + quoted(word.folded()) + "]");
      position++;
    } else if (word.is("interval") && startsInterval(peek(1))) {
      interval();
    } else if (word.is("ignore", "respect") && peek(1).is("nulls") && peek(2).is(")")) {
      close();
      write(word.folded() + " nulls");
      position += 2;
    } else if (Keywords.isKeyword(peek(-1), word, peek(1), open.peek().window)) {
      keyword(word);
    } else if (peek(1).kind() == Kind.STRING) {
      // Calcite would take the string for a column's alias.
      throw Refusal.unsupported("a string after " + word.description()).at(word);
    } else {
      name(word);
    }
  }

  private void keyword(Token word) {
    int depth = open.size();
    if (word.is("order") && open.peek().call) {
      throw Refusal.unsupported("ORDER BY inside an aggregate").at(word);
    } else if (word.is("order", "limit", "offset", "fetch")) {
      allowOrdering();
    } else if (word.is("from") && peek(-1).is("distinct")) {
      Keywords.checkDistinctFrom(input.subList(position + 1, input.size()));
    } else if (word.is("by")) {
      inKeys.set(depth);
    } else if (word.is("select", "from")) {
      inKeys.clear(depth);
      inSelectList.set(depth, word.is("select"));
    } else if (word.is("where", "group", "having") && inSelectList.get(depth)) {
      // Calcite takes these clauses only after a FROM.
      inSelectList.clear(depth);
      write("from " + quoted(NO_TABLE));
    }
    write(word.folded());
  }

  /** Calcite takes {@code ((a) UNION (b) ORDER BY c)} only if a WITH shows it to be a query. */
  private void allowOrdering() {
    int start = open.peek().piece + 1;
    if (open.size() > 1 && start + 1 < pieces.size() && pieces.get(start + 1).startsWith("(")) {
      pieces.set(start, "( with \"Unused\" as (select 1)");
    }
  }

  private static boolean separatesArguments(String function, Token word) {
    return switch (function) {
      case "extract" -> word.is("from");
      case "substring from" -> word.is("for");
      case "position" -> word.is("in");
      default -> false;
    };
  }

  private void name(Token name) {
    String text = name.folded();
    if (text.isEmpty()
        || text.length() > Names.MAX_LENGTH
        || text.chars().anyMatch(Character::isISOControl)) {
      throw new Refusal(
              "a name needs 1 to " + Names.MAX_LENGTH + " characters, and no control character")
          .at(name);
    }
    write(quoted(text));
  }

  private void number(Token number) {
    String text = number.text();
    if (text.length() > MAX_NUMBER_LENGTH) {
      throw new Refusal("this number is too long").at(number);
    }
    if (text.matches("\\d{1,9}") && inKeys.get(open.size()) && startsWithPlus()) {
      // Calcite would drop the plus, and ORDER BY would then see a position.
      text += "[\"int\"]";
    }
    // Calcite would take "100." for an integer.
    write(text.endsWith(".") ? text + "[\"decimal(" + (text.length() - 1) + ",0)\"]" : text);
  }

  /** Whether the item of a list that this token is in has only signs before it, one a plus. */
  private boolean startsWithPlus() {
    boolean plus = false;
    int back = -1;
    for (; peek(back).is("+", "-", "("); back--) {
      plus |= peek(back).is("+");
    }
    return plus && peek(back).is("by", ",", "rollup", "cube", "sets");
  }

  private void symbol(Token symbol) {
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
          throw unexpected(symbol);
        }
        write(symbol.text());
      }
    }
  }

  private void open() {
    if (open.size() > MAX_PARENTHESES) {
      throw new Refusal("parentheses nest more than " + MAX_PARENTHESES + " deep").at(peek(0));
    }
    Token before = peek(-1);
    boolean query = peek(1).is("select", "with", "values");
    boolean window = before.is("over") || (before.is("as") && !query && !peek(1).is("("));
    String owner = query && !before.is("interval") ? "" : before.syntax();
    boolean call = !owner.isEmpty() && pieces.get(pieces.size() - 1).endsWith("\"");
    inKeys.set(open.size() + 1, inKeys.get(open.size()) && !call && !query);
    open.push(new Parenthesis(owner, pieces.size() - 1, window, call));
    write("(");
  }

  private void close() {
    if (open.size() == 1) {
      throw unexpected(peek(0));
    }
    write(")");
    inSelectList.clear(open.size());
    if (open.pop().owner.equals("interval")) {
      intervalUnit();
    }
  }

  private static boolean startsInterval(Token token) {
    return token.kind() == Kind.STRING || token.kind() == Kind.NUMBER || token.is("(");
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
    write(", " + string(peek(0).folded()) + ")");
    if (peek(1).is("to")) {
      throw Refusal.unsupported("an interval with TO").at(peek(1));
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
      throw unexpected(peek(0));
    }
    StringBuilder type = new StringBuilder(peek(0).folded());
    while (peek(1).is("precision", "varying", "with", "without", "time", "zone")) {
      position++;
      type.append(' ').append(peek(0).folded());
    }
    for (boolean inside = peek(1).is("("); inside; inside = !peek(0).is(")")) {
      position++;
      if (peek(0).kind() != Kind.NUMBER && !peek(0).is("(", ",", ")")) {
        throw Refusal.unsupported("the type " + Names.quoted(type + peek(0).text() + "...)"))
            .at(peek(0));
      }
      type.append(peek(0).text());
    }
    return quoted(type.toString());
  }

  private Token peek(int distance) {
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
