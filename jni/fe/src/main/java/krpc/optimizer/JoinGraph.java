package krpc.optimizer;

import static krpc.optimizer.Expressions.operand;

import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import krpc.analysis.Algebra;
import org.apache.calcite.rel.core.JoinRelType;
import org.apache.calcite.rex.RexNode;
import org.apache.calcite.sql.fun.SqlStdOperatorTable;
import org.apache.calcite.util.ImmutableBitSet;

/**
 * The inputs of a tree of joins, and the conditions between them. A set of inputs is a bit mask.
 *
 * <p>The right side of a left, semi or anti join is an input too. Such a join treats each row on
 * its left by itself, so it may be made at any point where the columns that it reads are at hand.
 */
final class JoinGraph {
  /** {@code on} is empty for an inner join's input, whose conditions belong to the graph. */
  record Input(Node node, JoinRelType type, List<RexNode> on) {}

  /** The sides are those of an equality that could be a join's key, or else 0. */
  private record Edge(RexNode condition, long inputs, long oneSide, long otherSide, double kept) {}

  /** Equal columns, at most one for each input, from the largest input to the smallest. */
  private record Key(List<Integer> members, long inputs) {}

  /** The keys that two inputs share match this many times more often than independent ones. */
  private record Correlation(long inputs, double factor) {}

  private final Columns columns;
  private final Estimator estimator;
  private final List<Input> inputs;
  private final Map<Integer, Integer> inputOf = new HashMap<>();
  private final Map<Integer, ColumnStatistics> statistics = new HashMap<>();
  private final List<Edge> edges = new ArrayList<>();
  private final List<Key> keys = new ArrayList<>();
  private final List<Correlation> correlations = new ArrayList<>();
  private final long[] required;
  private final Estimator.Matches[] matches;

  /** The first input is an inner one. There are fewer than 64. */
  JoinGraph(Columns columns, Estimator estimator, List<Input> inputs, List<RexNode> conditions) {
    this.columns = columns;
    this.estimator = estimator;
    this.inputs = new ArrayList<>(inputs);
    long inner = 0;
    for (int i = 0; i < inputs.size(); i++) {
      for (int column : inputs.get(i).node().columns()) {
        inputOf.put(column, i);
      }
      statistics.putAll(estimator.of(inputs.get(i).node()).columns());
      inner |= inputs.get(i).type() == JoinRelType.INNER ? 1L << i : 0;
    }
    Equivalences equal = new Equivalences(columns);
    for (RexNode condition : conditions) {
      long read = inputsOf(Expressions.columns(condition));
      boolean allInner = (read & ~inner) == 0;
      if (allInner && Long.bitCount(read) <= 1) {
        filter(read == 0 ? 0 : Long.numberOfTrailingZeros(read), condition);
      } else if (!allInner || !equal.add(condition)) {
        addEdge(condition, read);
      }
    }
    equal.classes().forEach(this::addKey);
    required = new long[inputs.size()];
    matches = new Estimator.Matches[inputs.size()];
    for (int i = 0; i < inputs.size(); i++) {
      Input input = input(i);
      required[i] = inputsOf(Expressions.columns(input.on())) & ~(1L << i);
      matches[i] = estimator.matches(estimator.of(input.node()), input.on(), statistics);
      addCorrelation(i);
    }
  }

  int size() {
    return inputs.size();
  }

  Input input(int position) {
    return inputs.get(position);
  }

  /** For an input that is not inner: the others that its join reads. */
  long required(int position) {
    return required[position];
  }

  /** For an input that is not inner. */
  Estimator.Matches matches(int position) {
    return matches[position];
  }

  /** The same in whatever order the inputs are joined. */
  double rows(long set) {
    // In logarithms, or many large inputs would overflow before their keys brought them down.
    double rows = 0;
    for (int i = 0; i < inputs.size(); i++) {
      rows += (set >> i & 1) == 0 ? 0 : Math.log(matches[i].rowsFor(input(i).type()));
    }
    for (Edge edge : edges) {
      rows += covers(set, edge.inputs()) ? Math.log(edge.kept()) : 0;
    }
    for (Key key : keys) {
      // The values of the column with the fewest are taken to be among those of the others.
      double fewest = Double.POSITIVE_INFINITY;
      for (int column : key.members()) {
        if ((set >> inputOf.get(column) & 1) != 0) {
          double domain = Math.log(statistics.get(column).domain());
          rows -= domain;
          fewest = Math.min(fewest, domain);
        }
      }
      rows += (set & key.inputs()) == 0 ? 0 : fewest;
    }
    for (Correlation correlation : correlations) {
      rows += covers(set, correlation.inputs()) ? Math.log(correlation.factor()) : 0;
    }
    return Estimator.bounded(Math.exp(rows));
  }

