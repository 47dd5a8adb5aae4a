package krpc.optimizer;

import static krpc.optimizer.Expressions.operand;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import krpc.analysis.CatalogTable;
import krpc.analysis.SharedQuery;
import org.apache.calcite.rel.core.JoinRelType;
import org.apache.calcite.rel.core.Values;
import org.apache.calcite.rex.RexCall;
import org.apache.calcite.rex.RexLiteral;
import org.apache.calcite.rex.RexNode;
import org.apache.calcite.sql.SqlKind;
import org.apache.calcite.sql.type.SqlTypeUtil;
import org.apache.calcite.util.ImmutableBitSet;

/** Guesses each node's rows and values, taking columns to be independent and evenly spread. */
final class Estimator {
  // Keeps products finite.
  private static final double MAX_ROWS = 1e30;
  private static final double MIN_UNMATCHED = 0.1;
  // Of functions that give far fewer values than they take.
  private static final Map<String, Double> USUAL_VALUES =
      Map.of("year", 10.0, "quarter", 4.0, "month", 12.0, "day", 31.0, "hour", 24.0);

  record Estimate(double rows, Map<Integer, ColumnStatistics> columns) {
    Estimate {
      rows = bounded(rows);
    }

    double distinct(Iterable<Integer> keys) {
      double product = 1;
      for (int key : keys) {
        product = Math.min(rows, product * columns.get(key).domain());
      }
      return product;
    }
  }

  /** For one row on the left of a join: how many rows it matches, and the chance that any does. */
  record Matches(double rows, double chance) {
    /** The rows that it gives in a join that treats it by itself. */
    double rowsFor(JoinRelType type) {
      return switch (type) {
        case INNER -> rows;
        case SEMI -> chance;
        case ANTI -> Math.max(MIN_UNMATCHED, 1 - chance);
        default -> rows + 1 - chance;
      };
    }
  }

  private final Function<CatalogTable, TableStatistics> tables;
  private final Function<SharedQuery, Node.Select> shared;
  private final Map<Node, Estimate> estimates = new IdentityHashMap<>();

  Estimator(
      Function<CatalogTable, TableStatistics> tables, Function<SharedQuery, Node.Select> shared) {
    this.tables = tables;
    this.shared = shared;
  }

  static double bounded(double rows) {
    return rows >= 1 ? Math.min(rows, MAX_ROWS) : 1;
  }

  /**
   * How many values a key of several columns has. Their product is usually far too many, as one
   * side of a join tends to be a table that has each value once.
   */
  static double keyDomain(List<ColumnStatistics> left, List<ColumnStatistics> right) {
    double product = 1;
    double largest = 1;
    for (int i = 0; i < left.size(); i++) {
      double domain = Math.max(left.get(i).domain(), right.get(i).domain());
      product *= domain;
      largest = Math.max(largest, domain);
    }
    return Math.max(largest, Math.min(product, Math.min(sourceRows(left), sourceRows(right))));
  }

  Estimate of(Node node) {
    Estimate estimate = estimates.get(node);
    if (estimate == null) {
      estimate = estimate(node);
      estimates.put(node, estimate);
    }
    return estimate;
  }

  double rows(Node node) {
    return of(node).rows();
  }

  /** Takes the word of a caller that knows more than the node shows. */
  <T extends Node> T assume(T node, double rows) {
    estimates.put(node, new Estimate(rows, of(node).columns()));
    return node;
  }

  /** {@code all} has the columns of both sides. */
  Matches matches(Estimate right, List<RexNode> conditions, Map<Integer, ColumnStatistics> all) {
    List<ColumnStatistics> leftKeys = new ArrayList<>();
    List<Integer> rightKeys = new ArrayList<>();
    List<RexNode> others = new ArrayList<>();
    for (RexNode condition : conditions) {
      boolean key = Expressions.isKeyEquality(condition);
      int first = key ? Selectivity.column(operand(condition, 0)) : -1;
      int second = key ? Selectivity.column(operand(condition, 1)) : -1;
      boolean swapped = right.columns().containsKey(first);
      if (first < 0 || second < 0 || swapped == right.columns().containsKey(second)) {
        others.add(condition);
      } else {
        leftKeys.add(all.get(swapped ? second : first));
        rightKeys.add(swapped ? first : second);
      }
    }
    double domain = keyDomain(leftKeys, rightKeys.stream().map(all::get).toList());
    double rows = right.rows() / domain;
    ImmutableBitSet rightSide = ImmutableBitSet.of(right.columns().keySet());
    for (RexNode other : others) {
      ImmutableBitSet leftSide = Expressions.columns(other).except(rightSide);
      rows *= new Selectivity(all).beyondImplied(other, List.of(leftSide, rightSide));
    }
    return new Matches(rows, Math.min(Math.min(1, rows), right.distinct(rightKeys) / domain));
  }

