package krpc.sql;

import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import krpc.catalog.CatalogException;
import krpc.catalog.Names;
import krpc.catalog.proto.TableNamePB;
import krpc.sql.Token.Kind;

/** A parser's place in a statement. It notes what was tried there, for the error message. */
final class Tokens {
  /** A rule that throws if it is broken. */
  interface Check {
    void run() throws CatalogException;
  }

  private static final Set<Kind> NAMES = Set.of(Kind.WORD, Kind.QUOTED_NAME, Kind.NUMBER);

  private final String sql;
  private final Lexer lexer;
  private final Set<String> expected = new LinkedHashSet<>();
  private Token current;
  private Token following;

  Tokens(String sql) throws CatalogException {
    this.sql = sql;
    lexer = new Lexer(sql);
    current = lexer.next();
    following = lexer.next();
  }

  /** Gives a broken rule the position of {@code token}. */
  static void checkAt(Token token, Check check) throws CatalogException {
    try {
      check.run();
    } catch (CatalogException e) {
      throw token.error(e.getMessage());
    }
  }

  Token current() {
    return current;
  }

  Token following() {
    return following;
  }

  /** Takes the keyword or symbol, if it comes next. */
  boolean accept(String spelling) throws CatalogException {
    if (!current.is(spelling)) {
      expected.add(Character.isLetter(spelling.charAt(0)) ? spelling : '"' + spelling + '"');
      return false;
    }
    take();
    return true;
  }

  void expect(String spelling) throws CatalogException {
    if (!accept(spelling)) {
      throw unexpected();
    }
  }

  /** Any word will do. Only a name that is IF needs quotes, straight after TABLE or DATABASE. */
  String name(String what) throws CatalogException {
    Token name = current;
    takeIf(NAMES.contains(name.kind()), "a " + what + " name");
    return name.folded();
  }

  String string() throws CatalogException {
    return takeIf(current.kind() == Kind.STRING, "a string in single quotes");
  }

  /** One that is too large gives the largest int, which every range refuses. */
  int number() throws CatalogException {
    String digits =
        takeIf(current.kind() == Kind.NUMBER && current.text().matches("\\d+"), "a number");
    return digits.length() > 9 ? Integer.MAX_VALUE : Integer.parseInt(digits);
  }

  /** A string, or words and symbols with no space between them, such as 1.5GB. */
  String value() throws CatalogException {
    if (current.kind() == Kind.STRING) {
      return take();
    }
    int start = current.offset();
    StringBuilder text = new StringBuilder(takeIf(!atEnd(), "a value"));
    while (!atEnd() && current.offset() == start + text.length()) {
      text.append(take());
    }
    return text.toString();
  }

  /** The rest of the statement, after spaces that keep it at its line and column. */
  String rest() throws CatalogException {
    Token first = current;
    while (!atEnd()) {
      take();
    }
    return "\n".repeat(first.line() - 1)
        + " ".repeat(first.column() - 1)
        + sql.substring(first.offset(), current.offset());
  }

  /** Has an error here name {@code what} among the choices. */
  void allow(String what) {
    expected.add(what);
  }

  /** IF and then {@code words}, or nothing. */
  boolean condition(String... words) throws CatalogException {
    if (!accept("IF")) {
      return false;
    }
    for (String word : words) {
      expect(word);
    }
    return true;
  }

  TableNamePB tableName(String currentDatabase) throws CatalogException {
    if (!following.is(".")) {
      return Names.table(currentDatabase, plainName("table"));
    }
    String database = plainName("database");
    expect(".");
    return Names.table(database, plainName("table"));
  }

  String plainName(String what) throws CatalogException {
    Token start = current;
    String name = name(what);
    checkAt(start, () -> Names.checkPlain(what, name));
    return name;
  }

  boolean atEnd() {
    return current.kind() == Kind.END || current.is(";");
  }

  void expectEnd() throws CatalogException {
    while (current.is(";")) {
      take();
    }
    takeIf(current.kind() == Kind.END, "the end of the statement");
  }

  CatalogException unexpected() {
    List<String> choices = List.copyOf(expected);
    int last = choices.size() - 1;
    String others = last == 0 ? "" : String.join(", ", choices.subList(0, last)) + " or ";
    return current.error(
        "syntax error: expected %s%s, but found %s"
            .formatted(others, choices.get(last), current.description()));
  }

  private String takeIf(boolean found, String what) throws CatalogException {
    if (!found) {
      expected.add(what);
      throw unexpected();
    }
    return take();
  }

  private String take() throws CatalogException {
    final String text = current.text();
    current = following;
    following = lexer.next();
    expected.clear();
    return text;
  }
}
