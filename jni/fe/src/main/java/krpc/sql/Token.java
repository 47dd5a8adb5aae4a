package krpc.sql;

import krpc.catalog.CatalogException;
import krpc.catalog.Names;
import krpc.common.Common.StatusPB.Code;

/** A piece of a statement, without its quotes. Lines and columns count characters from 1. */
record Token(Kind kind, String text, int offset, int line, int column) {
  enum Kind {
    WORD,
    QUOTED_NAME,
    STRING,
    SYMBOL,
    END
  }

  /** Whether this is the keyword or symbol. */
  boolean is(String spelling) {
    return (kind == Kind.WORD || kind == Kind.SYMBOL) && text.equalsIgnoreCase(spelling);
  }

  String description() {
    return switch (kind) {
      case END -> "the end of the statement";
      case STRING -> "the string " + Names.quoted(text);
      default -> Names.quoted(text);
    };
  }

  CatalogException error(String message) {
    return errorAt(line, column, message);
  }

  static CatalogException errorAt(int line, int column, String message) {
    return new CatalogException(
        Code.INVALID_ARGUMENT, "line " + line + ", column " + column + ": " + message);
  }
}
