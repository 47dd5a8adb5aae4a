package krpc.optimizer;

import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import krpc.optimizer.Node.Select;
import org.apache.calcite.sql.SqlKind;
import org.apache.calcite.util.ImmutableBitSet;

/** Stops reading and computing the columns that nothing uses. */
final class Pruning {
  private final Columns columns;

  Pruning(Columns columns) {
    this.columns = columns;
  }

  Select prune(Select select) {
    return new Select(prune(select.node(), ImmutableBitSet.of(select.outputs())), select.outputs());
  }

  private Node prune(Node node, ImmutableBitSet needed) {
    if (node instanceof Node.Source source) {
      return new Node.Source(
          source.rel(), source.first(), columns.atLeastOne(source.columns(), needed));
    }
    if (node instanceof Node.SetOp set) {
      return pruneSet(set, needed);
    }
    if (node instanceof Node.Aggregate aggregate) {
      ImmutableBitSet kept = columns.atLeastOne(node.columns(), needed.union(aggregate.keys()));
      Node fewer =
          new Node.Aggregate(aggregate.input(), aggregate.keys(), only(aggregate.calls(), kept));
      return fewer.mapInputs(input -> prune(input, fewer.uses()));
    }
    Node fewer =
        node instanceof Node.Compute compute
            ? new Node.Compute(compute.input(), only(compute.added(), needed))
            : node;
    ImmutableBitSet used = needed.union(fewer.uses());
    return fewer.mapInputs(input -> prune(input, used));
  }

  private Node pruneSet(Node.SetOp set, ImmutableBitSet needed) {
    // The others compare whole rows.
    boolean concatenates = set.kind() == SqlKind.UNION && set.all();
    List<Integer> kept =
        concatenates ? columns.atLeastOne(set.columns(), needed).asList() : set.outputs();
    List<Integer> positions = kept.stream().map(set.outputs()::indexOf).toList();
    List<Select> inputs =
        set.inputs().stream()
            .map(
                in ->
                    prune(
                        new Select(in.node(), positions.stream().map(in.outputs()::get).toList())))
            .toList();
    return new Node.SetOp(set.kind(), set.all(), inputs, kept);
  }

  private static <T> Map<Integer, T> only(Map<Integer, T> all, ImmutableBitSet needed) {
    Map<Integer, T> kept = new LinkedHashMap<>(all);
    kept.keySet().removeIf(column -> !needed.get(column));
    return kept;
  }
}