  /** Whether an inner join of the two could use a hash table. */
  boolean hashable(long left, long right) {
    for (Key key : keys) {
      if ((key.inputs() & left) != 0 && (key.inputs() & right) != 0) {
        return true;
      }
    }
    for (Edge edge : edges) {
      if (edge.oneSide() != 0
          && (covers(left, edge.oneSide()) && covers(right, edge.otherSide())
              || covers(right, edge.oneSide()) && covers(left, edge.otherSide()))) {
        return true;
      }
    }
    return false;
  }

  /** Whether an inner join of the two would have any condition. */
  boolean connected(long left, long right) {
    for (Edge edge : edges) {
      if (spans(edge, left, right)) {
        return true;
      }
    }
    return hashable(left, right);
  }

  /** The conditions of an inner join of the two, each of which has applied its own. */
  List<RexNode> between(long left, long right) {
    List<RexNode> conditions = new ArrayList<>();
    for (Key key : keys) {
      if ((key.inputs() & left) != 0 && (key.inputs() & right) != 0) {
        conditions.add(equality(member(key, left), member(key, right)));
      }
    }
    edges.stream().filter(e -> spans(e, left, right)).forEach(e -> conditions.add(e.condition()));
    return conditions;
  }

  /** The conditions to apply once an input that is not inner has been joined to {@code left}. */
  List<RexNode> after(long left, long input) {
    return edges.stream()
        .filter(edge -> covers(left | input, edge.inputs()) && !covers(left, edge.inputs()))
        .map(Edge::condition)
        .toList();
  }

  static boolean covers(long set, long subset) {
    return (subset & ~set) == 0;
  }

  private static boolean spans(Edge edge, long left, long right) {
    return covers(left | right, edge.inputs())
        && !covers(left, edge.inputs())
        && !covers(right, edge.inputs());
  }

  /** That of the largest input, where a run-time filter saves the most. */
  private int member(Key key, long set) {
    return key.members().stream()
        .filter(c -> (set >> inputOf.get(c) & 1) != 0)
        .findFirst()
        .orElseThrow();
  }

  private void filter(int position, RexNode condition) {
    Node filtered = Node.filter(input(position).node(), List.of(condition));
    inputs.set(position, new Input(filtered, JoinRelType.INNER, List.of()));
  }

  private void addEdge(RexNode condition, long read) {
    boolean key = Expressions.isKeyEquality(condition);
    ImmutableBitSet used = Expressions.columns(condition);
    List<ImmutableBitSet> sides =
        inputs.stream()
            .filter(input -> input.type() == JoinRelType.INNER)
            .map(input -> input.node().columns())
            .filter(used::intersects)
            .toList();
    edges.add(
        new Edge(
            condition,
            read,
            key ? inputsOf(Expressions.columns(operand(condition, 0))) : 0,
            key ? inputsOf(Expressions.columns(operand(condition, 1))) : 0,
            new Selectivity(statistics).beyondImplied(condition, sides)));
  }

  private void addKey(ImmutableBitSet equal) {
    Map<Integer, Integer> byInput = new HashMap<>();
    for (int column : equal) {
      Integer earlier = byInput.putIfAbsent(inputOf.get(column), column);
      if (earlier != null) {
        filter(inputOf.get(column), equality(earlier, column));
      }
    }
    Comparator<Integer> bySize =
        Comparator.comparingDouble(c -> estimator.rows(input(inputOf.get(c)).node()));
    keys.add(
        new Key(byInput.values().stream().sorted(bySize.reversed()).toList(), inputsOf(equal)));
  }

  /** With at most one earlier input, so that a key of several columns counts once. */
  private void addCorrelation(int position) {
    for (int earlier = 0; earlier < position; earlier++) {
      long pair = 1L << earlier | 1L << position;
      List<ColumnStatistics> left = new ArrayList<>();
      List<ColumnStatistics> right = new ArrayList<>();
      double independent = 1;
      for (Key key : keys) {
        if (covers(key.inputs(), pair)) {
          ColumnStatistics one = statistics.get(member(key, 1L << earlier));
          ColumnStatistics other = statistics.get(member(key, 1L << position));
          left.add(one);
          right.add(other);
          independent *= Math.max(one.domain(), other.domain());
        }
      }
      if (left.size() > 1) {
        correlations.add(new Correlation(pair, independent / Estimator.keyDomain(left, right)));
        return;
      }
    }
  }

  private RexNode equality(int first, int second) {
    return Algebra.REX.makeCall(
        SqlStdOperatorTable.EQUALS, columns.ref(first), columns.ref(second));
  }

  private long inputsOf(ImmutableBitSet read) {
    long set = 0;
    for (int column : read) {
      set |= 1L << inputOf.get(column);
    }
    return set;
  }
}