  private static double sourceRows(List<ColumnStatistics> key) {
    return key.stream().mapToDouble(ColumnStatistics::sourceRows).max().orElse(1);
  }

  private Estimate estimate(Node node) {
    if (node instanceof Node.Source source) {
      return source(source);
    }
    if (node instanceof Node.Filter filter) {
      Estimate input = of(filter.input());
      Selectivity selectivity = new Selectivity(input.columns());
      return new Estimate(
          input.rows() * selectivity.of(filter.conditions()), selectivity.columns());
    }
    if (node instanceof Node.Compute compute) {
      Estimate input = of(compute.input());
      Map<Integer, ColumnStatistics> all = new HashMap<>(input.columns());
      compute.added().forEach((column, expression) -> all.put(column, computed(expression, input)));
      return new Estimate(input.rows(), all);
    }
    if (node instanceof Node.Join join) {
      return join(join);
    }
    if (node instanceof Node.Aggregate aggregate) {
      Estimate input = of(aggregate.input());
      double rows = input.distinct(aggregate.keys());
      Map<Integer, ColumnStatistics> all = new HashMap<>();
      aggregate.keys().forEach(key -> all.put(key, input.columns().get(key)));
      aggregate.calls().keySet().forEach(call -> all.put(call, ColumnStatistics.unknown(rows)));
      return new Estimate(rows, all);
    }
    if (node instanceof Node.Sort sort) {
      Estimate input = of(sort.input());
      double limit =
          sort.fetch() instanceof RexLiteral fetch ? fetch.getValueAs(Double.class) : MAX_ROWS;
      return new Estimate(Math.min(input.rows(), limit), input.columns());
    }
    return set((Node.SetOp) node);
  }

  private Estimate source(Node.Source source) {
    Map<Integer, ColumnStatistics> all = new HashMap<>();
    if (source.rel() instanceof Values values) {
      source.columns().forEach(c -> all.put(c, ColumnStatistics.unknown(values.tuples.size())));
      return new Estimate(values.tuples.size(), all);
    }
    if (SharedQuery.of(source.rel()) != null) {
      Node.Select query = shared.apply(SharedQuery.of(source.rel()));
      Estimate rows = of(query.node());
      source
          .columns()
          .forEach(c -> all.put(c, rows.columns().get(query.outputs().get(c - source.first()))));
      return new Estimate(rows.rows(), all);
    }
    TableStatistics table = tables.apply(source.rel().getTable().unwrap(CatalogTable.class));
    source.columns().forEach(column -> all.put(column, table.column(column - source.first())));
    return new Estimate(table.rows(), all);
  }

  private static ColumnStatistics computed(RexNode expression, Estimate input) {
    if (Selectivity.column(expression) >= 0) {
      return input.columns().get(Selectivity.column(expression));
    }
    ImmutableBitSet read = Expressions.columns(expression);
    double domain = Expressions.isPinned(expression) ? input.rows() : input.distinct(read);
    if (expression instanceof RexCall call) {
      domain = Math.min(domain, USUAL_VALUES.getOrDefault(call.op.getName(), domain));
    }
    boolean isCondition = SqlTypeUtil.isBoolean(expression.getType());
    return ColumnStatistics.ofDomain(isCondition ? 2 : domain, input.rows());
  }

  private Estimate join(Node.Join join) {
    Estimate left = of(join.left());
    Estimate right = of(join.right());
    Map<Integer, ColumnStatistics> all = new HashMap<>(left.columns());
    all.putAll(right.columns());
    Matches matches = matches(right, join.conditions(), all);
    double rows =
        switch (join.type()) {
          case RIGHT -> Math.max(right.rows(), left.rows() * matches.rows());
          case FULL -> Math.max(right.rows(), left.rows() * matches.rowsFor(JoinRelType.LEFT));
          default -> left.rows() * matches.rowsFor(join.type());
        };
    return new Estimate(rows, join.type().projectsRight() ? all : left.columns());
  }

  private Estimate set(Node.SetOp set) {
    List<Node.Select> inputs =
        set.kind() == SqlKind.UNION ? set.inputs() : set.inputs().subList(0, 1);
    double rows = inputs.stream().mapToDouble(input -> rows(input.node())).sum();
    Map<Integer, ColumnStatistics> all = new HashMap<>();
    for (int i = 0; i < set.outputs().size(); i++) {
      double domain = 0;
      for (Node.Select input : inputs) {
        domain += of(input.node()).columns().get(input.outputs().get(i)).domain();
      }
      all.put(set.outputs().get(i), ColumnStatistics.ofDomain(domain, rows));
    }
    Estimate concatenated = new Estimate(rows, all);
    return set.all() ? concatenated : new Estimate(concatenated.distinct(set.outputs()), all);
  }
}
