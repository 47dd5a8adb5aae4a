package krpc.optimizer;

import java.math.BigDecimal;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import krpc.analysis.Algebra;
import org.apache.calcite.rel.core.AggregateCall;
import org.apache.calcite.rex.RexNode;
import org.apache.calcite.rex.RexOver;
import org.apache.calcite.sql.SqlAggFunction;
import org.apache.calcite.sql.fun.SqlStdOperatorTable;
import org.apache.calcite.util.ImmutableBitSet;

/**
 * Where an aggregate's arguments all come from one side of the join below it, groups that side
 * before the join too, if that leaves far fewer rows to join.
 */
final class EarlyGrouping {
  private static final double MIN_ROWS = 1000;
  private static final double MIN_ROWS_PER_GROUP = 5;
  // If the join drops more, a run-time filter on the scan is cheaper than grouping.
  private static final double MIN_JOINED_SHARE = 0.5;
  // A sum of these cannot overflow, not even in a group that the join would have dropped.
  private static final int MAX_SUMMED_DIGITS = 19;

  private final Columns columns;
  private final Estimator estimator;

  EarlyGrouping(Columns columns, Estimator estimator) {
    this.columns = columns;
    this.estimator = estimator;
  }

  /** The aggregate, or something cheaper with its columns. Its joins have been ordered. */
  Node apply(Node.Aggregate aggregate) {
    Node below = aggregate.input();
    Map<Integer, RexNode> added = Map.of();
    while (below instanceof Node.Compute compute
        && (added.isEmpty() || compute.added().isEmpty())) {
      added = added.isEmpty() ? compute.added() : added;
      below = compute.input();
    }
    if (!(below instanceof Node.Join join)
        || !join.type().projectsRight()
        || join.conditions().stream().anyMatch(Expressions::isPinned)
        || added.values().stream()
            .anyMatch(e -> Expressions.isPinned(e) || RexOver.containsOver(e))) {
      return aggregate;
    }
    // Having been ordered, the left side is the larger.
    Node side = join.left();
    ImmutableBitSet keys =
        aggregate
            .keys()
            .union(join.uses())
            .union(Expressions.columns(added.values()))
            .intersect(side.columns());
    double groups = estimator.of(side).distinct(keys);
    if (!canGroup(aggregate, join, keys) || !pays(join, groups)) {
      return aggregate;
    }

    Map<Integer, AggregateCall> early = new LinkedHashMap<>();
    Map<Integer, AggregateCall> late = new LinkedHashMap<>();
    Map<Integer, RexNode> counts = new LinkedHashMap<>();
    aggregate
        .calls()
        .forEach(
            (result, call) -> {
              int partial = columns.add(call.type);
              early.put(partial, call);
              if (call.getAggregation() == Algebra.COUNT) {
                counts.put(result, count(columns.addCall(Algebra.SUM, partial, late), call));
              } else {
                late.put(result, columns.call(call.getAggregation(), partial));
              }
            });
    Node grouped = new Node.Aggregate(side, keys, early);
    Node joined =
        groups < estimator.rows(join.right())
            ? new Node.Join(join.type().swap(), join.right(), grouped, join.conditions())
            : new Node.Join(join.type(), grouped, join.right(), join.conditions());
    return new Node.Compute(
        new Node.Aggregate(new Node.Compute(joined, added), aggregate.keys(), late), counts);
  }

  private boolean pays(Node.Join join, double groups) {
    double rows = estimator.rows(join.left());
    return rows >= MIN_ROWS
        && rows >= MIN_ROWS_PER_GROUP * groups
        && estimator.rows(join) >= MIN_JOINED_SHARE * rows;
  }

  private boolean canGroup(Node.Aggregate aggregate, Node.Join join, ImmutableBitSet keys) {
    return !keys.isEmpty()
        && !columns.anyFloating(keys)
        && aggregate.calls().values().stream().allMatch(call -> canSplit(call, join));
  }

  private boolean canSplit(AggregateCall call, Node.Join join) {
    if (call.isDistinct() || !join.left().columns().contains(Expressions.columns(call))) {
      return false;
    }
    SqlAggFunction function = call.getAggregation();
    if (function == Algebra.COUNT) {
      // COUNT(*) would miss the rows that an outer join makes up.
      return !call.getArgList().isEmpty() || !join.type().generatesNullsOnLeft();
    }
    if (function == Algebra.SUM) {
      return columns.type(call.getArgList().get(0)).getPrecision() <= MAX_SUMMED_DIGITS;
    }
    return function == Algebra.MIN || function == Algebra.MAX;
  }

  private RexNode count(int sum, AggregateCall original) {
    RexNode zero = Algebra.REX.makeExactLiteral(BigDecimal.ZERO, original.type);
    return Algebra.REX.makeCall(
        original.type,
        SqlStdOperatorTable.COALESCE,
        List.of(Algebra.cast(columns.ref(sum), original.type), zero));
  }
}
