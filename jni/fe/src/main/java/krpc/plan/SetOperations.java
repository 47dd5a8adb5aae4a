package krpc.plan;

import java.util.ArrayList;
import java.util.List;
import krpc.catalog.proto.DataStreamSinkPB.Partitioning;
import krpc.catalog.proto.FragmentPB.Placement;
import org.apache.calcite.rel.core.SetOp;
import org.apache.calcite.sql.SqlKind;
import org.apache.calcite.util.ImmutableBitSet;

/** Plans UNION, INTERSECT and EXCEPT. */
final class SetOperations {
  private SetOperations() {}

  /** The analyzer has given the operands the same types. */
  static Step plan(Context context, SetOp node, List<Step> operands) {
    if (node.kind != SqlKind.UNION) {
      return compare(context, node, operands);
    }
    Step all = unionAll(operands);
    if (node.all) {
      return all;
    }
    return Aggregates.plan(context, all, Aggregates.distinct(all.width()), node);
  }

  /** A fragment can hold any number of scans, but only one exchange. */
  private static Step unionAll(List<Step> operands) {
    boolean single = operands.stream().allMatch(Step::isSingle);
    if (single && operands.stream().filter(Step::readsExchange).count() <= 1) {
      return together(operands);
    }
    List<Step> scans = new ArrayList<>();
    List<Step> singles = new ArrayList<>();
    List<Step> others = new ArrayList<>();
    for (Step operand : operands) {
      (operand.readsExchange() ? others : operand.isSingle() ? singles : scans).add(operand);
    }
    if (!singles.isEmpty()) {
      others.add(together(singles));
    }
    if (scans.isEmpty()) {
      return sent(others, single ? Placement.SINGLE : Placement.PARTITIONED);
    }
    if (others.isEmpty()) {
      return together(scans);
    }
    if (size(scans).rows() >= size(others).rows()) {
      scans.add(sent(others, Placement.SCAN));
      return together(scans);
    }
    others.add(together(scans));
    return sent(others, Placement.PARTITIONED);
  }

  /** In one fragment. Scans can run in a partitioned one, as the readers of a shared query must. */
  private static Step together(List<Step> operands) {
    Step first = operands.get(0);
    if (operands.size() == 1) {
      return first;
    }
    boolean partitioned =
        operands.stream()
            .anyMatch(operand -> operand.distribution.placement() == Placement.PARTITIONED);
    return new Step(
        new Operator.SetOperation(SqlKind.UNION, true),
        operands,
        first.types,
        Distribution.arbitrary(
            partitioned ? Placement.PARTITIONED : first.distribution.placement()),
        size(operands));
  }

  private static Step sent(List<Step> operands, Placement to) {
    Partitioning how = to == Placement.SINGLE ? Partitioning.BROADCAST : Partitioning.ROUND_ROBIN;
    return new Step(
        new Operator.Exchange(how, List.of(), List.of()),
        operands.stream().flatMap(operand -> Steps.senders(operand).stream()).toList(),
        operands.get(0).types,
        Distribution.arbitrary(to),
        size(operands));
  }

  private static Step.Size size(List<Step> operands) {
    double rows = operands.stream().mapToDouble(operand -> operand.size.rows()).sum();
    return operands.get(0).size.withRows(rows);
  }

  /** The first operand streams past the others, which are kept. */
  private static Step compare(Context context, SetOp node, List<Step> operands) {
    Step first = operands.get(0);
    List<Integer> columns = ImmutableBitSet.range(first.width()).asList();
    if (!first.distribution.keys().isEmpty()) {
      columns = first.distribution.keys().stream().map(key -> key.nth(0)).toList();
    }
    boolean single = operands.stream().allMatch(Step::isSingle);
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
