package krpc.plan;

import static krpc.plan.Plans.BY_COST;
import static krpc.plan.Plans.NO_BROADCAST;
import static krpc.plan.Plans.message;
import static krpc.plan.Plans.shape;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.util.Collections;
import java.util.List;
import java.util.Set;
import krpc.catalog.CatalogException;
import krpc.catalog.proto.ColumnTypePB.Kind;
import krpc.catalog.proto.FragmentPB;
import krpc.catalog.proto.QueryPlanPB;
import krpc.catalog.proto.WritePB;
import org.junit.jupiter.api.Test;

class DistributionTest {
  private static final String GATHERED = "SINGLE(SCAN(big) BROADCAST)";
  private static final String HASHED = "PARTITIONED(SCAN(big) HASH)";
  private static final String PARTITIONED_JOIN =
      "PARTITIONED(SCAN(big) HASH, EACH_INSTANCE(SCAN(small) HASH))";

  @Test
  void plainScanIsOneFlatSelect() throws Exception {
    QueryPlanPB plan = message("SELECT l + 1, s FROM big WHERE b", BY_COST);
    assertEquals(1, plan.getFragmentsCount());
    assertEquals(
        "SELECT CAST((t0.c0 + CAST(1 AS BIGINT)) AS BIGINT) AS c0, CAST(t0.c1 AS VARCHAR) AS c1"
            + " FROM input_0 AS t0 WHERE t0.c2",
        plan.getFragments(0).getSql());
    assertEquals(List.of(1, 3, 4), plan.getFragments(0).getInputs(0).getScan().getColumnsList());
  }

  @Test
  void conditionThatCanFailStaysOutsideTheJoinThatGuardsIt() throws Exception {
    String sql =
        "SELECT * FROM (SELECT x.s FROM big x JOIN small y ON x.k = y.k) t WHERE CAST(s AS INT) ="
            + " 1";
    String printed = message(sql, BY_COST).getFragments(0).getSql();
    assertTrue(printed.matches(".* FROM \\(SELECT .* JOIN .*\\) AS t\\d WHERE .*"), printed);
  }

  @Test
  void antiJoinIsPrintedInTheFormThatDuckDbHashes() throws Exception {
    String sql =
        "SELECT s FROM big x WHERE NOT EXISTS (SELECT 1 FROM small y WHERE x.k = y.k AND %s)";
    String compared = message(sql.formatted("x.l < y.l"), BY_COST).getFragments(0).getSql();
    assertTrue(compared.contains(" ANTI JOIN input_1 "), compared);
    String mixed = message(sql.formatted("x.l + y.l > 3"), BY_COST).getFragments(0).getSql();
    assertTrue(mixed.contains(" WHERE NOT EXISTS (SELECT 1 FROM input_1 "), mixed);
  }

  @Test
  void whatOneInstanceHasNeedsNoExchange() throws Exception {
    assertEquals("SINGLE()", shape("VALUES (1), (2)", BY_COST));
    assertEquals(
        "SINGLE(one_file)",
        shape("SELECT s, count(*) FROM one_file GROUP BY s ORDER BY 2", BY_COST));
  }

  @Test
  void smallBuildSideIsBroadcastUpToTheLimit() throws Exception {
    String sql = "SELECT x.s FROM big x JOIN small y ON x.k = y.k";
    assertEquals("SCAN(big, EACH_HOST(SCAN(small) BROADCAST))", shape(sql, BY_COST));
    assertEquals(PARTITIONED_JOIN, shape(sql, NO_BROADCAST));
  }

  @Test
  void joinThatKeepsBuildRowsIsNeverBroadcastToSeveralInstances() throws Exception {
    for (String type : List.of("RIGHT", "FULL")) {
      String join = "SELECT x.s FROM big x " + type + " JOIN small y ON ";
      assertEquals(PARTITIONED_JOIN, shape(join + "x.k = y.k", BY_COST));
      assertEquals(PARTITIONED_JOIN, shape(join + "x.k IS NOT DISTINCT FROM y.k", BY_COST));
    }
    assertEquals(
        "SINGLE(SCAN(big) BROADCAST, EACH_HOST(SCAN(small) BROADCAST) loop)",
        shape("SELECT x.s FROM big x FULL JOIN small y ON x.k < y.k", BY_COST));
  }

