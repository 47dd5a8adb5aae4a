package krpc.optimizer;

import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Objects;
import java.util.stream.Stream;
import org.apache.calcite.rel.core.JoinRelType;

/** Finds a cheap order for a graph's joins. Costs are in rows that cross an exchange. */
final class JoinSearch {
  // Every split of every set of inputs is tried up to here: 3 to this power.
  static final int MAX_EXHAUSTIVE_INPUTS = 10;

  // A built row is sent, kept, and hashed by each instance.
  private static final double BUILD = 3;
  // A probing row that cannot match is usually dropped in its scan, by a run-time filter.
  private static final double PROBE = 0.3;
  // For each pair of rows, where there is no key.
  private static final double COMPARE = 0.1;

  /**
   * One input, with no sides, or a join. {@code buildsLeft} is only for a join that is not inner,
   * whose {@code right} is then the input that says which kind it is.
   */
  record Tree(long set, Tree left, Tree right, boolean buildsLeft, double rows, double cost) {
    int position() {
      return Long.numberOfTrailingZeros(set);
    }
  }

  private final JoinGraph graph;
  private final List<Tree> leaves = new ArrayList<>();
  // For the inputs that are not inner: whose joins can build their left side, and which have keys.
  private long reversible;
  private long keyed;

  JoinSearch(JoinGraph graph, Estimator estimator) {
    this.graph = graph;
    for (int i = 0; i < graph.size(); i++) {
      JoinGraph.Input input = graph.input(i);
      leaves.add(new Tree(1L << i, null, null, false, estimator.rows(input.node()), 0));
      if (input.type() == JoinRelType.LEFT || SemiJoins.canReverse(input.node(), input.on())) {
        reversible |= 1L << i;
      }
      keyed |= input.on().stream().anyMatch(Expressions::isKeyEquality) ? 1L << i : 0;
    }
  }

  Tree best() {
    return greedy(
        graph.size() <= MAX_EXHAUSTIVE_INPUTS ? connectedParts() : new ArrayList<>(leaves));
  }

  /** The best tree for each part of the graph that needs no cross product. */
  private List<Tree> connectedParts() {
    Tree[] best = new Tree[1 << graph.size()];
    leaves.forEach(leaf -> best[(int) leaf.set()] = leaf);
    for (int set = 1; set < best.length; set++) {
      double rows = Double.NaN;
      for (int right = (set - 1) & set; right != 0; right = (right - 1) & set) {
        Tree probe = best[set & ~right];
        Tree build = best[right];
        if (probe != null && build != null && allowed(probe, build) && connected(probe, build)) {
          rows = Double.isNaN(rows) ? graph.rows(set) : rows;
          Tree tree = join(probe, build, rows);
          best[set] = best[set] == null || tree.cost() < best[set].cost() ? tree : best[set];
        }
      }
    }
    List<Tree> parts = new ArrayList<>();
    long covered = 0;
    Comparator<Tree> largestFirst = Comparator.comparingInt(tree -> -Long.bitCount(tree.set()));
    for (Tree tree : Stream.of(best).filter(Objects::nonNull).sorted(largestFirst).toList()) {
      if ((tree.set() & covered) == 0) {
        parts.add(tree);
        covered |= tree.set();
      }
    }
    return parts;
  }

  /** Keeps making the cheapest join, and a cross product only when there is no other. */
  private Tree greedy(List<Tree> parts) {
    while (parts.size() > 1) {
      Tree next = cheapest(parts, true);
      Tree chosen = next != null ? next : cheapest(parts, false);
      parts.removeIf(part -> JoinGraph.covers(chosen.set(), part.set()));
      parts.add(chosen);
    }
    return parts.get(0);
  }

  private Tree cheapest(List<Tree> parts, boolean onlyConnected) {
    Tree best = null;
    for (Tree left : parts) {
      for (Tree right : parts) {
        if (left != right && allowed(left, right) && (!onlyConnected || connected(left, right))) {
          Tree tree = join(left, right, graph.rows(left.set() | right.set()));
          best = best == null || ownCost(tree) < ownCost(best) ? tree : best;
        }
      }
    }
    return best;
  }

  private static double ownCost(Tree tree) {
    return tree.cost() - tree.left().cost() - tree.right().cost();
  }

  private boolean isInner(Tree tree) {
    return tree.left() != null || graph.input(tree.position()).type() == JoinRelType.INNER;
  }

  private boolean allowed(Tree left, Tree right) {
    return isInner(left)
        && (isInner(right) || JoinGraph.covers(left.set(), graph.required(right.position())));
  }

  private boolean connected(Tree left, Tree right) {
    return !isInner(right) || graph.connected(left.set(), right.set());
  }

  private Tree join(Tree left, Tree right, double rows) {
    boolean inner = isInner(right);
    double cost = BUILD * right.rows() + PROBE * left.rows();
    boolean buildsLeft = false;
    if (!inner && (reversible & right.set()) != 0) {
      double matching =
          Math.min(right.rows(), left.rows() * graph.matches(right.position()).rows());
      double reversed = BUILD * left.rows() + PROBE * right.rows();
      // A semi or anti join must first group the rows that get past the filter.
      reversed += graph.input(right.position()).type() == JoinRelType.LEFT ? 0 : matching;
      buildsLeft = reversed < cost;
      cost = Math.min(cost, reversed);
    }
    boolean hashed = inner ? graph.hashable(left.set(), right.set()) : (keyed & right.set()) != 0;
    cost += rows + (hashed ? 0 : COMPARE * left.rows() * right.rows());
    return new Tree(
        left.set() | right.set(), left, right, buildsLeft, rows, left.cost() + right.cost() + cost);
  }
}
