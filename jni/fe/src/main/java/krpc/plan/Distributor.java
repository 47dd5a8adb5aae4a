package krpc.plan;

import java.math.BigInteger;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import krpc.analysis.Algebra;
import krpc.analysis.CatalogTable;
import krpc.analysis.SharedQuery;
import krpc.catalog.proto.FragmentPB.Placement;
import krpc.catalog.proto.ScanRangePB;
import org.apache.calcite.plan.RelOptUtil;
import org.apache.calcite.rel.RelNode;
import org.apache.calcite.rel.core.Aggregate;
import org.apache.calcite.rel.core.Filter;
import org.apache.calcite.rel.core.Join;
import org.apache.calcite.rel.core.Project;
import org.apache.calcite.rel.core.SetOp;
import org.apache.calcite.rel.core.Sort;
import org.apache.calcite.rel.core.TableScan;
import org.apache.calcite.rex.RexNode;
import org.apache.calcite.rex.RexOver;
import org.apache.calcite.rex.RexPermuteInputsShuttle;
import org.apache.calcite.rex.RexUtil;
import org.apache.calcite.rex.RexVisitorImpl;
import org.apache.calcite.util.ImmutableBitSet;
import org.apache.calcite.util.mapping.Mappings;

/**
 * Turns a relational tree into steps, with an exchange wherever rows are not where they must be.
 */
final class Distributor {
  private static final BigInteger MAX_LIMIT = BigInteger.ONE.shiftLeft(62);

  private final Context context;
  private final SubQueries subQueries;
  private final Map<SharedQuery, Step> sharedSteps = new HashMap<>();

  Distributor(Context context) {
    this.context = context;
    this.subQueries = new SubQueries(context, this::distribute);
  }

  Step distribute(RelNode node) {
    if (node instanceof Project project) {
      return project(project);
    }
    if (node instanceof Filter filter) {
      return filter(filter);
    }
    List<Step> inputs = node.getInputs().stream().map(this::distribute).toList();
    Operator operator = Operators.of(node);
    if (node instanceof Join join) {
      return SubQueries.occurIn(join)
          ? joinWithSubQueries(join, inputs.get(0), inputs.get(1))
          : new Joins(context, join, inputs.get(0), inputs.get(1)).plan();
    }
    if (node instanceof Aggregate) {
      return Aggregates.plan(context, inputs.get(0), (Operator.Aggregate) operator, node);
    }
    if (node instanceof Sort) {
      return sort(inputs.get(0), (Operator.Sort) operator, context.size(node).rows());
    }
    if (node instanceof SetOp operation) {
      return SetOperations.plan(context, operation, inputs);
    }
    return new Step(operator, inputs, Context.types(node), Distribution.SINGLE, context.size(node));
  }

  /** The optimizer puts a Project of plain columns over each scan, which reads only those. */
  private Step project(Project project) {
    List<RexNode> expressions = project.getProjects();
    Step input;
    if (project.getInput() instanceof TableScan scan) {
      SharedQuery shared = SharedQuery.of(scan);
      List<Integer> read =
          shared == null
              ? RelOptUtil.InputFinder.bits(expressions, null).asList()
              : context.query().kept(shared).columns();
      input = shared == null ? scan(scan, read, project) : share(shared);
      int width = scan.getRowType().getFieldCount();
      expressions = RexPermuteInputsShuttle.of(Mappings.target(read, width)).apply(expressions);
    } else {
      input = forWindows(distribute(project.getInput()), expressions);
    }
    if (!SubQueries.occurIn(project)) {
      return expressions.equals(input.columns())
          ? input
          : Steps.project(input, expressions, context.size(project));
    }
    input = subQueries.place(project, input);
    return subQueries.step(project, List.of(input), input.distribution.projected(expressions));
  }

  /** `reader` is the node whose rows are about as wide as those of the columns. */
  private Step scan(TableScan scan, List<Integer> positions, RelNode reader) {
    CatalogTable table = scan.getTable().unwrapOrThrow(CatalogTable.class);
    List<ScanRangePB> ranges = context.query().ranges(table);
    List<Double> values =
        positions.stream()
            .map(column -> context.query().distinctValues(scan, ImmutableBitSet.of(column)))
            .toList();
    return new Step(
        new Operator.Scan(table, positions, values, ranges),
        List.of(),
        positions.stream().map(Context.types(scan)::get).toList(),
        ranges.size() > 1 ? Distribution.arbitrary(Placement.SCAN) : Distribution.SINGLE,
        new Step.Size(context.query().rows(scan), context.query().rowBytes(reader)));
  }

  private Step share(SharedQuery query) {
    if (!sharedSteps.containsKey(query)) {
      sharedSteps.put(query, Steps.share(distribute(context.query().kept(query).root())));
    }
    return sharedSteps.get(query);
  }

  /** Brings each partition of every window among the expressions to one instance. */
  private static Step forWindows(Step input, List<RexNode> expressions) {
    List<RexOver> windows = new ArrayList<>();
    new RexVisitorImpl<Void>(true) {
      @Override
      public Void visitOver(RexOver over) {
        windows.add(over);
        return super.visitOver(over);
      }
    }.visitEach(expressions);
    if (windows.isEmpty() || input.isSingle()) {
      return input;
    }
    List<RexNode> common = new ArrayList<>(windows.get(0).getWindow().partitionKeys);
    windows.forEach(window -> common.retainAll(window.getWindow().partitionKeys));
    common.removeIf(key -> !Operators.isHashable(key));
    if (common.isEmpty()) {
      return Steps.gather(input);
    }
    Steps.Keyed keyed = Steps.withColumns(input, common);
    return keyed.step().distribution.keepsTogether(ImmutableBitSet.of(keyed.columns()))
        ? input
        : Steps.hash(keyed.step(), keyed.columns());
  }

  private Step filter(Filter filter) {
    Step input = distribute(filter.getInput());
    if (SubQueries.occurIn(filter) && !input.isSingle() && subQueries.mustGather(filter)) {
      List<RexNode> early = new ArrayList<>(RelOptUtil.conjunctions(filter.getCondition()));
      early.removeIf(part -> !Operators.isRepeatable(part));
      if (!early.isEmpty()) {
        RexNode condition = RexUtil.composeConjunction(Algebra.REX, early);
        Operator first = new Operator.Filter(condition, Set.of());
        input = new Step(first, List.of(input), input.types, input.distribution, input.size);
      }
      input = Steps.gather(input);
    }
    return subQueries.step(filter, List.of(input), input.distribution);
  }

  private Step joinWithSubQueries(Join join, Step left, Step right) {
    boolean gathered =
        join.getJoinType().generatesNullsOnLeft() || !context.mayBroadcast(right.size.bytes());
    Step probe = gathered ? Steps.gather(left) : subQueries.place(join, left);
    Step build = Steps.buildAll(right, probe.distribution, false);
    return subQueries.step(join, List.of(probe, build), probe.distribution);
  }

  private Step sort(Step input, Operator.Sort sort, double rows) {
    if (input.isSingle() || sort.keys().isEmpty() && !sort.dropsRows()) {
      return Steps.sort(input, sort, rows);
    }
    BigInteger end = sort.limit() == null ? null : sort.offset().add(sort.limit()).min(MAX_LIMIT);
    Step local =
        Steps.sort(
            input,
            new Operator.Sort(sort.keys(), BigInteger.ZERO, end),
            end == null ? input.size.rows() : end.doubleValue() * context.instances());
    return Steps.sort(
        Steps.merge(local, sort.keys()),
        new Operator.Sort(List.of(), sort.offset(), sort.limit()),
        rows);
  }
}
