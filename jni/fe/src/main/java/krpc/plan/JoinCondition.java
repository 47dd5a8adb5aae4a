package krpc.plan;

import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import org.apache.calcite.plan.RelOptUtil;
import org.apache.calcite.rel.core.Join;
import org.apache.calcite.rex.RexCall;
import org.apache.calcite.rex.RexNode;
import org.apache.calcite.rex.RexUtil;
import org.apache.calcite.sql.SqlKind;
import org.apache.calcite.util.ImmutableBitSet;

/** A join's condition, split into the equalities that rows can be hashed on and the rest. */
record JoinCondition(List<Equality> equalities, List<RexNode> rest) {
  /** Expressions of one type, each over its own input's columns. */
  record Equality(RexNode left, RexNode right, boolean nullsMatch) {}

  static JoinCondition of(Join join) {
    JoinCondition split = new JoinCondition(new ArrayList<>(), new ArrayList<>());
    int leftWidth = join.getLeft().getRowType().getFieldCount();
    for (RexNode part : RelOptUtil.conjunctions(join.getCondition())) {
      equality(part, leftWidth).ifPresentOrElse(split.equalities::add, () -> split.rest.add(part));
    }
    return split;
  }

  /** Whether each part compares something of the left input with something of the right. */
  static boolean onlyComparesSides(RexNode condition, int leftWidth) {
    return RelOptUtil.conjunctions(condition).stream()
        .allMatch(part -> part.isA(SqlKind.BINARY_COMPARISON) && leftOperand(part, leftWidth) >= 0);
  }

  private static Optional<Equality> equality(RexNode part, int leftWidth) {
    boolean nullsMatch = part.isA(SqlKind.IS_NOT_DISTINCT_FROM);
    boolean equates = (nullsMatch || part.isA(SqlKind.EQUALS)) && Operators.isRepeatable(part);
    int first = equates ? leftOperand(part, leftWidth) : -1;
    if (first < 0) {
      return Optional.empty();
    }
    RexNode left = ((RexCall) part).getOperands().get(first);
    RexNode right = RexUtil.shift(((RexCall) part).getOperands().get(1 - first), -leftWidth);
    return Optional.of(new Equality(left, right, nullsMatch));
  }

  /** Which operand is of the left input alone, while the other is of the right alone, or -1. */
  private static int leftOperand(RexNode comparison, int leftWidth) {
    List<RexNode> operands = ((RexCall) comparison).getOperands();
    for (int i = 0; i < 2; i++) {
      ImmutableBitSet own = RelOptUtil.InputFinder.bits(operands.get(i));
      ImmutableBitSet other = RelOptUtil.InputFinder.bits(operands.get(1 - i));
      if (!own.isEmpty() && own.length() <= leftWidth && other.nextSetBit(0) >= leftWidth) {
        return i;
      }
    }
    return -1;
  }
}
