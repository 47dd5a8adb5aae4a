package krpc.plan;

import static java.util.stream.Collectors.joining;

import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import krpc.analysis.Analyzer;
import krpc.catalog.CatalogException;
import krpc.catalog.ColumnTypes;
import krpc.catalog.proto.ColumnTypePB.Kind;
import krpc.catalog.proto.FragmentPB;
import krpc.catalog.proto.GetPartialCatalogObjectResponsePB;
import krpc.catalog.proto.InputPB;
import krpc.catalog.proto.PlanOptionsPB;
import krpc.catalog.proto.QueryPlanPB;
import krpc.catalog.proto.TableNamePB;
import krpc.catalog.proto.TablePB;
import krpc.catalog.proto.WritePB;

/** Plans queries on tables whose sizes are all that the optimizer knows of them. */
final class Plans {
  static final PlanOptionsPB BY_COST = PlanOptionsPB.newBuilder().setExpectedInstances(4).build();
  static final PlanOptionsPB NO_BROADCAST = BY_COST.toBuilder().setBroadcastLimitBytes(0).build();

  private static final Planner PLANNER = new Planner();
  private static final Map<String, Long> FILE_BYTES =
      Map.of(
          "big",
          1L << 30,
          "medium",
          1L << 24,
          "small",
          1L << 12,
          "one_file",
          1L << 10,
          "unique_keys",
          1L << 30);

  private Plans() {}

  static Plan plan(String sql, PlanOptionsPB options, WritePB write) throws CatalogException {
    return PLANNER.plan(Analyzer.analyze(sql, "db", Plans::table), options, write);
  }

  static QueryPlanPB message(String sql, PlanOptionsPB options) throws CatalogException {
    return plan(sql, options, null).message();
  }

  /** The tree of fragments, each as its placement, its inputs and how it sends its rows. */
  static String shape(String sql, PlanOptionsPB options) throws CatalogException {
    return shape(message(sql, options), 0);
  }

  private static String shape(QueryPlanPB plan, int id) {
    FragmentPB fragment = plan.getFragments(id);
    String inputs =
        fragment.getInputsList().stream().map(in -> shape(plan, id, in)).collect(joining(", "));
    String sink = fragment.hasNestedLoopJoinBuilder() ? " loop" : "";
    if (fragment.hasDataStream()) {
      sink = " " + fragment.getDataStream().getPartitioning();
    }
    return fragment.getPlacement() + "(" + inputs + ")" + sink;
  }

  private static String shape(QueryPlanPB plan, int id, InputPB input) {
    if (input.hasScan()) {
      return input.getScan().getTable().getName().getTable();
    }
    if (input.hasBuild()) {
      return shape(plan, input.getBuild().getFragment());
    }
    List<FragmentPB> all = plan.getFragmentsList();
    return IntStream.range(0, all.size())
            .filter(
                i -> all.get(i).hasDataStream() && all.get(i).getDataStream().getConsumer() == id)
            .mapToObj(i -> shape(plan, i))
            .collect(joining(" + "))
        + (input.getExchange().getMergeKeysCount() > 0 ? " merged" : "");
  }

  private static GetPartialCatalogObjectResponsePB table(TableNamePB name) {
    GetPartialCatalogObjectResponsePB.Builder found =
        GetPartialCatalogObjectResponsePB.newBuilder();
    TablePB.Builder table = found.getTableBuilder().setName(name);
    // A Parquet column that is not known to have a dictionary is taken to have no repeats.
    table.setFormat(
        name.getTable().equals("unique_keys") ? TablePB.Format.PARQUET : TablePB.Format.CSV);
    table.addColumnsBuilder().setName("k").setType(ColumnTypes.of(Kind.INT));
    table.addColumnsBuilder().setName("l").setType(ColumnTypes.of(Kind.BIGINT));
    table.addColumnsBuilder().setName("d").setType(ColumnTypes.decimal(9, 2));
    table.addColumnsBuilder().setName("s").setType(ColumnTypes.of(Kind.STRING));
    table.addColumnsBuilder().setName("b").setType(ColumnTypes.of(Kind.BOOLEAN));
    for (int i = 0; i < (name.getTable().equals("one_file") ? 1 : 4); i++) {
      found
          .addFilesBuilder()
          .setPath("file:/" + name.getTable() + "/" + i)
          .setSize(FILE_BYTES.get(name.getTable()));
    }
    return found.build();
  }
}