  @Test
  void bothSidesHashTheSameTypesInTheSameOrder() throws Exception {
    String sql = "SELECT x.b FROM big x JOIN small y ON x.k = y.l AND y.s = x.s";
    List<List<Kind>> keys =
        message(sql, NO_BROADCAST).getFragmentsList().stream()
            .filter(FragmentPB::hasDataStream)
            .map(
                sender ->
                    sender.getDataStream().getHashColumnsList().stream()
                        .map(column -> sender.getOutputTypes(column).getKind())
                        .toList())
            .toList();
    assertEquals(List.of(keys.get(0), keys.get(0)), keys);
    assertEquals(Set.of(Kind.BIGINT, Kind.STRING), Set.copyOf(keys.get(0)));
  }

  @Test
  void groupsStayWhereJoinPutThemUnlessTheirKeyWasFilledWithNulls() throws Exception {
    String sql = "SELECT %s, count(*) FROM big x %s JOIN small y ON x.k = y.k GROUP BY 1";

    assertEquals(PARTITIONED_JOIN, shape(sql.formatted("y.k", "INNER"), NO_BROADCAST));
    assertEquals(PARTITIONED_JOIN, shape(sql.formatted("x.k", "LEFT"), NO_BROADCAST));
    assertEquals(PARTITIONED_JOIN, shape(sql.formatted("y.k", "RIGHT"), NO_BROADCAST));
    String moved = "PARTITIONED(" + PARTITIONED_JOIN + " HASH)";
    assertEquals(moved, shape(sql.formatted("y.k", "LEFT"), NO_BROADCAST));
    assertEquals(moved, shape(sql.formatted("x.k", "RIGHT"), NO_BROADCAST));
    assertEquals(moved, shape(sql.formatted("x.k", "FULL"), NO_BROADCAST));
  }

  @Test
  void buildSideThatIsHashedAlreadyRunsInItsBuilder() throws Exception {
    String sql =
        "SELECT x.s, y.n FROM big x JOIN (SELECT k, count(*) n FROM small GROUP BY k) y ON x.k ="
            + " y.k";
    assertEquals(PARTITIONED_JOIN, shape(sql, NO_BROADCAST));
  }

  @Test
  void firstPhaseIsPlannedOnlyIfItReduces() throws Exception {
    assertEquals(
        List.of("exchange, final aggregate", "scan db.big, partial aggregate"),
        summaries("SELECT b, avg(d), count(*) FROM big GROUP BY b"));
    assertEquals(
        List.of("exchange, aggregate", "scan db.unique_keys"),
        summaries("SELECT k, sum(d) FROM unique_keys GROUP BY k"));
    assertEquals(
        List.of("exchange, aggregate", "scan db.big"), summaries("SELECT median(d) FROM big"));
  }

  @Test
  void distinctValuesAreCountedWhereTheyHashTo() throws Exception {
    assertEquals(
        "SINGLE(" + HASHED + " BROADCAST)",
        shape("SELECT count(DISTINCT k), sum(d) FROM big", BY_COST));
    assertEquals(GATHERED, shape("SELECT count(DISTINCT k), count(DISTINCT s) FROM big", BY_COST));
  }

  @Test
  void onlyTheLastPhaseOfTopRowsSkipsTheOffset() throws Exception {
    String sql = "SELECT s FROM big ORDER BY k DESC LIMIT 10 OFFSET 5";
    assertEquals("SINGLE(SCAN(big) BROADCAST merged)", shape(sql, BY_COST));
    QueryPlanPB plan = message(sql, BY_COST);
    assertTrue(plan.getFragments(0).getSql().endsWith("input_0 AS t0 LIMIT 10 OFFSET 5"));
    assertTrue(plan.getFragments(1).getSql().endsWith("DESC NULLS LAST LIMIT 15"));
  }

  @Test
  void windowsAreHashedOnTheKeysThatAllHave() throws Exception {
    String sql = "SELECT sum(d) OVER (PARTITION BY k, s), count(*) OVER (PARTITION BY %s) FROM big";
    assertEquals(HASHED, shape(sql.formatted("s"), BY_COST));
    assertEquals(GATHERED, shape(sql.formatted("l"), BY_COST));
  }

  @Test
  void setOperationsHaveAtMostOneExchangeInEachFragment() throws Exception {
    String sql = "SELECT k FROM big %s SELECT %s FROM small";
    assertEquals("SCAN(big, small)", shape(sql.formatted("UNION ALL", "k"), BY_COST));
    assertEquals(
        "SCAN(big, SINGLE(SCAN(small) BROADCAST) ROUND_ROBIN)",
        shape(sql.formatted("UNION ALL", "max(k)"), BY_COST));
    assertEquals(
        "PARTITIONED(" + HASHED + " ROUND_ROBIN + SINGLE() ROUND_ROBIN)",
        shape("SELECT DISTINCT k FROM big UNION ALL SELECT 1 UNION ALL SELECT 2", BY_COST));
    assertEquals(PARTITIONED_JOIN, shape(sql.formatted("EXCEPT ALL", "k"), BY_COST));
  }

