package krpc.optimizer;

import java.util.ArrayList;
import java.util.List;
import krpc.optimizer.JoinGraph.Input;
import krpc.optimizer.JoinSearch.Tree;
import org.apache.calcite.rel.core.JoinRelType;
import org.apache.calcite.rex.RexNode;

/** Reorders each tree of joins, and puts the side to build on the right. */
final class JoinOrder {
  // A set of inputs must fit in a long. Deeper joins make a graph of their own.
  private static final int MAX_JOINS = 62;

  private final Columns columns;
  private final Estimator estimator;
  private final SemiJoins semiJoins;
  private final EarlyGrouping earlyGrouping;

  JoinOrder(Columns columns, Estimator estimator) {
    this.columns = columns;
    this.estimator = estimator;
    this.semiJoins = new SemiJoins(columns);
    this.earlyGrouping = new EarlyGrouping(columns, estimator);
  }

  Node order(Node node) {
    if (isMovableJoin(node) || node instanceof Node.Filter && opensOntoJoin(node, false)) {
      Collector collected = new Collector();
      collected.collect(node, false);
      JoinGraph graph = new JoinGraph(columns, estimator, collected.inputs, collected.conditions);
      return build(graph, new JoinSearch(graph, estimator).best());
    }
    Node ordered = node.mapInputs(this::order);
    if (ordered instanceof Node.Join join
        && join.type() == JoinRelType.FULL
        && estimator.rows(join.left()) < estimator.rows(join.right())) {
      return new Node.Join(JoinRelType.FULL, join.right(), join.left(), join.conditions());
    }
    return ordered instanceof Node.Aggregate aggregate ? earlyGrouping.apply(aggregate) : ordered;
  }

  private static boolean isMovableJoin(Node node) {
    return node instanceof Node.Join join
        && join.type() != JoinRelType.FULL
        && join.conditions().stream().noneMatch(Expressions::isPinned);
  }

  /** If a condition above can fail, a SELECT's joins stay together, since they may guard it. */
  private static boolean opensOntoJoin(Node node, boolean canFail) {
    if (node instanceof Node.Filter filter) {
      return allSafe(filter.conditions()) && opensOntoJoin(filter.input(), canFail);
    }
    if (node instanceof Node.Compute compute) {
      return !canFail && compute.added().isEmpty() && opensOntoJoin(compute.input(), false);
    }
    return isMovableJoin(node);
  }

  private static boolean allSafe(List<RexNode> conditions) {
    return conditions.stream().allMatch(Expressions::isSafe);
  }

  private Node build(JoinGraph graph, Tree tree) {
    if (tree.left() == null) {
      return graph.input(tree.position()).node();
    }
    Node left = build(graph, tree.left());
    Node right = build(graph, tree.right());
    Input input = graph.input(tree.right().position());
    if (tree.right().left() != null || input.type() == JoinRelType.INNER) {
      List<RexNode> on = graph.between(tree.left().set(), tree.right().set());
      return estimator.assume(new Node.Join(JoinRelType.INNER, left, right, on), tree.rows());
    }
    Node.Join join = new Node.Join(input.type(), left, right, input.on());
    Node built = join;
    if (tree.buildsLeft()) {
      built =
          input.type() == JoinRelType.LEFT
              ? new Node.Join(JoinRelType.RIGHT, right, left, input.on())
              : semiJoins.reverse(join);
    }
    List<RexNode> after = graph.after(tree.left().set(), tree.right().set());
    return estimator.assume(Node.filter(built, after), tree.rows());
  }

  /** Takes a tree of joins apart. */
  private final class Collector {
    private final List<Input> inputs = new ArrayList<>();
    private final List<RexNode> conditions = new ArrayList<>();
    private int joins;

    void collect(Node node, boolean canFail) {
      if (joins == MAX_JOINS || !opensOntoJoin(node, canFail)) {
        inputs.add(new Input(order(node), JoinRelType.INNER, List.of()));
      } else if (node instanceof Node.Filter filter) {
        collect(filter.input(), canFail);
        conditions.addAll(filter.conditions());
      } else if (node instanceof Node.Compute compute) {
        collect(compute.input(), canFail);
      } else {
        Node.Join join = (Node.Join) node;
        joins++;
        boolean canFailBelow = canFail || !allSafe(join.conditions());
        collect(join.left(), canFailBelow);
        if (join.type() == JoinRelType.INNER) {
          collect(join.right(), canFailBelow);
          conditions.addAll(join.conditions());
        } else {
          inputs.add(new Input(order(join.right()), join.type(), join.conditions()));
        }
      }
    }
  }
}
