package krpc.analysis;

import java.util.List;
import java.util.Locale;
import java.util.Set;
import krpc.sql.Token;
import krpc.sql.Token.Kind;

/** Tells keywords from names. Most words that Calcite reserves are names to DuckDB. */
final class Keywords {
  private static final Set<String> RESERVED =
      Set.of(
          ("all and any as asc between both by case cast cross desc distinct else end except exists"
                  + " false fetch for from full group having ilike in inner intersect is join"
                  + " lateral leading like limit natural not null offset on only or order outer"
                  + " qualify select similar some symmetric table then to trailing true try_cast"
                  + " union using when where window with")
              .split(" "));

  private static final Set<String> ENDS_OPERAND =
      Set.of(", and or is when then else select from on where by having qualify".split(" "));

  private Keywords() {}

  static boolean isKeyword(Token before, Token word, Token after, boolean inWindow) {
    if (before.is(".") || (before.is("as") && !word.is("select"))) {
      return false;
    }
    return switch (word.folded()) {
      case "left", "right" -> !after.is("(");
      case "values", "rollup", "cube", "trim" -> after.is("(");
      case "filter" -> before.is(")") && after.is("(");
      case "over" -> before.is(")", "nulls");
      case "escape" -> after.kind() == Kind.STRING;
      case "partition" -> after.is("by");
      case "grouping" -> after.is("sets");
      case "sets" -> before.is("grouping");
      case "ignore", "respect" -> after.is("nulls");
      case "nulls" -> after.is("first", "last") || before.is("ignore", "respect");
      case "first", "last", "next" -> before.is("nulls", "fetch");
      case "row" -> before.is("current") || (before.kind() == Kind.NUMBER && !after.is(","));
      case "rows" -> before.kind() == Kind.NUMBER || (inWindow && startsFrame(after));
      case "range" -> inWindow && startsFrame(after);
      case "current" -> after.is("row");
      case "unbounded" -> after.is("preceding", "following");
      case "preceding", "following" -> inWindow;
      default -> RESERVED.contains(word.folded());
    };
  }

  /** Refuses syntax of DuckDB's that Calcite would take for something else, such as an alias. */
  static void check(Token before, Token word, Token after) {
    String name = word.folded().toUpperCase(Locale.ROOT);
    boolean mayBeName = before.is(".", "as");
    String feature =
        switch (word.folded()) {
          case "semi", "anti", "asof", "positional" ->
              after.is("join", "left", "right", "full", "inner") ? name + " JOIN" : null;
          case "isnull", "notnull", "pivot", "unpivot", "tablesample", "collate" -> name;
          case "recursive" -> before.is("with") ? "WITH RECURSIVE" : null;
          case "all" -> before.is("by") ? "BY ALL" : null;
          case "on" -> before.is("distinct") ? "DISTINCT ON" : null;
          case "exclude" -> before.is("*", "row", "preceding", "following") ? name : null;
          case "zone" -> before.is("time") ? "AT TIME ZONE" : null;
          case "within" -> after.is("group") ? "WITHIN GROUP" : null;
          default -> null;
        };
    if (feature != null && !mayBeName) {
      throw Refusal.unsupported(feature).at(word);
    }
  }

  /** Calcite and DuckDB group {@code a IS DISTINCT FROM b = c} differently. */
  static void checkDistinctFrom(List<Token> rest) {
    int depth = 0;
    for (Token next : rest) {
      depth += next.is("(", "case") ? 1 : next.is(")", "end") ? -1 : 0;
      if (depth < 0 || (depth == 0 && ENDS_OPERAND.contains(next.syntax()))) {
        return;
      }
      if (depth == 0 && next.is("=", "==", "<>", "!=", "<", "<=", ">", ">=")) {
        throw new Refusal("a comparison after IS DISTINCT FROM needs parentheses").at(next);
      }
    }
  }

  private static boolean startsFrame(Token token) {
    return token.kind() == Kind.NUMBER || token.is("between", "unbounded", "current", "interval");
  }
}
