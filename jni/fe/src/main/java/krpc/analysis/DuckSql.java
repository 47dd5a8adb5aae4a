package krpc.analysis;

import java.math.BigDecimal;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import krpc.catalog.proto.ColumnTypePB;
import org.apache.calcite.rel.RelFieldCollation.NullDirection;
import org.apache.calcite.rel.core.AggregateCall;
import org.apache.calcite.rel.type.RelDataType;
import org.apache.calcite.rex.RexCall;
import org.apache.calcite.rex.RexFieldAccess;
import org.apache.calcite.rex.RexFieldCollation;
import org.apache.calcite.rex.RexInputRef;
import org.apache.calcite.rex.RexLiteral;
import org.apache.calcite.rex.RexNode;
import org.apache.calcite.rex.RexOver;
import org.apache.calcite.rex.RexSubQuery;
import org.apache.calcite.rex.RexUtil;
import org.apache.calcite.rex.RexWindow;
import org.apache.calcite.rex.RexWindowBound;
import org.apache.calcite.sql.SqlAggFunction;
import org.apache.calcite.sql.SqlKind;
import org.apache.calcite.sql.fun.SqlQuantifyOperator;
import org.apache.calcite.sql.fun.SqlStdOperatorTable;
import org.apache.calcite.util.DateString;
import org.apache.calcite.util.TimestampString;

/** Prints for DuckDB. What it prints has the node's type there, and needs no parentheses. */
public final class DuckSql {
  private DuckSql() {}

  public static String expression(RexNode node, Scope scope) {
    // In GROUP BY and ORDER BY, DuckDB would take a bare literal for a position, or refuse it.
    if (Literals.stringValue(node) != null
        || (Literals.isInteger(node) && Types.same(node.getType(), Types.INTEGER))) {
      return cast(operand(node, scope), node.getType());
    }
    return operand(node, scope);
  }

  public static String aggregate(AggregateCall call, Scope scope) {
    List<String> arguments = call.getArgList().stream().map(scope::column).toList();
    String text = function(call.getAggregation(), call.isDistinct(), arguments, "");
    if (call.hasFilter()) {
      text += " FILTER (WHERE " + scope.column(call.filterArg) + ")";
    }
    return withoutHugeint(text, call.getAggregation(), call.getType());
  }

  public static String type(RelDataType type) {
    ColumnTypePB column = Types.toColumnType(type);
    return switch (column.getKind()) {
      case INT -> "INTEGER";
      case STRING -> "VARCHAR";
      case DECIMAL -> "DECIMAL(" + column.getPrecision() + "," + column.getScale() + ")";
      default -> column.getKind().name();
    };
  }

  private static String operand(RexNode node, Scope scope) {
    if (node instanceof RexInputRef column) {
      return scope.column(column.getIndex());
    } else if (node instanceof RexLiteral literal) {
      return literal(literal);
    } else if (node instanceof RexFieldAccess access) {
      return scope.correlated(access);
    } else if (node instanceof RexSubQuery query) {
      return subQuery(query, scope);
    } else if (node instanceof RexOver over) {
      return over(over, scope);
    } else if (node instanceof RexCall call) {
      return mayLoseType(call) ? cast(call(call, scope), call.type) : call(call, scope);
    }
    throw new IllegalArgumentException("cannot print " + node);
  }

  /** DuckDB folds some calls to a NULL of no type, if an argument is a constant NULL. */
  private static boolean mayLoseType(RexCall call) {
    return (Types.isDecimal(call.type) || call.op == SqlStdOperatorTable.CONCAT)
        && !call.isA(List.of(SqlKind.CAST, SqlKind.CASE, SqlKind.COALESCE))
        && call.operands.stream()
            .anyMatch(
                operand ->
                    operand instanceof RexLiteral literal
                        ? literal.isNull()
                        : RexUtil.isConstant(operand));
  }

