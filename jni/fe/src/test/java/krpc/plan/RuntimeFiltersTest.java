package krpc.plan;

import static krpc.plan.Plans.NO_BROADCAST;
import static krpc.plan.Plans.message;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import krpc.catalog.CatalogException;
import krpc.catalog.proto.FragmentPB;
import krpc.catalog.proto.InputPB;
import krpc.catalog.proto.PlanOptionsPB;
import krpc.catalog.proto.QueryPlanPB;
import krpc.catalog.proto.RuntimeFilterPB.Kind;
import krpc.catalog.proto.ScanFilterPB;
import krpc.catalog.proto.ScanInputPB;
import org.junit.jupiter.api.Test;

class RuntimeFiltersTest {
  private static final String JOIN = "SELECT x.* FROM %s x %s JOIN small y ON %s";
  private static final String BY_GROUPS =
      "SELECT x.s, z.n FROM (SELECT b.k, b.s FROM big b JOIN small y ON b.k = y.k) x"
          + " LEFT JOIN (SELECT k, count(*) n FROM medium GROUP BY k) z ON x.k = z.k";

  @Test
  void onlyJoinsThatDropProbeRowsFilterThem() throws Exception {
    assertEquals(List.of("big.k"), bloom(JOIN.formatted("big", "INNER", "x.k = y.k")));
    assertEquals(List.of("big.k"), bloom(JOIN.formatted("big", "RIGHT", "x.k = y.k")));
    assertEquals(List.of("big.k"), bloom("SELECT s FROM big WHERE k IN (SELECT k FROM small)"));
    for (String sql :
        List.of(
            JOIN.formatted("big", "LEFT", "x.k = y.k"),
            JOIN.formatted("big", "FULL", "x.k = y.k"),
            JOIN.formatted("big", "INNER", "x.k IS NOT DISTINCT FROM y.k"),
            "SELECT s FROM big x WHERE NOT EXISTS (SELECT 1 FROM small y WHERE x.k = y.k)")) {
      assertEquals(0, message(sql, NO_BROADCAST).getFiltersCount(), sql);
    }
  }

  @Test
  void filtersPassWideningCastsGroupKeysAndUnions() throws Exception {
    assertEquals(List.of("big.k"), bloom(JOIN.formatted("big", "INNER", "x.k = y.l")));
    assertEquals(List.of("big.k"), through("SELECT k, sum(d) FROM big GROUP BY k"));
    assertEquals(
        List.of("big.k", "medium.k"), through("SELECT k FROM big UNION ALL SELECT k FROM medium"));
  }

  @Test
  void filtersStopAtWhatWouldChangeTheAnswer() throws Exception {
    for (String probe :
        List.of(
            "SELECT k FROM big ORDER BY s LIMIT 1000000",
            "SELECT k, count(*) OVER (PARTITION BY s) FROM big",
            "SELECT CAST(d AS INT) AS k FROM big",
            "SELECT s, max(k) AS k FROM big GROUP BY s")) {
      assertEquals(List.of(), through(probe), probe);
    }
  }

  @Test
  void anEarlierJoinNarrowsTheNextBuildSide() throws Exception {
    assertEquals(List.of("big.k", "medium.k"), bloom(BY_GROUPS));
  }

  @Test
  void rangesAreOnlyForNumbersAndDates() throws Exception {
    String sql = JOIN.formatted("big", "INNER", "x.d = y.d AND x.s = y.s");
    assertEquals(List.of("big.d"), targets(message(sql, NO_BROADCAST), Kind.MIN_MAX));
  }

  @Test
  void noneIsPlannedWithinOneFragmentOrWhenTurnedOff() throws Exception {
    String sql = JOIN.formatted("big", "INNER", "x.k = y.k");
    PlanOptionsPB off = NO_BROADCAST.toBuilder().setDisableRuntimeFilters(true).build();
    assertEquals(0, message(sql, Plans.BY_COST).getFiltersCount());
    assertEquals(0, message(sql, off).getFiltersCount());
  }

  @Test
  void bloomFiltersAreFewAndNoWaitIsCircular() throws Exception {
    StringBuilder sql = new StringBuilder("SELECT x.s FROM big x");
    for (int i = 0; i < 14; i++) {
      String table = i % 2 == 0 ? "small" : "medium";
      sql.append(" JOIN %s t%s ON x.k = t%s.k AND t%s.l = %s".formatted(table, i, i, i, i));
    }
    QueryPlanPB plan = message(sql.toString(), NO_BROADCAST);
    long blooms = plan.getFiltersList().stream().filter(f -> f.getKind() == Kind.BLOOM).count();
    assertTrue(blooms > 0 && blooms <= RuntimeFilters.MAX_BLOOM_FILTERS, blooms + " filters");
    for (int id = 0; id < plan.getFragmentsCount(); id++) {
      Set<Integer> awaited = new HashSet<>();
      addAwaited(plan, id, awaited);
      assertFalse(awaited.contains(id), "fragment " + id + " waits for itself");
    }
  }

  private static void addAwaited(QueryPlanPB plan, int id, Set<Integer> awaited) {
    List<Integer> next = new ArrayList<>();
    for (InputPB input : plan.getFragments(id).getInputsList()) {
      if (input.hasBuild()) {
        next.add(input.getBuild().getFragment());
      }
      input
          .getScan()
          .getFiltersList()
          .forEach(f -> next.add(plan.getFilters(f.getFilter()).getBuilder()));
    }
    for (int sender = 0; sender < plan.getFragmentsCount(); sender++) {
      FragmentPB fragment = plan.getFragments(sender);
      if (fragment.hasDataStream() && fragment.getDataStream().getConsumer() == id) {
        next.add(sender);
      }
    }
    for (int other : next) {
      if (awaited.add(other)) {
        addAwaited(plan, other, awaited);
      }
    }
  }

  private static List<String> through(String probe) throws CatalogException {
    return bloom(JOIN.formatted("(" + probe + ")", "INNER", "x.k = y.k"));
  }

  private static List<String> bloom(String sql) throws CatalogException {
    return targets(message(sql, NO_BROADCAST), Kind.BLOOM);
  }

  private static List<String> targets(QueryPlanPB plan, Kind kind) {
    List<String> targets = new ArrayList<>();
    for (FragmentPB fragment : plan.getFragmentsList()) {
      for (InputPB input : fragment.getInputsList()) {
        ScanInputPB scan = input.getScan();
        for (ScanFilterPB filter : scan.getFiltersList()) {
          if (plan.getFilters(filter.getFilter()).getKind() == kind) {
            String column =
                scan.getTable().getColumns(scan.getColumns(filter.getColumn())).getName();
            targets.add(scan.getTable().getName().getTable() + "." + column);
          }
        }
      }
    }
    return targets.stream().sorted().toList();
  }
}
