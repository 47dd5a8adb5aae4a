package krpc.optimizer;

import static krpc.optimizer.Expressions.operand;

import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import krpc.analysis.Algebra;
import krpc.analysis.Nodes;
import org.apache.calcite.rel.core.AggregateCall;
import org.apache.calcite.rel.core.JoinRelType;
import org.apache.calcite.rex.RexNode;
import org.apache.calcite.sql.SqlAggFunction;
import org.apache.calcite.sql.SqlKind;
import org.apache.calcite.sql.SqlOperator;
import org.apache.calcite.sql.fun.SqlStdOperatorTable;
import org.apache.calcite.util.ImmutableBitSet;

/**
 * Lets a semi or anti join build its left side, which DuckDB's SQL cannot say. Grouped by the
 * join's keys, the right side has at most one match for a row, so an inner or outer join will do.
 * One inequality is allowed besides the keys: a group meets it if its least or greatest value does.
 */
final class SemiJoins {
  /** {@code left KIND right}, where each reads only its side. */
  private record Comparison(SqlKind kind, RexNode left, RexNode right) {
    boolean isKey() {
      return kind == SqlKind.EQUALS || kind == SqlKind.IS_NOT_DISTINCT_FROM;
    }
  }

  private static final Map<SqlKind, SqlOperator> OPERATORS =
      Map.of(
          SqlKind.EQUALS, SqlStdOperatorTable.EQUALS,
          SqlKind.IS_NOT_DISTINCT_FROM, SqlStdOperatorTable.IS_NOT_DISTINCT_FROM,
          SqlKind.NOT_EQUALS, SqlStdOperatorTable.NOT_EQUALS,
          SqlKind.LESS_THAN, SqlStdOperatorTable.LESS_THAN,
          SqlKind.LESS_THAN_OR_EQUAL, SqlStdOperatorTable.LESS_THAN_OR_EQUAL,
          SqlKind.GREATER_THAN, SqlStdOperatorTable.GREATER_THAN,
          SqlKind.GREATER_THAN_OR_EQUAL, SqlStdOperatorTable.GREATER_THAN_OR_EQUAL);

  private final Columns columns;

  SemiJoins(Columns columns) {
    this.columns = columns;
  }

  static boolean canReverse(Node right, List<RexNode> on) {
    List<Comparison> comparisons = comparisons(right, on);
    long keys = comparisons.stream().filter(Comparison::isKey).count();
    return comparisons.size() == on.size() && keys > 0 && on.size() - keys <= 1;
  }

  /** The same rows, with some more columns. */
  Node reverse(Node.Join join) {
    Map<Integer, RexNode> computed = new LinkedHashMap<>();
    Map<Integer, AggregateCall> calls = new LinkedHashMap<>();
    List<Integer> keys = new ArrayList<>();
    List<RexNode> on = new ArrayList<>();
    RexNode inequality = null;
    // A column of the groups that is not NULL in a match.
    int witness = -1;
    for (Comparison comparison : comparisons(join.right(), join.conditions())) {
      int column = columns.asColumn(comparison.right(), computed);
      if (comparison.isKey()) {
        keys.add(column);
        on.add(compare(comparison, column));
        witness = comparison.kind() == SqlKind.EQUALS ? column : witness;
      } else {
        List<RexNode> any = new ArrayList<>();
        for (SqlAggFunction extreme : extremes(comparison.kind())) {
          any.add(compare(comparison, columns.addCall(extreme, column, calls)));
        }
        inequality = Nodes.or(any);
      }
    }
    ImmutableBitSet keySet = ImmutableBitSet.of(keys);
    Node groups = new Node.Compute(join.right(), computed);
    if (!calls.isEmpty() || !isUnique(join.right(), keySet)) {
      groups = new Node.Aggregate(groups, keySet, calls);
    }
    if (join.type() == JoinRelType.SEMI) {
      if (inequality != null) {
        on.add(inequality);
      }
      return new Node.Join(JoinRelType.INNER, groups, join.left(), on);
    }
    if (inequality != null) {
      // Not in ON, where an OR would make DuckDB try every pair of an outer join's rows.
      return rowsWhere(SqlStdOperatorTable.IS_NOT_TRUE, inequality, groups, join.left(), on);
    }
    if (witness < 0) {
      Map<Integer, RexNode> marker = new LinkedHashMap<>();
      witness = columns.asColumn(Algebra.REX.makeLiteral(true), marker);
      groups = new Node.Compute(groups, marker);
    }
    return rowsWhere(SqlStdOperatorTable.IS_NULL, columns.ref(witness), groups, join.left(), on);
  }

  /** Joins each row to its group or to NULLs, and keeps it if {@code value} passes the test. */
  private static Node rowsWhere(
      SqlOperator test, RexNode value, Node groups, Node rows, List<RexNode> on) {
    return Node.filter(
        new Node.Join(JoinRelType.RIGHT, groups, rows, on),
        List.of(Algebra.REX.makeCall(test, value)));
  }

  private static List<SqlAggFunction> extremes(SqlKind kind) {
    return switch (kind) {
      case LESS_THAN, LESS_THAN_OR_EQUAL -> List.of(Algebra.MAX);
      case GREATER_THAN, GREATER_THAN_OR_EQUAL -> List.of(Algebra.MIN);
      default -> List.of(Algebra.MIN, Algebra.MAX);
    };
  }

  private static boolean isUnique(Node node, ImmutableBitSet keys) {
    if (node instanceof Node.Filter filter) {
      return isUnique(filter.input(), keys);
    }
    if (node instanceof Node.Compute compute) {
      return isUnique(compute.input(), keys);
    }
    return node instanceof Node.Aggregate aggregate && keys.contains(aggregate.keys());
  }

  /** Those of the conditions that are such comparisons. */
  private static List<Comparison> comparisons(Node right, List<RexNode> on) {
    ImmutableBitSet side = right.columns();
    List<Comparison> comparisons = new ArrayList<>();
    for (RexNode condition : on) {
      SqlKind kind = condition.getKind();
      if (OPERATORS.containsKey(kind)) {
        RexNode first = operand(condition, 0);
        RexNode second = operand(condition, 1);
        Comparison comparison =
            side.intersects(Expressions.columns(first))
                ? new Comparison(kind.reverse(), second, first)
                : new Comparison(kind, first, second);
        if (separates(comparison, side)) {
          comparisons.add(comparison);
        }
      }
    }
    return comparisons;
  }

  private static boolean separates(Comparison comparison, ImmutableBitSet side) {
    ImmutableBitSet read = Expressions.columns(comparison.right());
    return !read.isEmpty()
        && side.contains(read)
        && !side.intersects(Expressions.columns(comparison.left()))
        && (comparison.isKey() || Expressions.isSafe(comparison.right()));
  }

  private RexNode compare(Comparison comparison, int column) {
    return Algebra.REX.makeCall(
        OPERATORS.get(comparison.kind()), comparison.left(), columns.ref(column));
  }
}