  private static List<String> operands(List<RexNode> nodes, Scope scope) {
    List<String> texts = new ArrayList<>();
    for (RexNode node : nodes) {
      texts.add(operand(node, scope));
    }
    return texts;
  }

  private static String call(RexCall call, Scope scope) {
    if (isInList(call)) {
      List<RexNode> values = call.operands.stream().map(equality -> side(equality, 1)).toList();
      String list = String.join(", ", operands(values, scope));
      return "(" + operand(side(call.operands.get(0), 0), scope) + " IN (" + list + "))";
    }
    List<String> parts = operands(call.operands, scope);
    if (call.op instanceof DuckFunction function) {
      return function.print(parts);
    }
    String name = call.op.getName();
    if (call.op == SqlStdOperatorTable.CONCAT) {
      return "(" + String.join(" || ", parts) + ")";
    }
    return switch (call.getKind()) {
      case AND,
          OR,
          EQUALS,
          NOT_EQUALS,
          LESS_THAN,
          LESS_THAN_OR_EQUAL,
          GREATER_THAN,
          GREATER_THAN_OR_EQUAL,
          IS_DISTINCT_FROM,
          IS_NOT_DISTINCT_FROM,
          PLUS,
          MINUS,
          TIMES,
          DIVIDE ->
          "(" + String.join(" " + name + " ", parts) + ")";
      case MOD -> "(" + String.join(" % ", parts) + ")";
      case NOT, MINUS_PREFIX -> "(" + name + " " + parts.get(0) + ")";
      case IS_NULL, IS_NOT_NULL, IS_TRUE, IS_NOT_TRUE, IS_FALSE, IS_NOT_FALSE ->
          "(" + parts.get(0) + " " + name + ")";
      case LIKE -> {
        String escape = parts.size() > 2 ? " ESCAPE " + parts.get(2) : "";
        yield "(" + parts.get(0) + " " + name + " " + parts.get(1) + escape + ")";
      }
      case CAST -> cast(parts.get(0), call.type);
      case SAFE_CAST -> "TRY_" + cast(parts.get(0), call.type);
      case COALESCE -> "coalesce(" + String.join(", ", parts) + ")";
      case CASE -> caseOf(parts);
      default -> throw new IllegalArgumentException("cannot print the operator " + name);
    };
  }

  /** DuckDB hashes a long IN list, but tries each part of an OR. */
  private static boolean isInList(RexCall call) {
    return call.isA(SqlKind.OR)
        && call.operands.stream()
            .allMatch(
                part ->
                    part.isA(SqlKind.EQUALS)
                        && side(part, 1) instanceof RexLiteral
                        && side(part, 0).equals(side(call.operands.get(0), 0)));
  }

  private static RexNode side(RexNode comparison, int index) {
    return ((RexCall) comparison).operands.get(index);
  }

  private static String caseOf(List<String> parts) {
    StringBuilder text = new StringBuilder("CASE");
    for (int i = 0; i + 1 < parts.size(); i += 2) {
      text.append(" WHEN ").append(parts.get(i)).append(" THEN ").append(parts.get(i + 1));
    }
    return text + " ELSE " + parts.get(parts.size() - 1) + " END";
  }

  private static String subQuery(RexSubQuery node, Scope scope) {
    String query = "(" + scope.query(node.rel) + ")";
    return switch (node.getKind()) {
      case SCALAR_QUERY -> query;
      case EXISTS -> "(EXISTS " + query + ")";
      case IN -> "(" + expression(node.operands.get(0), scope) + " IN " + query + ")";
      case SOME -> {
        String comparison = ((SqlQuantifyOperator) node.op).comparisonKind.sql;
        yield "("
            + expression(node.operands.get(0), scope)
            + " "
            + comparison
            + " ANY "
            + query
            + ")";
      }
      default -> throw new IllegalArgumentException("cannot print the sub-query " + node.op);
    };
  }

