package krpc.plan;

import java.util.List;
import java.util.Set;
import krpc.plan.Operator.Aggregate;
import krpc.plan.Operator.Aggregate.Phase;
import org.apache.calcite.rel.RelNode;
import org.apache.calcite.rel.core.AggregateCall;
import org.apache.calcite.rel.type.RelDataType;
import org.apache.calcite.util.ImmutableBitSet;

/** Chooses where groups are formed, and in how many phases. */
final class Aggregates {
  /** A first phase that keeps more of its rows than this costs more than it saves. */
  private static final double MAX_PARTIAL_SHARE = 0.5;

  /** So few partial rows are not worth a fragment of many instances. */
  private static final double MAX_GATHERED_ROWS = 10_000;

  private Aggregates() {}

  static Aggregate distinct(int width) {
    ImmutableBitSet all = ImmutableBitSet.range(width);
    return new Aggregate(all, List.of(), Phase.WHOLE);
  }

  /** `node` has the result's types and size. */
  static Step plan(Context context, Step input, Aggregate aggregate, RelNode node) {
    List<RelDataType> types = Context.types(node);
    Step.Size size = context.size(node);
    List<Integer> keys = aggregate.keys().asList();
    if (input.distribution.keepsTogether(aggregate.keys())) {
      return step(input, aggregate, types, size);
    }
    boolean splits = aggregate.calls().stream().allMatch(SplitAggregate::canSplit);

    ImmutableBitSet distinctColumns = sharedDistinctArguments(aggregate);
    if (splits && !hasNearlyUniqueKey(context, input, keys, node)) {
      if (distinctColumns == null
          || input.distribution.keepsTogether(distinctColumns.union(aggregate.keys()))) {
        return twoPhases(context, input, aggregate, types, size);
      }
      if (!distinctColumns.isEmpty() && (keys.isEmpty() || size.rows() <= MAX_GATHERED_ROWS)) {
        // Each value is then counted in one instance, and a few groups still keep all busy.
        Step placed =
            Steps.hash(withoutRepeats(context, input, aggregate, node), distinctColumns.asList());
        return twoPhases(context, placed, aggregate, types, size);
      }
    }
    Step rows = withoutRepeats(context, input, aggregate, node);
    return step(
        keys.isEmpty() ? Steps.gather(rows) : Steps.hash(rows, keys), aggregate, types, size);
  }

  private static Step twoPhases(
      Context context, Step input, Aggregate aggregate, List<RelDataType> types, Step.Size size) {
    SplitAggregate split = new SplitAggregate(aggregate, input.types, types);
    double rows = Math.min(input.size.rows(), size.rows() * context.instances());
    Step partial = step(input, split.first(), split.firstTypes(), size.withRows(rows));
    List<Integer> keys = split.second().keys().asList();
    boolean few = rows <= MAX_GATHERED_ROWS && context.mayBroadcast(partial.size.bytes());
    Step placed = keys.isEmpty() || few ? Steps.gather(partial) : Steps.hash(partial, keys);
    Step merged = step(placed, split.second(), split.secondTypes(), size);
    if (split.results().equals(merged.columns())) {
      return merged;
    }
    Operator results =
        new Operator.Project(split.results(), Set.of(), step(input, aggregate, types, size));
    return new Step(results, List.of(merged), types, merged.distribution, size);
  }

  /**
   * Estimates of groups are mostly too high, and sending every row of a few groups costs far more
   * than a useless first phase. So only what footers say of a single column counts.
   */
  private static boolean hasNearlyUniqueKey(
      Context context, Step input, List<Integer> keys, RelNode node) {
    for (int i = 0; i < keys.size(); i++) {
      double values = context.query().distinctValues(node, ImmutableBitSet.of(i));
      List<ColumnTrace.Origin> origins = ColumnTrace.origins(input, keys.get(i));
      if (values > MAX_PARTIAL_SHARE * input.size.rows()
          && !origins.isEmpty()
          && origins.stream().allMatch(origin -> origin.source().hasFooters())) {
        return true;
      }
    }
    return false;
  }

  /** The columns that every DISTINCT call takes, or null if there is no such call. */
  private static ImmutableBitSet sharedDistinctArguments(Aggregate aggregate) {
    return aggregate.calls().stream()
        .filter(call -> call.isDistinct() && !SplitAggregate.ignoresRepeats(call))
        .map(call -> ImmutableBitSet.of(call.getArgList()))
        .reduce(ImmutableBitSet::intersect)
        .orElse(null);
  }

  /** Drops equal rows in each instance, if they are many and make no difference. */
  private static Step withoutRepeats(
      Context context, Step input, Aggregate aggregate, RelNode node) {
    List<AggregateCall> calls = aggregate.calls();
    if (calls.isEmpty()
        || !calls.stream().allMatch(c -> c.isDistinct() || SplitAggregate.ignoresRepeats(c))) {
      return input;
    }
    Aggregate distinct = distinct(input.width());
    double rows = context.query().distinctValues(node.getInput(0), distinct.keys());
    return rows > MAX_PARTIAL_SHARE * input.size.rows()
        ? input
        : step(
            input,
            new Aggregate(distinct.keys(), List.of(), Phase.PARTIAL),
            input.types,
            input.size.withRows(rows));
  }

  private static Step step(
      Step input, Aggregate aggregate, List<RelDataType> types, Step.Size size) {
    List<Integer> sources = aggregate.keys().asList();
    return new Step(aggregate, List.of(input), types, input.distribution.selected(sources), size);
  }
}
