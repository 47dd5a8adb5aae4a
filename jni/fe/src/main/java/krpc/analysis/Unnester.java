package krpc.analysis;

import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import org.apache.calcite.plan.RelOptUtil;
import org.apache.calcite.rel.RelNode;
import org.apache.calcite.rel.core.CorrelationId;
import org.apache.calcite.rex.RexNode;

/**
 * Makes filters and projections whose sub-queries are joins wherever that is surely right. The
 * others stay, for DuckDB. {@code variables} is how the sub-queries name the input's row.
 */
record Unnester(Session session, Set<CorrelationId> variables) {
  RelNode filter(RelNode input, RexNode condition) {
    List<RexNode> plain = new ArrayList<>();
    List<RexNode> nested = new ArrayList<>();
    List<RexNode> outer = new ArrayList<>();
    for (RexNode part : RelOptUtil.conjunctions(condition)) {
      boolean hasQueries = !Correlations.subQueries(part).isEmpty();
      (hasQueries ? nested : isLocal(part) ? plain : outer).add(part);
    }
    RelNode node = Nodes.filter(input, plain);
    List<RexNode> kept = new ArrayList<>();
    for (RexNode part : nested) {
      RelNode joined = isLocal(part) ? join(node, part) : null;
      if (joined == null) {
        kept.add(part);
      } else {
        node = joined;
      }
    }
    // Conditions on an outer query go last, where that query can take them for its own join.
    return Nodes.filter(Nodes.filter(node, kept, usedIn(kept)), outer);
  }

  RelNode project(RelNode input, List<RexNode> values) {
    ScalarJoins joins = new ScalarJoins(input, null);
    List<RexNode> replaced =
        values.stream().allMatch(this::isLocal) ? joins.replaceAll(values) : null;
    return replaced == null
        ? Nodes.project(input, values, usedIn(values))
        : Nodes.project(joins.node(), replaced);
  }

  /** The rows of the input that meet the condition, or null. */
  private RelNode join(RelNode input, RexNode condition) {
    RelNode semiJoin = new SemiJoins(session, input).filter(condition);
    if (semiJoin != null) {
      return semiJoin;
    }
    ScalarJoins joins = new ScalarJoins(input, condition);
    List<RexNode> replaced = joins.replaceAll(List.of(condition));
    if (replaced == null) {
      return null;
    }
    RelNode node = Nodes.filter(joins.node(), replaced);
    return Nodes.project(node, Nodes.columns(node, Nodes.width(input)));
  }

  /** Whether it uses no query further out than the input. */
  private boolean isLocal(RexNode value) {
    return variables.containsAll(Correlations.free(value));
  }

  private Set<CorrelationId> usedIn(List<RexNode> values) {
    boolean used =
        values.stream()
            .flatMap(value -> Correlations.free(value).stream())
            .anyMatch(variables::contains);
    return used ? variables : Set.of();
  }
}
