package krpc.optimizer;

import static krpc.optimizer.Expressions.operand;

import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.calcite.rex.RexCall;
import org.apache.calcite.rex.RexInputRef;
import org.apache.calcite.rex.RexLiteral;
import org.apache.calcite.rex.RexNode;
import org.apache.calcite.sql.SqlKind;
import org.apache.calcite.util.ImmutableBitSet;

/** Guesses the share of rows that conditions keep, and what is then known of their columns. */
final class Selectivity {
  private static final double UNKNOWN = 0.25;
  private static final double UNKNOWN_EQUALITY = 0.05;
  private static final double PATTERN = 0.05;
  private static final double MILLIS_PER_DAY = 86_400_000;

  private final Map<Integer, ColumnStatistics> before;
  private final Map<Integer, ColumnStatistics> narrowed = new HashMap<>();

  Selectivity(Map<Integer, ColumnStatistics> columns) {

    this.before = columns;
  }

  /** The columns of the rows that the conditions so far have kept. */
  Map<Integer, ColumnStatistics> columns() {
    Map<Integer, ColumnStatistics> after = new HashMap<>(before);
    after.putAll(narrowed);
    return after;
  }

  /** For a join's condition, given that each side has already applied what it implies for it. */
  double beyondImplied(RexNode condition, List<ImmutableBitSet> sides) {
    double implied = 1;
    for (ImmutableBitSet side : sides) {
      implied *= new Selectivity(before).of(Conditions.impliedByOrs(List.of(condition), side));
    }
    return Math.min(1, of(List.of(condition)) / Math.max(implied, Double.MIN_NORMAL));
  }

  double of(List<RexNode> conditions) {
    double kept = 1;
    for (RexNode condition : conditions) {
      kept *= Math.max(0, Math.min(1, of(condition)));
    }
    return kept;
  }

  private double of(RexNode condition) {
    return switch (condition.getKind()) {
      case LITERAL -> condition.isAlwaysTrue() ? 1 : 0;
      case AND -> of(((RexCall) condition).operands);
      case OR -> any((RexCall) condition);
      case IS_TRUE -> of(operand(condition, 0));
      case NOT, IS_NOT_TRUE, IS_FALSE -> 1 - Math.min(0.95, aside(operand(condition, 0)));

      case IS_NULL -> Math.max(0.001, nullFraction(operand(condition, 0)));
      case IS_NOT_NULL -> 1 - nullFraction(operand(condition, 0));
      case LIKE -> PATTERN;
      case EQUALS, IS_NOT_DISTINCT_FROM -> keep(condition, equality(condition));
      case NOT_EQUALS, IS_DISTINCT_FROM -> 1 - Math.min(0.5, equality(condition));
      case LESS_THAN, LESS_THAN_OR_EQUAL -> below(operand(condition, 0), operand(condition, 1));
      case GREATER_THAN, GREATER_THAN_OR_EQUAL ->
          below(operand(condition, 1), operand(condition, 0));
      default -> UNKNOWN;
    };
  }

  /** Without assuming the condition from now on. */
  private double aside(RexNode condition) {
    Selectivity branch = new Selectivity(before);
    branch.narrowed.putAll(narrowed);
    return branch.of(List.of(condition));
  }

  private double any(RexCall or) {
    double sum = 0;
    double none = 1;
    for (RexNode branch : or.operands) {
      double kept = aside(branch);
      sum += kept;
      none *= 1 - kept;
    }
    // Branches about one column usually exclude each other.
    return Expressions.columns(or).cardinality() == 1 ? keep(or, Math.min(1, sum)) : 1 - none;
  }

  /** Notes that a condition on one column leaves this share of its values. */
  private double keep(RexNode condition, double share) {
    ImmutableBitSet read = Expressions.columns(condition);
    if (read.cardinality() == 1 && share < 1) {
      ColumnStatistics column = statistics(read.nth(0));
      narrowed.put(read.nth(0), column.withDomain(column.domain() * share).withNullFraction(0));
    }
    return share;
  }

  private double equality(RexNode condition) {
    double values = 0;
    boolean joins = Expressions.isKeyEquality(condition);
    for (RexNode side : ((RexCall) condition).operands.subList(0, 2)) {
      if (joins || column(side) >= 0) {
        for (int column : Expressions.columns(side)) {
          values = Math.max(values, statistics(column).domain());
        }
      }
    }
    return values == 0 ? UNKNOWN_EQUALITY : 1 / values;
  }

  private double below(RexNode less, RexNode greater) {
    int column = Math.max(column(less), column(greater));
    boolean upper = column(less) >= 0;
    double bound = constant(upper ? greater : less);
    if (column < 0 || Double.isNaN(bound) || !statistics(column).hasRange()) {
      return column(less) >= 0 && column(greater) >= 0 ? 0.5 : UNKNOWN;
    }
    ColumnStatistics old = statistics(column);
    double min = upper ? old.min() : Math.max(old.min(), bound);
    double max = upper ? Math.min(old.max(), bound) : old.max();
    double share = old.min() == old.max() ? 1 : (max - min) / (old.max() - old.min());
    // Never less than one value's worth: the footers that were read may not be all.
    share = Math.max(share, 1 / old.domain());
    narrowed.put(
        column,
        old.withRange(Math.min(min, max), max)
            .withDomain(old.domain() * share)
            .withNullFraction(0));
    return share * (1 - old.nullFraction());
  }

  private double nullFraction(RexNode expression) {
    int column = column(expression);
    return column < 0 ? UNKNOWN_EQUALITY : statistics(column).nullFraction();
  }

  private ColumnStatistics statistics(int column) {
    return narrowed.getOrDefault(column, before.get(column));
  }

  /** The column that the expression is or converts, or -1. */
  static int column(RexNode expression) {
    if (expression.isA(SqlKind.CAST)) {
      return column(operand(expression, 0));
    }
    return expression instanceof RexInputRef reference ? reference.getIndex() : -1;
  }

  /** Roughly, in the units of {@link ColumnStatistics}; NaN if unknown. */
  private static double constant(RexNode expression) {
    return switch (expression.getKind()) {
      case LITERAL -> literal((RexLiteral) expression);
      case CAST -> constant(operand(expression, 0));
      case PLUS -> constant(operand(expression, 0)) + constant(operand(expression, 1));
      case MINUS -> constant(operand(expression, 0)) - constant(operand(expression, 1));
      case TIMES -> constant(operand(expression, 0)) * constant(operand(expression, 1));
      default -> Double.NaN;
    };
  }

  private static double literal(RexLiteral literal) {
    if (literal.isNull()) {
      return Double.NaN;
    }
    return switch (literal.getTypeName()) {
      case DATE -> literal.getValueAs(Integer.class);
      case TIMESTAMP -> literal.getValueAs(Long.class) / MILLIS_PER_DAY;
      default -> literal.getValue() instanceof Number number ? number.doubleValue() : Double.NaN;
    };
  }
}
