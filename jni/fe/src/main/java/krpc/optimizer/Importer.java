package krpc.optimizer;

import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import krpc.analysis.Algebra;
import krpc.analysis.SharedQuery;
import krpc.optimizer.Node.Select;
import org.apache.calcite.plan.RelOptUtil;
import org.apache.calcite.rel.RelNode;
import org.apache.calcite.rel.core.Aggregate;
import org.apache.calcite.rel.core.AggregateCall;
import org.apache.calcite.rel.core.CorrelationId;
import org.apache.calcite.rel.core.Filter;
import org.apache.calcite.rel.core.Join;
import org.apache.calcite.rel.core.JoinRelType;
import org.apache.calcite.rel.core.Project;
import org.apache.calcite.rel.core.SetOp;
import org.apache.calcite.rel.core.Sort;
import org.apache.calcite.rel.core.TableScan;
import org.apache.calcite.rel.core.Values;
import org.apache.calcite.rex.RexInputRef;
import org.apache.calcite.rex.RexNode;
import org.apache.calcite.rex.RexShuttle;
import org.apache.calcite.rex.RexSubQuery;
import org.apache.calcite.util.ImmutableBitSet;

/** Turns Calcite's tree into {@link Node}s. A RIGHT join becomes a LEFT one. */
final class Importer {
  private final Columns columns;

  Importer(Columns columns) {
    this.columns = columns;
  }

  Select convert(RelNode rel) {
    SharedQuery shared = SharedQuery.of(rel);
    if (shared != null && shared.isUsedOnce()) {
      return convert(shared.query);
    }
    if (rel instanceof TableScan || rel instanceof Values) {
      List<Integer> outputs = newColumns(rel);
      int first = outputs.isEmpty() ? 0 : outputs.get(0);
      return new Select(new Node.Source(rel, first, ImmutableBitSet.of(outputs)), outputs);
    }
    if (rel instanceof Filter filter) {
      Select input = convert(filter.getInput());
      List<RexNode> conditions = conditions(filter.getCondition(), rel, input.outputs());
      return new Select(Node.filter(input.node(), conditions), input.outputs());
    }
    if (rel instanceof Project project) {
      return project(project);
    }
    if (rel instanceof Join join) {
      return join(join);
    }
    if (rel instanceof Aggregate aggregate && Aggregate.isSimple(aggregate)) {
      return aggregate(aggregate);
    }
    if (rel instanceof Sort sort) {
      Select input = convert(sort.getInput());
      var keys = Expressions.renumber(sort.collation.getFieldCollations(), input.outputs()::get);
      return new Select(
          new Node.Sort(input.node(), keys, sort.offset, sort.fetch), input.outputs());
    }
    if (rel instanceof SetOp set) {
      List<Select> inputs = set.getInputs().stream().map(this::convert).toList();
      List<Integer> outputs = newColumns(rel);
      return new Select(new Node.SetOp(set.kind, set.all, inputs, outputs), outputs);
    }
    throw new IllegalArgumentException("cannot optimize a " + rel.getRelTypeName());
  }

  private Select project(Project project) {
    Select input = convert(project.getInput());
    Map<Integer, RexNode> added = new LinkedHashMap<>();
    List<Integer> outputs = new ArrayList<>();
    for (RexNode original : project.getProjects()) {
      RexNode expression = expression(original, project, input.outputs());
      outputs.add(columns.asColumn(expression, added));
    }
    return new Select(new Node.Compute(input.node(), added), outputs);
  }

  private Select join(Join join) {
    Select left = convert(join.getLeft());
    Select right = convert(join.getRight());
    List<Integer> row = new ArrayList<>(left.outputs());
    row.addAll(right.outputs());
    List<RexNode> conditions = conditions(join.getCondition(), join, row);
    JoinRelType type = join.getJoinType();
    Node node =
        type == JoinRelType.RIGHT
            ? new Node.Join(JoinRelType.LEFT, right.node(), left.node(), conditions)
            : new Node.Join(type, left.node(), right.node(), conditions);
    return new Select(node, type.projectsRight() ? row : left.outputs());
  }

  private Select aggregate(Aggregate aggregate) {
    Select input = convert(aggregate.getInput());
    List<Integer> row = input.outputs();
    List<Integer> outputs = new ArrayList<>();
    aggregate.getGroupSet().forEach(key -> outputs.add(row.get(key)));
    ImmutableBitSet keys = ImmutableBitSet.of(outputs);
    Map<Integer, AggregateCall> calls = new LinkedHashMap<>();
    for (AggregateCall call : aggregate.getAggCallList()) {
      int column = columns.add(call.type);
      calls.put(column, Expressions.renumber(call, row::get));
      outputs.add(column);
    }
    return new Select(new Node.Aggregate(input.node(), keys, calls), outputs);
  }

  private List<Integer> newColumns(RelNode rel) {
    return rel.getRowType().getFieldList().stream().map(f -> columns.add(f.getType())).toList();
  }

  private List<RexNode> conditions(RexNode condition, RelNode owner, List<Integer> row) {
    return Conditions.split(expression(condition, owner, row));
  }

  private RexNode expression(RexNode expression, RelNode owner, List<Integer> row) {
    return expression.accept(
        new RexShuttle() {
          @Override
          public RexNode visitInputRef(RexInputRef reference) {
            return columns.ref(row.get(reference.getIndex()));
          }

          @Override
          public RexNode visitSubQuery(RexSubQuery query) {
            List<RexNode> operands = new ArrayList<>(visitList(query.operands));
            List<SubQuery.OuterField> fields = new ArrayList<>();
            for (CorrelationId variable : owner.getVariablesSet()) {
              for (int position : RelOptUtil.correlationColumns(variable, query.rel)) {
                fields.add(new SubQuery.OuterField(variable, position));
                operands.add(columns.ref(row.get(position)));
              }
            }
            return Algebra.REX.makeCall(query.type, new SubQuery(query, fields), operands);
          }
        });
  }
}