  private static String over(RexOver over, Scope scope) {
    RexWindow window = over.getWindow();
    List<String> clauses = new ArrayList<>();
    if (!window.partitionKeys.isEmpty()) {
      clauses.add("PARTITION BY " + String.join(", ", operands(window.partitionKeys, scope)));
    }
    if (!window.orderKeys.isEmpty()) {
      List<String> keys = window.orderKeys.stream().map(key -> orderKey(key, scope)).toList();
      clauses.add("ORDER BY " + String.join(", ", keys));
    }
    String lower = bound(window.getLowerBound(), scope);
    String upper = bound(window.getUpperBound(), scope);
    clauses.add((window.isRows() ? "ROWS" : "RANGE") + " BETWEEN " + lower + " AND " + upper);
    String function =
        function(
            over.getAggOperator(),
            over.isDistinct(),
            operands(over.operands, scope),
            over.ignoreNulls() ? " IGNORE NULLS" : "");
    String text = function + " OVER (" + String.join(" ", clauses) + ")";
    return withoutHugeint(text, over.getAggOperator(), over.type);
  }

  private static String orderKey(RexFieldCollation key, Scope scope) {
    return expression(key.left, scope)
        + (key.getDirection().isDescending() ? " DESC" : "")
        + (key.getNullDirection() == NullDirection.FIRST ? " NULLS FIRST" : " NULLS LAST");
  }

  private static String bound(RexWindowBound bound, Scope scope) {
    if (bound.isCurrentRow()) {
      return "CURRENT ROW";
    }
    return (bound.isUnbounded() ? "UNBOUNDED" : operand(bound.getOffset(), scope))
        + (bound.isPreceding() ? " PRECEDING" : " FOLLOWING");
  }

  private static String function(
      SqlAggFunction function, boolean distinct, List<String> arguments, String suffix) {
    boolean star = function.kind == SqlKind.COUNT && arguments.isEmpty();
    return function.getName().toLowerCase(Locale.ROOT)
        + (distinct ? "(DISTINCT " : "(")
        + (star ? "*" : String.join(", ", arguments))
        + suffix
        + ")";
  }

  private static String withoutHugeint(String text, SqlAggFunction function, RelDataType type) {
    return function.kind == SqlKind.SUM && Types.same(type, Types.HUGEINT)
        ? cast(text, type)
        : text;
  }

  private static String literal(RexLiteral literal) {
    RelDataType type = literal.getType();
    if (literal.isNull()) {
      return cast("NULL", type);
    }
    return switch (type.getSqlTypeName()) {
      case BOOLEAN -> literal.isAlwaysTrue() ? "TRUE" : "FALSE";
      case CHAR, VARCHAR -> string(literal.getValueAs(String.class));
      case DATE -> "DATE '" + literal.getValueAs(DateString.class) + "'";
      case TIMESTAMP -> "TIMESTAMP '" + literal.getValueAs(TimestampString.class) + "'";
      case REAL, FLOAT, DOUBLE -> cast("'" + literal.getValueAs(Double.class) + "'", type);
      default -> number(literal.getValueAs(BigDecimal.class), type);
    };
  }

  private static String number(BigDecimal value, RelDataType type) {
    String text = value.toPlainString();
    if (Types.same(type, Types.INTEGER) && value.signum() >= 0) {
      return text;
    }
    // DuckDB reads a bare number of more digits as a DOUBLE.
    return cast(text.length() > Types.MAX_DIGITS ? "'" + text + "'" : text, type);
  }

  /** A backslash means nothing to DuckDB, but a NUL would end the statement. */
  private static String string(String value) {
    String quoted = "'" + value.replace("'", "''") + "'";
    return value.indexOf(0) < 0 ? quoted : "concat(" + quoted.replace("\0", "', chr(0), '") + ")";
  }

  private static String cast(String text, RelDataType type) {
    return "CAST(" + text + " AS " + type(type) + ")";
  }
}