  @Test
  void subQueryThatStaysOneIsGatheredIfItReadsTooMuchToBroadcast() throws Exception {
    String sql = "SELECT (SELECT y.s FROM small y WHERE y.k < x.k ORDER BY y.l LIMIT 1) FROM big x";
    String kept = "EACH_HOST(SCAN(small) BROADCAST) loop)";
    assertEquals("SCAN(big, " + kept, shape(sql, BY_COST));
    assertEquals("SINGLE(SCAN(big) BROADCAST, " + kept, shape(sql, NO_BROADCAST));
    String explained = String.join("\n", Plans.plan(sql, NO_BROADCAST, null).explain());
    assertTrue(explained.contains("sub-query 1 runs gathered in one instance"), explained);
  }

  @Test
  void withQueryIsKeptOnlyIfThatSavesWork() throws Exception {
    String twice = "WITH w AS (%s) SELECT k FROM w UNION ALL SELECT k FROM w WHERE b";
    assertEquals("SCAN(big, big)", shape(twice.formatted("SELECT * FROM big"), BY_COST));
    String limited = "SELECT * FROM big LIMIT 5";
    assertEquals(GATHERED, shape("WITH w AS (" + limited + ") SELECT k FROM w", BY_COST));
    assertEquals(
        "SINGLE(EACH_INSTANCE(SCAN(big) BROADCAST) loop)",
        shape(twice.formatted(limited), BY_COST));
    QueryPlanPB plan = message(twice.formatted(limited), BY_COST);
    assertEquals(List.of(0, 4), plan.getFragments(2).getInputs(0).getScan().getColumnsList());
  }

  @Test
  void withQueriesThatUseEachOtherAddFragmentsAndDoNotMultiplyThem() throws Exception {
    StringBuilder sql = new StringBuilder("WITH w0 AS (SELECT k FROM big)");
    for (int i = 0; i < 30; i++) {
      sql.append(", w%s AS (SELECT k FROM w%s x JOIN w%s y USING (k))".formatted(i + 1, i, i));
    }
    assertTrue(message(sql + " SELECT * FROM w30", BY_COST).getFragmentsCount() <= 4 * 30);
  }

  @Test
  void noRuntimeFilterDropsRowsThatAnotherUseNeeds() throws Exception {
    String sql =
        "WITH w AS (SELECT k, max(l) l FROM big GROUP BY k)"
            + " SELECT w.l FROM w JOIN one_file USING (k)";
    assertTrue(message(sql, BY_COST).getFiltersCount() > 0);
    assertEquals(0, message(sql + " UNION ALL SELECT l FROM w", BY_COST).getFiltersCount());
  }

  @Test
  void tableSinkRunsInEveryInstance() throws Exception {
    WritePB write = WritePB.newBuilder().setFolder("/new").build();
    QueryPlanPB plan = Plans.plan("SELECT k FROM big", BY_COST, write).message();
    assertEquals(write, plan.getWrite());
    assertEquals(FragmentPB.Placement.SCAN, plan.getFragments(0).getPlacement());
    assertTrue(plan.getFragments(0).hasTable());
  }

  @Test
  void tooManyFragmentsAreRefused() {
    String sql =
        String.join(
            " UNION ALL ", Collections.nCopies(Fragment.MAX_PER_QUERY, "SELECT max(k) FROM small"));
    CatalogException refusal = assertThrows(CatalogException.class, () -> message(sql, BY_COST));
    assertTrue(refusal.getMessage().contains("at most 256 are allowed"), refusal.getMessage());
  }

  @Test
  void explainUsesTheTablesNamesAndKeepsEachLineOne() throws Exception {
    String sql = "SELECT b, sum(d) AS total FROM one_file WHERE s = 'two\nlines' GROUP BY b";
    assertEquals(
        List.of(
            "fragment 0: one instance",
            "  plan root sink: b, total",
            "  aggregate sum(d) by b",
            "    where (s = 'two?lines')",
            "      scan db.one_file in 1 range: d, s, b"),
        Plans.plan(sql, BY_COST, null).explain().stream()
            .map(line -> line.replaceFirst(" \\[rows=\\d+]$", ""))
            .toList());
  }

  private static List<String> summaries(String sql) throws CatalogException {
    return message(sql, BY_COST).getFragmentsList().stream().map(FragmentPB::getSummary).toList();
  }
}
