package krpc.sql;

import java.util.Locale;
import krpc.catalog.CatalogException;
import krpc.catalog.Names;

/**
 * A piece of a statement, without its quotes. Lines and columns count characters from 1.
 *
 * @param folded the text in lower case, unless it is too long for a name
 */
public record Token(Kind kind, String text, String folded, int offset, int line, int column) {
  /** A WORD that starts with a digit is no number, as in 2024_sales or 5GB. */
  public enum Kind {
    WORD,
    QUOTED_NAME,
    STRING,
    NUMBER,
    SYMBOL,
    END
  }

  /** The word or symbol in lower case, or else nothing. */
  public String syntax() {
    return kind == Kind.WORD || kind == Kind.SYMBOL ? folded : "";
  }

  /** Whether this is one of the keywords or symbols. */
  public boolean is(String... spellings) {
    for (String spelling : spellings) {
      if (syntax().equals(spelling.toLowerCase(Locale.ROOT))) {
        return true;
      }
    }
    return false;
  }

  public String description() {
    return switch (kind) {
      case END -> "the end of the statement";
      case STRING -> "the string " + Names.quoted(text);
      default -> Names.quoted(text);
    };
  }

  CatalogException error(String message) {
    return CatalogException.invalid("line " + line + ", column " + column + ": " + message);
  }
}
