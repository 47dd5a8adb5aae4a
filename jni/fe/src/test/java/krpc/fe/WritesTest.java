package krpc.fe;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNotEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.time.Duration;
import java.util.List;
import krpc.catalog.CatalogException;
import krpc.catalog.ColumnTypes;
import krpc.catalog.proto.ColumnPB;
import krpc.catalog.proto.ColumnTypePB.Kind;
import krpc.catalog.proto.ExecRequestPB;
import krpc.catalog.proto.GetPartialCatalogObjectRequestPB;
import krpc.catalog.proto.GetPartialCatalogObjectRequestPB.Part;
import krpc.catalog.proto.GetPartialCatalogObjectResponsePB;
import krpc.catalog.proto.QueryPlanPB;
import krpc.catalog.proto.StatementPB;
import krpc.catalog.proto.TablePB;
import krpc.catalog.proto.WritePB;
import krpc.sql.Statement;
import krpc.sql.StatementParser;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class WritesTest {
  private final Queries queries =
      new Queries(new MetadataCache(WritesTest::fetch, 1 << 20, Duration.ofSeconds(1)));

  @Test
  void insertIsStagedUnderItsTableAndNamesItsId() throws Exception {
    WritePB write = run("INSERT INTO plain VALUES (1)").getQuery().getWrite();
    assertEquals("/d/plain/_staging/" + write.getCommit().getWriteId(), write.getFolder());
    assertEquals("id of plain", write.getCommit().getTableId());
    assertNotEquals(write, run("INSERT INTO plain VALUES (1)").getQuery().getWrite());
  }

  @Test
  void newTableIsStagedUnderItsDatabaseWithTheQuerysColumns() throws Exception {
    QueryPlanPB plan = run("CREATE TABLE t AS SELECT 1 AS \"Big Name\", 'x' AS b").getQuery();
    WritePB write = plan.getWrite();
    assertEquals("/d/_staging/" + write.getCommit().getWriteId(), write.getFolder());
    assertEquals(
        List.of("big name", "b"), plan.getColumnsList().stream().map(ColumnPB::getName).toList());
    assertEquals(plan.getColumnsList(), write.getCommit().getCreate().getTable().getColumnsList());
  }

  @Test
  void nothingRunsForTableThatExists() throws Exception {
    ExecRequestPB request = run("CREATE TABLE IF NOT EXISTS plain AS SELECT 1 AS a");
    assertEquals("table d.plain already exists", request.getResult().getRows(0).getValues(0));
  }

  @Test
  void explainGivesLinesAndAnalyzeGivesThePlan() throws Exception {
    ExecRequestPB explained = run("EXPLAIN INSERT INTO plain VALUES (1)");
    assertEquals(List.of("plan"), explained.getResult().getColumnsList());
    assertTrue(explained.getResult().getRowsCount() > 0);
    assertEquals(1, run("EXPLAIN ANALYZE SELECT 1").getExplainAnalyze().getColumnsCount());
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
          INSERT INTO csv VALUES (1)              | stored as CSV
          INSERT INTO file VALUES (1)             | a single file
          INSERT INTO hives VALUES (1)            | another program made it
          INSERT INTO parts VALUES (1)            | key=value
          INSERT INTO t VALUES (1)                | does not exist
          INSERT INTO plain SELECT b FROM plain   | line 1, column 26
          CREATE TABLE plain AS SELECT 1 AS a     | already exists
          CREATE TABLE t AS SELECT 1 AS a, 2 AS A | two columns are named "a"
          CREATE TABLE t AS SELECT 1 AS " a"      | not a valid column name
          """)
  void refusesWhatCannotBeWritten(String sql, String words) {
    String message = assertThrows(CatalogException.class, () -> run(sql)).getMessage();
    assertTrue(message.contains(words), message);
  }

  private ExecRequestPB run(String sql) throws CatalogException {
    StatementPB session = StatementPB.newBuilder().setDatabase("d").build();
    Statement statement = StatementParser.parse(sql, "d");
    return statement instanceof Statement.Explain explain
        ? queries.explain(explain, session).build()
        : queries.run((Statement.Planned) statement, session).build();
  }

  /** The database d has the tables plain, csv, file, hives and parts. */
  private static GetPartialCatalogObjectResponsePB fetch(GetPartialCatalogObjectRequestPB request) {
    var response = GetPartialCatalogObjectResponsePB.newBuilder();
    String name = request.getName().getTable();
    if (request.getPart() == Part.TABLE_NAMES) {
      return response.setDatabaseLocation("file:/d").build();
    }
    if (!List.of("plain", "csv", "file", "hives", "parts").contains(name)) {
      return response.setStatus(CatalogException.notFound("it does not exist").toStatus()).build();
    }
    response
        .getTableBuilder()
        .setName(request.getName())
        .setId("id of " + name)
        .setLocation("file:/d/" + name)
        .setForeign(name.equals("hives"))
        .setExternal(name.equals("file"))
        .setFormat(name.equals("csv") ? TablePB.Format.CSV : TablePB.Format.PARQUET)
        .addColumns(ColumnPB.newBuilder().setName("a").setType(ColumnTypes.of(Kind.INT)));
    if (name.equals("file")) {
      response.addFilesBuilder().setPath("file:/d/file");
    }
    if (name.equals("parts")) {
      response.addFilesBuilder().setPath("file:/d/parts/k=1/f");
    }
    return response.build();
  }
}
