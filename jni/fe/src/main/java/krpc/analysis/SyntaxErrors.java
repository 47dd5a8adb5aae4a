package krpc.analysis;

import java.util.List;
import java.util.regex.Pattern;
import krpc.sql.Token;
import org.apache.calcite.sql.parser.SqlParseException;
import org.apache.calcite.sql.parser.impl.ParseException;
import org.apache.calcite.sql.parser.impl.SqlParserImplConstants;

/** Finds the token at which a query stops making sense, and names what DuckDB has there. */
final class SyntaxErrors {
  private static final int CONTEXT = 4;

  /**
   * A name, and a pattern for the tokens around the culprit, which follows the @. A space follows
   * each token. A string is ', a number 0, and a quoted name ". The first match counts.
   */
  private static final String FEATURES =
      """
      a list or subscript: @ \\[|array @
      a struct or map: @ \\{
      a parameter, or a string in dollar signs,: @ [$?]
      a column by #position: @ #
      a lambda: lambda @|lambda \\S+ @ :
      a named argument: @ (=>|:=)
      an alias before a colon: @ :
      the operator %s: @ (\\*\\*|->|<<|>>|[&|^~!@]|glob|overlaps)
      AS MATERIALIZED: as (@ )?(not )?(@ )?materialized
      UNION BY NAME: (union|all|distinct) (@ )?by (@ )?name
      a query that starts with FROM: (^|[()] |(union|all|except|intersect) )@ from
      a statement inside a query: [()] (@ )?(describe|show|summarize|table|insert|update|delete)
      * with REPLACE, RENAME or a pattern: \\* (@ )?(replace|rename|not|i?like|similar|glob)
      COLUMNS: \\* (@ )?columns
      sampling: using (@ )?sample
      an expression in LIMIT or OFFSET: (limit|offset) (@ [^,) ]+|0 @ ([-+*/%]|::|percent))
      VALUES without parentheses around it: (from|join|,) @ values
      a trailing comma: , @( $| (\\)|from|where|group|having|order|limit))
      FILTER without WHERE: filter \\( @
      * in GROUP BY or ORDER BY: by @ \\*
      IS UNKNOWN: is (not )?@ unknown
      a GROUPS frame: @ groups
      ESCAPE with an expression: escape @|@ escape
      a file in FROM: (from|join) @ '
      """;

  private SyntaxErrors() {}

  static Refusal explain(List<Token> tokens, int culprit) {
    StringBuilder around = new StringBuilder();
    int end = Math.min(tokens.size(), culprit + CONTEXT);
    for (int i = Math.max(0, culprit - CONTEXT); i < end; i++) {
      around.append(i == culprit ? "@ " : "").append(outline(tokens.get(i)));
    }
    Token token = tokens.get(culprit);
    // A missing parenthesis makes what follows it look like something else.
    boolean balanced = tokens.stream().mapToInt(t -> t.is("(") ? 1 : t.is(")") ? -1 : 0).sum() == 0;
    for (String line : FEATURES.split("\n")) {
      String[] feature = line.split(": ", 2);
      if (balanced
          && Pattern.compile("(?<!\\S)(" + feature[1] + ")(?!\\S)").matcher(around).find()) {
        return Refusal.unsupported(feature[0].formatted(token.description()));
      }
    }
    return new Refusal("syntax error at " + token.description());
  }

  private static String outline(Token token) {
    return switch (token.kind()) {
      case END -> "";
      case STRING -> "' ";
      case NUMBER -> "0 ";
      case QUOTED_NAME -> "\" ";
      default -> token.syntax() + " ";
    };
  }

  static Token culprit(SqlParseException error, Respelling text) {
    if (!(error.getCause() instanceof ParseException cause) || cause.currentToken == null) {
      return text.origin(error.getPos() == null ? 1 : error.getPos().getLineNum());
    }
    // The parser names the first token that it looked ahead at, but the last one is at fault.
    int lookahead = 1;
    for (int[] expected : cause.expectedTokenSequences) {
      lookahead = Math.max(lookahead, expected.length);
    }
    var token = cause.currentToken;
    for (; lookahead > 0 && token.next != null; lookahead--) {
      token = token.next;
    }
    return token.kind == SqlParserImplConstants.EOF ? text.end() : text.origin(token.beginLine);
  }
}
