package krpc.analysis;

import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.function.Consumer;
import org.apache.calcite.plan.RelOptUtil;
import org.apache.calcite.rel.RelNode;
import org.apache.calcite.rel.core.Aggregate;
import org.apache.calcite.rel.core.CorrelationId;
import org.apache.calcite.rel.core.Filter;
import org.apache.calcite.rel.core.Project;
import org.apache.calcite.rel.core.Sort;
import org.apache.calcite.rex.RexCorrelVariable;
import org.apache.calcite.rex.RexFieldAccess;
import org.apache.calcite.rex.RexInputRef;
import org.apache.calcite.rex.RexNode;
import org.apache.calcite.rex.RexShuttle;
import org.apache.calcite.rex.RexSubQuery;

/** Finds the uses of outer queries' columns, and moves them to the top of a sub-query. */
public final class Correlations {
  /** A query as SELECT {@code columns} FROM {@code rows} WHERE {@code conditions}. */
  record Pulled(RelNode rows, List<RexNode> columns, List<RexNode> conditions) {
    Pulled select(List<RexNode> values) {
      return new Pulled(
          rows,
          values.stream().map(value -> Nodes.substitute(value, columns)).toList(),
          conditions);
    }
  }

  private Correlations() {}

  /** The variables that it uses and does not set. */
  static Set<CorrelationId> free(RexNode value) {
    Finder finder = new Finder();
    value.accept(finder);
    return finder.found;
  }

  static Set<CorrelationId> free(RelNode node) {
    Finder finder = new Finder();
    node.accept(finder);
    finder.found.removeAll(node.getVariablesSet());
    node.getInputs().forEach(input -> finder.found.addAll(free(input)));
    return finder.found;
  }

  /** Leaves out those inside others' queries. */
  static List<RexSubQuery> subQueries(RexNode value) {
    return subQueries(value::accept);
  }

  /** Those of the node's own expressions. */
  public static List<RexSubQuery> subQueries(RelNode node) {
    return subQueries(node::accept);
  }

  private static List<RexSubQuery> subQueries(Consumer<RexShuttle> walk) {
    List<RexSubQuery> found = new ArrayList<>();
    walk.accept(
        new RexShuttle() {
          @Override
          public RexNode visitSubQuery(RexSubQuery query) {
            found.add(query);
            return super.visitSubQuery(query);
          }
        });
    return found;
  }

  /** Whether it is a projection or a filter, with no window and no sub-query. */
  static boolean isRowByRow(RelNode node) {
    return (node instanceof Filter || (node instanceof Project project && !project.containsOver()))
        && subQueries(node).isEmpty();
  }

  /**
   * The query in a form whose rows use no outer column, or null if there is none. With {@code
   * asSet}, the form may have other numbers of equal rows.
   */
  static Pulled pull(RelNode node, boolean asSet) {
    if (free(node).isEmpty()) {
      return new Pulled(node, Nodes.columns(node, Nodes.width(node)), List.of());
    }
    Pulled input = passesThrough(node, asSet) ? pull(node.getInput(0), asSet) : null;
    if (input == null || node instanceof Sort) {
      return input;
    } else if (node instanceof Project project) {
      return input.select(project.getProjects());
    } else if (node instanceof Aggregate distinct) {
      return input.select(
          distinct.getGroupSet().asList().stream()
              .map(key -> Nodes.column(distinct.getInput(), key))
              .toList());
    }
    List<RexNode> local = new ArrayList<>();
    List<RexNode> correlated = new ArrayList<>(input.conditions);
    for (RexNode part :
        input.select(RelOptUtil.conjunctions(((Filter) node).getCondition())).columns) {
      (free(part).isEmpty() ? local : correlated).add(part);
    }
    return new Pulled(Nodes.filter(input.rows, local), input.columns, correlated);
  }

  private static boolean passesThrough(RelNode node, boolean asSet) {
    if (node instanceof Aggregate aggregate) {
      return asSet && aggregate.getAggCallList().isEmpty() && aggregate.getGroupCount() > 0;
    }
    return isRowByRow(node)
        || (node instanceof Sort sort && sort.fetch == null && sort.offset == null);
  }

  /** An expression of a sub-query, over the row that joins {@code outer} to its rows. */
  static RexNode overJoin(RexNode value, RelNode outer) {
    return value.accept(
        new RexShuttle() {
          @Override
          public RexNode visitInputRef(RexInputRef column) {
            return new RexInputRef(Nodes.width(outer) + column.getIndex(), column.getType());
          }

          @Override
          public RexNode visitFieldAccess(RexFieldAccess access) {
            return Nodes.column(outer, access.getField().getIndex());
          }
        });
  }

  private static final class Finder extends RexShuttle {
    final Set<CorrelationId> found = new HashSet<>();

    @Override
    public RexNode visitCorrelVariable(RexCorrelVariable variable) {
      found.add(variable.id);
      return variable;
    }

    @Override
    public RexNode visitSubQuery(RexSubQuery query) {
      found.addAll(free(query.rel));
      return super.visitSubQuery(query);
    }
  }
}
