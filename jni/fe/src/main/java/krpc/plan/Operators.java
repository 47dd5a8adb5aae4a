package krpc.plan;

import java.math.BigDecimal;
import java.math.BigInteger;
import java.util.List;
import krpc.analysis.Types;
import krpc.catalog.proto.SortKeyPB;
import org.apache.calcite.rel.RelFieldCollation;
import org.apache.calcite.rel.RelNode;
import org.apache.calcite.rel.core.Aggregate;
import org.apache.calcite.rel.core.Filter;
import org.apache.calcite.rel.core.Join;
import org.apache.calcite.rel.core.Project;
import org.apache.calcite.rel.core.SetOp;
import org.apache.calcite.rel.core.Sort;
import org.apache.calcite.rel.core.Values;
import org.apache.calcite.rex.RexLiteral;
import org.apache.calcite.rex.RexNode;
import org.apache.calcite.rex.RexUtil;

/** Reads Calcite's nodes. */
final class Operators {
  private Operators() {}

  /** What the node does when one instance has all of its input. Not for a scan. */
  static Operator of(RelNode node) {
    if (node instanceof Values values) {
      return new Operator.Values(values.getTuples());
    }
    if (node instanceof Filter filter) {
      return new Operator.Filter(filter.getCondition(), node.getVariablesSet());
    }
    if (node instanceof Project project) {
      return new Operator.Project(project.getProjects(), node.getVariablesSet());
    }
    if (node instanceof Join join) {
      return new Operator.Join(
          join.getJoinType(), join.getCondition(), List.of(), node.getVariablesSet());
    }
    if (node instanceof Aggregate aggregate && Aggregate.isSimple(aggregate)) {
      return new Operator.Aggregate(
          aggregate.getGroupSet(), aggregate.getAggCallList(), Operator.Aggregate.Phase.WHOLE);
    }
    if (node instanceof Sort sort) {
      return new Operator.Sort(
          sort.getCollation().getFieldCollations().stream().map(Operators::sortKey).toList(),
          sort.offset == null ? BigInteger.ZERO : count(sort.offset),
          sort.fetch == null ? null : count(sort.fetch));
    }
    if (node instanceof SetOp operation) {
      return new Operator.SetOperation(operation.kind, operation.all);
    }
    throw new IllegalArgumentException("cannot plan a " + node.getRelTypeName());
  }

  /** Whether it can be computed early, or twice. */
  static boolean isRepeatable(RexNode expression) {
    return RexUtil.SubQueryFinder.find(expression) == null;
  }

  static boolean isHashable(RexNode expression) {
    return isRepeatable(expression) && !Types.isNull(expression.getType());
  }

  private static BigInteger count(RexNode literal) {
    return ((RexLiteral) literal).getValueAs(BigDecimal.class).toBigIntegerExact();
  }

  private static SortKeyPB sortKey(RelFieldCollation key) {
    return SortKeyPB.newBuilder()
        .setColumn(key.getFieldIndex())
        .setDescending(key.getDirection().isDescending())
        .setNullsFirst(key.nullDirection == RelFieldCollation.NullDirection.FIRST)
        .build();
  }
}
