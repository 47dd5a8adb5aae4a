package krpc.plan;

import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import krpc.analysis.Algebra;
import org.apache.calcite.plan.RelOptUtil;
import org.apache.calcite.rel.core.Join;
import org.apache.calcite.rel.type.RelDataType;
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

  private static Optional<Equality> equality(RexNode part, int leftWidth) {
    boolean nullsMatch = part.isA(SqlKind.IS_NOT_DISTINCT_FROM);
    if (!nullsMatch && !part.isA(SqlKind.EQUALS) || !Operators.isRepeatable(part)) {
      return Optional.empty();
    }
    List<RexNode> operands = ((RexCall) part).getOperands();
    for (int first = 0; first < 2; first++) {
      RexNode left = operands.get(first);
      RexNode right = operands.get(1 - first);
      ImmutableBitSet leftColumns = RelOptUtil.InputFinder.bits(left);
      if (leftColumns.isEmpty()
          || leftColumns.length() > leftWidth
          || RelOptUtil.InputFinder.bits(right).nextSetBit(0) < leftWidth) {
        continue;
      }
      Optional<RelDataType> common =
          KeyTypes.common(left.getType(), right.getType(), Algebra.TYPES);
      return common.map(
          type ->
              new Equality(
                  Algebra.cast(left, type),
                  Algebra.cast(RexUtil.shift(right, -leftWidth), type),
                  nullsMatch));
    }
    return Optional.empty();
  }
}
