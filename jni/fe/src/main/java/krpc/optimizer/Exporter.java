package krpc.optimizer;

import com.google.common.collect.ImmutableSet;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeSet;
import krpc.analysis.Algebra;
import krpc.analysis.Nodes;
import krpc.optimizer.SubQuery.OuterField;
import org.apache.calcite.plan.Convention;
import org.apache.calcite.plan.RelOptCluster;
import org.apache.calcite.plan.RelTraitSet;
import org.apache.calcite.rel.RelCollations;
import org.apache.calcite.rel.RelNode;
import org.apache.calcite.rel.core.AggregateCall;
import org.apache.calcite.rel.core.CorrelationId;
import org.apache.calcite.rel.core.TableScan;
import org.apache.calcite.rel.logical.LogicalAggregate;
import org.apache.calcite.rel.logical.LogicalFilter;
import org.apache.calcite.rel.logical.LogicalIntersect;
import org.apache.calcite.rel.logical.LogicalJoin;
import org.apache.calcite.rel.logical.LogicalMinus;
import org.apache.calcite.rel.logical.LogicalProject;
import org.apache.calcite.rel.logical.LogicalSort;
import org.apache.calcite.rel.logical.LogicalUnion;
import org.apache.calcite.rel.type.RelDataType;
import org.apache.calcite.rex.RexCall;
import org.apache.calcite.rex.RexCorrelVariable;
import org.apache.calcite.rex.RexFieldAccess;
import org.apache.calcite.rex.RexInputRef;
import org.apache.calcite.rex.RexNode;
import org.apache.calcite.rex.RexShuttle;
import org.apache.calcite.rex.RexUtil;
import org.apache.calcite.sql.validate.SqlValidatorUtil;
import org.apache.calcite.util.ImmutableBitSet;

/**
 * Turns {@link Node}s back into Calcite's tree, dropping each column after its last use. Filters
 * and projects are made by their constructors, as their factories would compile metadata handlers.
 */
final class Exporter {
  /** Calcite's node, the node it stands for, and the column at each of its positions. */
  record Exported(RelNode rel, Node node, List<Integer> columns) {}

  private final Optimized query;
  private final Columns columns;
  private final RelOptCluster cluster;
  private final RelTraitSet traits;

  // Where the enclosing queries' fields are now.
  private final Map<OuterField, RexNode> outerFields;

  Exporter(
      Optimized query,
      Columns columns,
      RelOptCluster cluster,
      Map<OuterField, RexNode> outerFields) {
    this.query = query;
    this.columns = columns;
    this.cluster = cluster;
    this.traits = cluster.traitSetOf(Convention.NONE);

    this.outerFields = outerFields;
  }

  RelNode export(Node.Select select) {
    return project(select.node(), select.outputs(), true).rel();
  }

  private Exported trimmed(Node node, ImmutableBitSet needed) {
    return project(node, columns.atLeastOne(node.columns(), needed).asList(), false);
  }

  private Exported project(Node node, List<Integer> wanted, boolean inOrder) {
    Node below = withoutEmptyComputes(node);
    Map<Integer, RexNode> added = Map.of();
    if (below instanceof Node.Compute compute) {
      added = compute.added();
      below = withoutEmptyComputes(compute.input());
    }
    List<RexNode> expressions = new ArrayList<>();
    for (int column : wanted) {
      expressions.add(added.getOrDefault(column, columns.ref(column)));
    }
    ImmutableBitSet used = Expressions.columns(expressions);
    boolean computesOverScan = !added.isEmpty() && below instanceof Node.Source;
    Exported input =
        below instanceof Node.Compute || computesOverScan
            ? trimmed(below, used)
            : untrimmed(below, used);
    boolean same =
        inOrder
            ? wanted.equals(input.columns())
            : Set.copyOf(wanted).equals(Set.copyOf(input.columns()));
    if (same && !(input.rel() instanceof TableScan)) {
      return input;
    }
    Binder binder = new Binder(input.rel().getRowType(), input.columns());
    List<RexNode> bound = binder.apply(expressions);
    List<String> names = new ArrayList<>();
    for (RexNode expression : bound) {
      names.add(
          expression instanceof RexInputRef ref
              ? binder.row.getFieldNames().get(ref.getIndex())
              : null);
    }
    RelDataType row =
        RexUtil.createStructType(Algebra.TYPES, bound, names, SqlValidatorUtil.F_SUGGESTER);
    return record(
        new LogicalProject(cluster, traits, List.of(), input.rel(), bound, row, binder.variables),
        node,
        wanted);
  }

