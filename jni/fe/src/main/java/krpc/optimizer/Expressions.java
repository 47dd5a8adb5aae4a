package krpc.optimizer;

import java.util.Collection;
import java.util.List;
import java.util.Set;
import java.util.function.IntUnaryOperator;
import java.util.function.Predicate;
import krpc.analysis.Types;
import org.apache.calcite.plan.RelOptUtil;
import org.apache.calcite.rel.RelFieldCollation;
import org.apache.calcite.rel.core.AggregateCall;
import org.apache.calcite.rel.type.RelDataType;
import org.apache.calcite.rex.RexCall;
import org.apache.calcite.rex.RexFieldAccess;
import org.apache.calcite.rex.RexLiteral;
import org.apache.calcite.rex.RexNode;
import org.apache.calcite.sql.SqlKind;
import org.apache.calcite.sql.type.SqlTypeName;
import org.apache.calcite.sql.type.SqlTypeUtil;
import org.apache.calcite.util.ImmutableBitSet;

/** What an expression reads, and how freely it may be moved. */
final class Expressions {
  // They never fail, whatever their operands are.
  private static final Set<String> TOTAL_FUNCTIONS =
      Set.of(
          """
          upper lower trim ltrim rtrim replace concat concat_ws length char_length strpos contains
          starts_with ends_with greatest least year quarter month week day hour minute dayofweek
          """
              .split("\\s+"));

  private Expressions() {}

  static ImmutableBitSet columns(RexNode expression) {
    return RelOptUtil.InputFinder.bits(expression);
  }

  static ImmutableBitSet columns(Collection<RexNode> expressions) {
    return RelOptUtil.InputFinder.bits(List.copyOf(expressions), null);
  }

  static ImmutableBitSet columns(AggregateCall call) {
    return ImmutableBitSet.builder()
        .addAll(call.getArgList())
        .addAll(call.hasFilter() ? List.of(call.filterArg) : List.of())
        .build();
  }

  static AggregateCall renumber(AggregateCall call, IntUnaryOperator number) {
    return call.withArgList(call.getArgList().stream().map(number::applyAsInt).toList())
        .withFilter(call.hasFilter() ? number.applyAsInt(call.filterArg) : -1);
  }

  static List<RelFieldCollation> renumber(List<RelFieldCollation> keys, IntUnaryOperator number) {
    return keys.stream().map(k -> k.withFieldIndex(number.applyAsInt(k.getFieldIndex()))).toList();
  }

  /** Whether it must stay where it is: it runs a sub-query or reads an outer query. */
  static boolean isPinned(RexNode expression) {
    return contains(
        expression,
        part ->
            part instanceof RexFieldAccess
                || part instanceof RexCall call && call.op instanceof SubQuery);
  }

  /** Whether it may run on rows that the query would not have given it: it cannot fail. */
  static boolean isSafe(RexNode expression) {
    return !isPinned(expression)
        && !contains(
            expression,
            part -> part instanceof RexCall call && !isTotal(call) && !columns(call).isEmpty());
  }

  /** Whether it equates two expressions over different columns, as a hash join's key does. */
  static boolean isKeyEquality(RexNode condition) {
    if (!condition.isA(SqlKind.EQUALS) && !condition.isA(SqlKind.IS_NOT_DISTINCT_FROM)) {
      return false;
    }
    ImmutableBitSet first = columns(operand(condition, 0));
    ImmutableBitSet second = columns(operand(condition, 1));
    return !first.isEmpty() && !second.isEmpty() && !first.intersects(second);
  }

  static RexNode operand(RexNode call, int position) {
    return ((RexCall) call).operands.get(position);
  }

  private static boolean contains(RexNode expression, Predicate<RexNode> test) {
    if (test.test(expression)) {
      return true;
    }
    if (expression instanceof RexCall call) {
      for (RexNode operand : call.operands) {
        if (contains(operand, test)) {
          return true;
        }
      }
    }
    return false;
  }

  private static boolean isTotal(RexCall call) {
    return switch (call.getKind()) {
      case AND, OR, NOT, CASE, COALESCE, IS_NULL, IS_NOT_NULL -> true;
      case IS_TRUE, IS_NOT_TRUE, IS_FALSE, IS_NOT_FALSE -> true;
      case EQUALS, NOT_EQUALS, IS_DISTINCT_FROM, IS_NOT_DISTINCT_FROM, SAFE_CAST -> true;
      case LESS_THAN, LESS_THAN_OR_EQUAL, GREATER_THAN, GREATER_THAN_OR_EQUAL -> true;
      case PLUS, MINUS, TIMES, DIVIDE -> SqlTypeUtil.isApproximateNumeric(call.type);
      case CAST -> alwaysCasts(call.operands.get(0).getType(), call.type);
      // A pattern must not end in its escape.
      case LIKE -> call.operands.size() == 2;
      case MOD -> isSmallPositive(operand(call, 1));
      default ->
          switch (call.op.getName()) {
            case "substring", "substr", "left", "right" ->
                call.operands.stream().skip(1).allMatch(Expressions::isSmallPositive);
            default -> TOTAL_FUNCTIONS.contains(call.op.getName());
          };
    };
  }

  private static boolean isSmallPositive(RexNode value) {
    return value instanceof RexLiteral literal
        && literal.getValue() instanceof Number number
        && number.doubleValue() > 0
        && number.doubleValue() <= Integer.MAX_VALUE;
  }

  private static boolean alwaysCasts(RelDataType from, RelDataType to) {
    return Types.widens(from, to)
        || SqlTypeUtil.isCharacter(to)
        || to.getSqlTypeName() == SqlTypeName.DOUBLE && SqlTypeUtil.isNumeric(from)
        || to.getSqlTypeName() == SqlTypeName.TIMESTAMP && SqlTypeUtil.isDate(from);
  }
}
