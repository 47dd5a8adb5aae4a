package krpc.plan;

import java.util.ArrayList;
import java.util.List;
import krpc.analysis.Algebra;
import krpc.catalog.proto.DataStreamSinkPB.Partitioning;
import krpc.catalog.proto.FragmentPB.Placement;
import org.apache.calcite.rel.core.SetOp;
import org.apache.calcite.rel.type.RelDataType;
import org.apache.calcite.rex.RexNode;
import org.apache.calcite.sql.SqlKind;
import org.apache.calcite.util.ImmutableBitSet;

/** Plans UNION, INTERSECT and EXCEPT. */
final class SetOperations {
  private SetOperations() {}

  static Step plan(Context context, SetOp node, List<Step> inputs) {
    List<RelDataType> types = Context.types(node);
    List<Step> operands = inputs.stream().map(input -> cast(input, types)).toList();
    if (node.kind != SqlKind.UNION) {
      return compare(context, node, operands);
    }
    double rows = operands.stream().mapToDouble(operand -> operand.size.rows()).sum();
    Step all = unionAll(operands, types, context.size(node).withRows(rows));
    if (node.all) {
      return all;
    }
    return Aggregates.plan(context, all, Aggregates.distinct(types.size()), node);
  }

  private static Step cast(Step input, List<RelDataType> types) {
    List<RexNode> columns = new ArrayList<>();
    for (int i = 0; i < types.size(); i++) {
      columns.add(Algebra.cast(input.column(i), types.get(i)));
    }
    return columns.equals(input.columns()) ? input : Steps.project(input, columns, input.size);
  }

  private static Step unionAll(List<Step> operands, List<RelDataType> types, Step.Size size) {
    Placement first = operands.get(0).distribution.placement();
    boolean alike = operands.stream().allMatch(o -> o.distribution.placement() == first);
    long exchanges =
        operands.stream().filter(o -> o.fragmentHas(Operator.Exchange.class::isInstance)).count();
    if (alike && exchanges <= 1) {
      Operator union = new Operator.SetOperation(SqlKind.UNION, true);
      return new Step(union, operands, types, Distribution.arbitrary(first), size);
    }
    boolean single = alike && first == Placement.SINGLE;
    Partitioning partitioning = single ? Partitioning.BROADCAST : Partitioning.ROUND_ROBIN;
    List<Step> senders = new ArrayList<>();
    for (Step operand : operands) {
      boolean passing =
          operand.operator instanceof Operator.Exchange below && below.mergeKeys().isEmpty();
      senders.addAll(passing ? operand.inputs : List.of(operand));
    }
    return new Step(
        new Operator.Exchange(partitioning, List.of(), List.of()),
        senders,
        types,
        Distribution.arbitrary(single ? Placement.SINGLE : Placement.PARTITIONED),
        size);
  }

  /** The first operand streams past the others, which are kept. */
  private static Step compare(Context context, SetOp node, List<Step> operands) {
    Step first = operands.get(0);
    List<Integer> columns = ImmutableBitSet.range(first.width()).asList();
    if (!first.distribution.keys().isEmpty()) {
      columns = first.distribution.keys().stream().map(key -> key.nth(0)).toList();
    }
    boolean single = columns.isEmpty() || operands.stream().allMatch(Step::isSingle);
    List<Step> placed = new ArrayList<>();
    placed.add(single ? Steps.gather(first) : Steps.hash(first, columns));
    for (Step other : operands.subList(1, operands.size())) {
      placed.add(
          single
              ? Steps.buildAll(other, Distribution.SINGLE, true)
              : Steps.buildShare(other, columns));
    }
    return new Step(
        Operators.of(node),
        placed,
        Context.types(node),
        placed.get(0).distribution,
        context.size(node));
  }
}