  /** Anything but a Compute, with the columns that it gives by nature. */
  private Exported untrimmed(Node node, ImmutableBitSet needed) {
    ImmutableBitSet used = needed.union(node.uses());
    if (node instanceof Node.Source source) {
      query.noteRead(source.rel(), needed.shift(-source.first()));
      int end = source.first() + source.rel().getRowType().getFieldCount();
      return record(source.rel(), node, ImmutableBitSet.range(source.first(), end).asList());
    }
    if (node instanceof Node.Filter filter) {
      Exported input = trimmed(filter.input(), used);
      Binder binder = new Binder(input.rel().getRowType(), input.columns());
      RexNode condition = Nodes.and(binder.apply(filter.conditions()));
      var variables = ImmutableSet.copyOf(binder.variables);
      return record(
          new LogicalFilter(cluster, traits, input.rel(), condition, variables),
          node,
          input.columns());
    }
    if (node instanceof Node.Join join) {
      return join(join, used);
    }
    if (node instanceof Node.Aggregate aggregate) {
      return aggregate(aggregate);
    }
    if (node instanceof Node.Sort sort) {
      Exported input = trimmed(sort.input(), used);
      var keys = RelCollations.of(Expressions.renumber(sort.keys(), input.columns()::indexOf));
      return record(
          LogicalSort.create(input.rel(), keys, sort.offset(), sort.fetch()),
          node,
          input.columns());
    }
    Node.SetOp set = (Node.SetOp) node;
    List<RelNode> inputs = set.inputs().stream().map(this::export).toList();
    RelNode rel =
        switch (set.kind()) {
          case UNION -> LogicalUnion.create(inputs, set.all());
          case INTERSECT -> LogicalIntersect.create(inputs, set.all());
          default -> LogicalMinus.create(inputs, set.all());
        };
    return record(rel, node, set.outputs());
  }

  private Exported join(Node.Join join, ImmutableBitSet used) {
    Exported left = trimmed(join.left(), used);
    Exported right = trimmed(join.right(), used);
    List<Integer> both = new ArrayList<>(left.columns());
    both.addAll(right.columns());
    RelDataType row =
        SqlValidatorUtil.createJoinType(
            Algebra.TYPES, left.rel().getRowType(), right.rel().getRowType(), null, List.of());
    Binder binder = new Binder(row, both);
    RexNode condition = Nodes.and(binder.apply(join.conditions()));
    return record(
        LogicalJoin.create(
            left.rel(), right.rel(), List.of(), condition, binder.variables, join.type()),
        join,
        join.type().projectsRight() ? both : left.columns());
  }

  private Exported aggregate(Node.Aggregate aggregate) {
    List<Integer> row = new ArrayList<>(aggregate.keys().asList());
    ImmutableBitSet used = columns.atLeastOne(aggregate.input().columns(), aggregate.uses());
    row.addAll(used.except(aggregate.keys()).asList());
    Exported input = project(aggregate.input(), row, !aggregate.keys().isEmpty());
    ImmutableBitSet keys = ImmutableBitSet.range(aggregate.keys().cardinality());
    List<Integer> outputs = new ArrayList<>(aggregate.keys().asList());
    outputs.addAll(aggregate.calls().keySet());
    List<AggregateCall> calls =
        aggregate.calls().values().stream()
            .map(call -> Expressions.renumber(call, input.columns()::indexOf))
            .toList();
    return record(
        LogicalAggregate.create(input.rel(), List.of(), keys, null, calls), aggregate, outputs);
  }

  private static Node withoutEmptyComputes(Node node) {
    return node instanceof Node.Compute compute && compute.added().isEmpty()
        ? withoutEmptyComputes(compute.input())
        : node;
  }

  private Exported record(RelNode rel, Node node, List<Integer> outputs) {
    Exported exported = new Exported(rel, node, outputs);
    query.remember(exported);
    return exported;
  }

  /** Points expressions at positions in a row, and optimizes their sub-queries. */
  private final class Binder extends RexShuttle {
    private final RelDataType row;
    private final List<Integer> rowColumns;
    // Those that now stand for the row.
    private final Set<CorrelationId> variables = new TreeSet<>();

    Binder(RelDataType row, List<Integer> rowColumns) {
      this.row = row;
      this.rowColumns = rowColumns;
    }

    @Override
    public RexNode visitInputRef(RexInputRef reference) {
      return RexInputRef.of(rowColumns.indexOf(reference.getIndex()), row);
    }

    @Override
    public RexNode visitFieldAccess(RexFieldAccess access) {
      return access.getReferenceExpr() instanceof RexCorrelVariable variable
          ? outerFields.getOrDefault(
              new OuterField(variable.id, access.getField().getIndex()), access)
          : super.visitFieldAccess(access);
    }

    @Override
    public RexNode visitCall(RexCall call) {
      if (!(call.op instanceof SubQuery sub)) {
        return super.visitCall(call);
      }
      List<RexNode> operands = visitList(call.operands);
      int own = sub.original.operands.size();
      Map<OuterField, RexNode> visible = new HashMap<>(outerFields);
      for (int i = 0; i < sub.outerFields.size(); i++) {
        OuterField field = sub.outerFields.get(i);
        int position = ((RexInputRef) operands.get(own + i)).getIndex();
        visible.put(
            field,
            Algebra.REX.makeFieldAccess(Algebra.REX.makeCorrel(row, field.variable()), position));
        variables.add(field.variable());
      }
      return sub.original
          .clone(call.type, operands.subList(0, own))
          .clone(query.optimize(sub.original.rel, visible));
    }
  }
}
