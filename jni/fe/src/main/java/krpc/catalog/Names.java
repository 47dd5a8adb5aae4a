package krpc.catalog;

import java.util.Locale;
import java.util.regex.Pattern;
import krpc.catalog.proto.TableNamePB;

/** The rules for names, which the parser and the catalog both apply. */
public final class Names {
  /** The width of the metastore's own columns. */
  public static final int MAX_LENGTH = 128;

  private static final int MAX_QUOTED = 300;
  private static final Pattern PLAIN = Pattern.compile("[a-z0-9_]{1," + MAX_LENGTH + "}");

  private Names() {}

  /** Checks a name that becomes part of a path. {@code what} is "table", for example. */
  public static void checkPlain(String what, String name) throws CatalogException {
    if (!PLAIN.matcher(name).matches()) {
      throw CatalogException.invalid(
          "%s is not a valid %s name: use 1 to %s ASCII letters, digits and underscores"
              .formatted(quoted(name), what, MAX_LENGTH));
    }
  }

  static void check(TableNamePB name) throws CatalogException {
    checkPlain("database", name.getDatabase());
    checkPlain("table", name.getTable());
  }

  /** A column's name may be any text that the metastore gives back unchanged. */
  public static void checkColumn(String name) throws CatalogException {
    if (name.isEmpty()
        || name.length() > MAX_LENGTH
        || !name.equals(name.strip().toLowerCase(Locale.ROOT))
        || name.chars().anyMatch(Character::isISOControl)) {
      throw CatalogException.invalid(
          ("%s is not a valid column name: use 1 to %s characters, with no capital or control"
                  + " character, and no space at either end")
              .formatted(quoted(name), MAX_LENGTH));
    }
  }

  public static TableNamePB table(String database, String table) {
    return TableNamePB.newBuilder().setDatabase(database).setTable(table).build();
  }

  /** As in "sales.orders", for a name that has been checked. */
  public static String text(TableNamePB name) {
    return name.getDatabase() + "." + name.getTable();
  }

  /** A user's text in quotes, cut short and escaped, so that it cannot forge or flood a message. */
  public static String quoted(String text) {
    StringBuilder result = new StringBuilder("\"");
    for (int c : text.codePoints().limit(MAX_QUOTED).toArray()) {
      if (Character.isISOControl(c)) {
        result.append("\\x%02x".formatted(c));
      } else {
        result.append(c == '"' || c == '\\' ? "\\" : "").appendCodePoint(c);
      }
    }
    boolean cut = text.codePointCount(0, text.length()) > MAX_QUOTED;
    return result.append(cut ? "\"..." : "\"").toString();
  }
}
