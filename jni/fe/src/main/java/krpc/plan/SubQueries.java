package krpc.plan;

import java.util.ArrayList;
import java.util.List;
import java.util.function.Function;
import krpc.analysis.Correlations;
import org.apache.calcite.plan.RelOptUtil;
import org.apache.calcite.rel.RelNode;
import org.apache.calcite.rel.core.Values;
import org.apache.calcite.rex.RexSubQuery;

/**
 * Plans the sub-queries that did not become joins. The parts of one that do not depend on an outer
 * row are distributed as usual and kept by builders. DuckDB runs the rest over those.
 */
final class SubQueries {
  private final Context context;
  private final Function<RelNode, Step> distributor;

  SubQueries(Context context, Function<RelNode, Step> distributor) {
    this.context = context;
    this.distributor = distributor;
  }

  static boolean occurIn(RelNode node) {
    return !Correlations.subQueries(node).isEmpty();
  }

  /** Whether the node's sub-queries read too much for every host to have a copy. */
  boolean mustGather(RelNode node) {
    return !context.mayBroadcast(subQueryBytes(node));
  }

  /** Brings the node's input to where its sub-queries can run. */
  Step place(RelNode node, Step input) {
    return mustGather(node) ? Steps.gather(input) : input;
  }

  /** The node, with its sub-queries, over inputs that are where they must be. */
  Step step(RelNode node, List<Step> inputs, Distribution distribution) {
    List<Step.SubQuery> bodies = new ArrayList<>();
    for (RexSubQuery query : Correlations.subQueries(node)) {
      bodies.add(new Step.SubQuery(query.rel, body(query.rel, rowsNeeded(query), distribution)));
    }
    return new Step(
        Operators.of(node), inputs, Context.types(node), distribution, context.size(node), bodies);
  }

  private Step body(RelNode node, long rowsNeeded, Distribution where) {
    if (isKept(node)) {
      Step rows = distributor.apply(node);
      if (rowsNeeded < Long.MAX_VALUE) {
        rows = Steps.limit(rows, rowsNeeded);
      }
      return Steps.buildAll(rows, where, false);
    }
    List<Step> inputs =
        node.getInputs().stream().map(input -> body(input, Long.MAX_VALUE, where)).toList();
    return step(node, inputs, Distribution.arbitrary(where.placement()));
  }

  private double subQueryBytes(RelNode node) {
    return Correlations.subQueries(node).stream()
        .mapToDouble(query -> keptBytes(query.rel, rowsNeeded(query)))
        .sum();
  }

  private double keptBytes(RelNode node, long rowsNeeded) {
    if (isKept(node)) {
      Step.Size size = context.size(node);
      return Math.min(size.rows(), rowsNeeded) * size.rowBytes();
    }
    return subQueryBytes(node)
        + node.getInputs().stream().mapToDouble(input -> keptBytes(input, Long.MAX_VALUE)).sum();
  }

  private static boolean isKept(RelNode node) {
    return !(node instanceof Values) && RelOptUtil.getVariablesUsed(node).isEmpty();
  }

  private static long rowsNeeded(RexSubQuery query) {
    return switch (query.getKind()) {
      case EXISTS -> 1;
      // A second row is an error, which must not be hidden.
      case SCALAR_QUERY -> 2;
      default -> Long.MAX_VALUE;
    };
  }
}
