package krpc.analysis;

import com.google.common.collect.ImmutableList;
import com.google.common.collect.ImmutableSet;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.function.IntFunction;
import org.apache.calcite.plan.RelOptCluster;
import org.apache.calcite.plan.RelOptTable;
import org.apache.calcite.rel.RelNode;
import org.apache.calcite.rel.core.AggregateCall;
import org.apache.calcite.rel.core.CorrelationId;
import org.apache.calcite.rel.core.JoinRelType;
import org.apache.calcite.rel.logical.LogicalAggregate;
import org.apache.calcite.rel.logical.LogicalFilter;
import org.apache.calcite.rel.logical.LogicalJoin;
import org.apache.calcite.rel.logical.LogicalProject;
import org.apache.calcite.rel.logical.LogicalTableScan;
import org.apache.calcite.rel.logical.LogicalValues;
import org.apache.calcite.rel.type.RelDataType;
import org.apache.calcite.rex.RexInputRef;
import org.apache.calcite.rex.RexLiteral;
import org.apache.calcite.rex.RexNode;
import org.apache.calcite.rex.RexShuttle;
import org.apache.calcite.rex.RexUtil;
import org.apache.calcite.sql.SqlKind;
import org.apache.calcite.sql.SqlOperator;
import org.apache.calcite.sql.fun.SqlStdOperatorTable;
import org.apache.calcite.util.ImmutableBitSet;

/** Makes logical nodes just as they are asked for, with no rewriting and no metadata. */
public final class Nodes {
  private Nodes() {}

  static RelNode scan(RelOptCluster cluster, RelOptTable table) {
    return new LogicalTableScan(cluster, cluster.traitSet(), List.of(), table);
  }

  static RelNode values(
      RelOptCluster cluster, RelDataType row, List<ImmutableList<RexLiteral>> rows) {
    return new LogicalValues(cluster, cluster.traitSet(), row, ImmutableList.copyOf(rows));
  }

  static RelNode oneRow(RelOptCluster cluster) {
    return values(
        cluster,
        Types.row(List.of(Types.INTEGER)),
        List.of(ImmutableList.of(Literals.integer(0, Types.INTEGER))));
  }

  public static RelNode project(RelNode input, List<RexNode> values) {
    return project(input, values, Set.of());
  }

  static RelNode project(RelNode input, List<RexNode> values, Set<CorrelationId> variables) {
    return RexUtil.isIdentity(values, input.getRowType())
        ? input
        : newProject(input, values, variables);
  }

  /** The optimizer does not push a condition that can fail through a Project. */
  static RelNode underProject(RelNode input) {
    return input instanceof LogicalProject
        ? input
        : newProject(input, columns(input, width(input)), Set.of());
  }

  private static RelNode newProject(
      RelNode input, List<RexNode> values, Set<CorrelationId> variables) {
    RelOptCluster cluster = input.getCluster();
    RelDataType row = Types.row(RexUtil.types(values));
    return new LogicalProject(
        cluster, cluster.traitSet(), List.of(), input, values, row, variables);
  }

  static RelNode filter(RelNode input, List<RexNode> conditions) {
    return filter(input, conditions, Set.of());
  }

  static RelNode filter(RelNode input, List<RexNode> conditions, Set<CorrelationId> variables) {
    if (conditions.isEmpty()) {
      return input;
    }
    RelOptCluster cluster = input.getCluster();
    return new LogicalFilter(
        cluster, cluster.traitSet(), input, and(conditions), ImmutableSet.copyOf(variables));
  }

  static RelNode join(RelNode left, RelNode right, JoinRelType type, List<RexNode> conditions) {
    return LogicalJoin.create(left, right, List.of(), and(conditions), Set.of(), type);
  }

  /** Groups by the first {@code keys} columns. */
  static RelNode aggregate(RelNode input, int keys, List<AggregateCall> calls) {
    return LogicalAggregate.create(input, List.of(), ImmutableBitSet.range(keys), null, calls);
  }

  static int width(RelNode node) {
    return node.getRowType().getFieldCount();
  }

  public static RexNode column(RelNode node, int index) {
    return RexInputRef.of(index, node.getRowType());
  }

  /** The first columns, in a list that may be changed. */
  static List<RexNode> columns(RelNode node, int count) {
    List<RexNode> columns = new ArrayList<>();
    for (int i = 0; i < count; i++) {
      columns.add(column(node, i));
    }
    return columns;
  }

  /** Puts {@code columns} in the place of the input's. */
  static RexNode substitute(RexNode value, List<RexNode> columns) {
    RexNode result = substitute(value, columns::get);
    if (result.nodeCount() > Session.MAX_TERMS) {
      throw Session.tooLarge();
    }
    return result;
  }

  public static RexNode substitute(RexNode value, IntFunction<RexNode> replacement) {
    return value.accept(
        new RexShuttle() {
          @Override
          public RexNode visitInputRef(RexInputRef column) {
            return replacement.apply(column.getIndex());
          }
        });
  }

  /** The position of the value in the list, to which it is added if need be. */
  static <T> int intern(List<T> list, T value) {
    int index = list.indexOf(value);
    if (index >= 0) {
      return index;
    }
    list.add(value);
    return list.size() - 1;
  }

  public static RexNode and(List<RexNode> parts) {
    return connect(SqlStdOperatorTable.AND, parts);
  }

  public static RexNode or(List<RexNode> parts) {
    return connect(SqlStdOperatorTable.OR, parts);
  }

  static RexNode not(RexNode value) {
    return Algebra.REX.makeCall(SqlStdOperatorTable.NOT, value);
  }

  private static RexNode connect(SqlOperator operator, List<RexNode> parts) {
    if (parts.isEmpty()) {
      return Algebra.REX.makeLiteral(operator.kind == SqlKind.AND);
    }
    return parts.size() == 1
        ? parts.get(0)
        : Algebra.REX.makeCall(operator, RexUtil.flatten(parts, operator));
  }
}
