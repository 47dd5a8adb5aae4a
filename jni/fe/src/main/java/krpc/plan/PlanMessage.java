package krpc.plan;

import java.util.List;
import krpc.analysis.Types;
import krpc.catalog.proto.BuildInputPB;
import krpc.catalog.proto.ColumnPB;
import krpc.catalog.proto.ExchangeInputPB;
import krpc.catalog.proto.FragmentPB;
import krpc.catalog.proto.InputPB;
import krpc.catalog.proto.QueryPlanPB;
import krpc.catalog.proto.ScanInputPB;
import krpc.catalog.proto.WritePB;

/** Writes fragments and filters as krpcd takes them. */
final class PlanMessage {
  private final List<Fragment> fragments;
  private final List<RuntimeFilter> filters;

  PlanMessage(List<Fragment> fragments, List<RuntimeFilter> filters) {
    this.fragments = fragments;
    this.filters = filters;
  }

  /** `write` may be null. */
  QueryPlanPB build(List<ColumnPB> columns, WritePB write) {
    QueryPlanPB.Builder plan = QueryPlanPB.newBuilder().addAllColumns(columns);
    fragments.forEach(fragment -> fill(fragment, plan.addFragmentsBuilder()));
    if (write == null) {
      plan.getFragmentsBuilder(0).getPlanRootBuilder();
    } else {
      plan.setWrite(write).getFragmentsBuilder(0).getTableBuilder();
    }
    for (RuntimeFilter filter : filters) {
      plan.addFiltersBuilder()
          .setKind(filter.kind())
          .setBuilder(builderOf(filter.build()))
          .setColumn(filter.column())
          .setDistinctKeys((long) Math.ceil(filter.values()));
    }
    return plan.build();
  }

  private void fill(Fragment fragment, FragmentPB.Builder message) {
    message
        .setPlacement(fragment.placement())
        .setSql(SqlPrinter.print(fragment))
        .setSummary(Explain.summary(fragment));
    fragment.root().types.forEach(type -> message.addOutputTypes(Types.toColumnType(type)));
    fragment.inputs().forEach(input -> message.addInputs(input(input)));
    Operator receiver = fragment.receiver() == null ? null : fragment.receiver().operator;
    if (receiver instanceof Operator.Exchange exchange) {
      message
          .getDataStreamBuilder()
          .setConsumer(fragment.consumer())
          .setPartitioning(exchange.partitioning())
          .addAllHashColumns(exchange.hashColumns());
    } else if (receiver instanceof Operator.Build build && build.hashed()) {
      message.getHashJoinBuilderBuilder().setConsumer(fragment.consumer());
    } else if (receiver != null) {
      message.getNestedLoopJoinBuilderBuilder().setConsumer(fragment.consumer());
    }
  }

  private InputPB.Builder input(Step step) {
    InputPB.Builder input = InputPB.newBuilder();
    if (step.operator instanceof Operator.Scan scan) {
      return input.setScan(scan(step, scan));
    } else if (step.operator instanceof Operator.Exchange exchange) {
      return input.setExchange(ExchangeInputPB.newBuilder().addAllMergeKeys(exchange.mergeKeys()));
    }
    return input.setBuild(BuildInputPB.newBuilder().setFragment(builderOf(step)));
  }

  private ScanInputPB.Builder scan(Step step, Operator.Scan scan) {
    ScanInputPB.Builder message =
        ScanInputPB.newBuilder()
            .setTable(scan.table().table())
            .addAllColumns(scan.columns())
            .addAllRanges(scan.ranges());
    for (int id = 0; id < filters.size(); id++) {
      for (RuntimeFilter.Target target : filters.get(id).targets()) {
        if (target.scan() == step) {
          message.addFiltersBuilder().setFilter(id).setColumn(target.column());
        }
      }
    }
    return message;
  }

  private int builderOf(Step build) {
    return fragments.stream().filter(f -> f.receiver() == build).findFirst().orElseThrow().id();
  }
}
