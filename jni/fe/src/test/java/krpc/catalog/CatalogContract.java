package krpc.catalog;

import static krpc.catalog.TestCatalog.assertFails;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNotEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import krpc.catalog.proto.DataFilePB;
import krpc.catalog.proto.GetPartialCatalogObjectRequestPB.Part;
import krpc.catalog.proto.TablePB;
import krpc.common.Common.StatusPB.Code;
import krpc.sql.Statement;
import krpc.sql.StatementParser;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/**
 * What holds for the embedded metastore and for a remote one. Each test has an empty database d.
 */
abstract class CatalogContract {
  TestCatalog catalog;
  @TempDir Path folder;

  abstract byte[] config();

  @BeforeEach
  void open() throws Exception {
    catalog = new TestCatalog(config());
    catalog.run("CREATE DATABASE d");
  }

  @AfterEach
  void close() throws Exception {
    catalog.run("DROP DATABASE IF EXISTS d CASCADE");
    catalog.close();
  }

  @Test
  void givesBackEveryTypeAndNameAfterReopening() throws Exception {
    String sql =
        "CREATE TABLE d.T (A BOOLEAN, b TINYINT, c SMALLINT, d INTEGER, e BIGINT, f FLOAT, g"
            + " DOUBLE, h DECIMAL(38,9), i STRING, j VARCHAR(9), k DATE, `Größe, 😀` TIMESTAMP, "
            + "x".repeat(Names.MAX_LENGTH)
            + " INT) STORED AS CSV OPTIONS (delimiter '\\t', skip 2, encoding 'CP1252', decimal"
            + " ',', thousands ' ', date_format '%d.%m.%Y', null 'NA', escape '\\', quote '')";
    catalog.run(sql);
    catalog.close();
    catalog = new TestCatalog(config());

    TablePB given =
        ((Statement.Ddl) StatementParser.parse(sql, "")).request().getCreateTable().getTable();
    TablePB stored = catalog.fetch(Part.TABLE, "d", "t").getTable();
    assertEquals(given, stored.toBuilder().clearLocation().clearId().build());
    assertTrue(stored.getLocation().endsWith("/d.db/t"), stored.getLocation());
    assertEquals(List.of("t"), catalog.fetch(Part.TABLE_NAMES, "d", "").getNamesList());
    assertEquals(
        List.of("d", "default"), catalog.fetch(Part.DATABASE_NAMES, "", "").getNamesList());
  }

  @Test
  void saysWhatExistsAndWhatDoesNot() throws Exception {
    catalog.run("CREATE TABLE d.t (a INT)");
    assertFails(Code.ALREADY_PRESENT, "table d.t", () -> catalog.run("CREATE TABLE d.t (a INT)"));
    assertFails(Code.ALREADY_PRESENT, "database d", () -> catalog.run("CREATE DATABASE d"));
    assertFails(Code.NOT_FOUND, "table d.u", () -> catalog.run("DROP TABLE d.u"));
    assertFails(Code.NOT_FOUND, "table d.u", () -> catalog.run("REFRESH d.u"));
    assertFails(Code.NOT_FOUND, "database e", () -> catalog.run("CREATE TABLE e.t (a INT)"));
    assertFails(Code.NOT_FOUND, "database e", () -> catalog.run("DROP DATABASE e"));
    assertFails(Code.NOT_FOUND, "database e", () -> catalog.fetch(Part.TABLE_NAMES, "e", ""));
    assertFails(Code.NOT_FOUND, "database e", () -> catalog.fetch(Part.TABLE, "e", "t"));
    assertFails(Code.ILLEGAL_STATE, "CASCADE", () -> catalog.run("DROP DATABASE d"));
    assertFails(Code.INVALID_ARGUMENT, "default", () -> catalog.run("DROP DATABASE default"));

    assertSkipped("table d.t already exists", "CREATE TABLE IF NOT EXISTS d.t (b DATE)");
    assertSkipped("database d already exists", "CREATE DATABASE IF NOT EXISTS d");
    assertSkipped("table e.t does not exist", "DROP TABLE IF EXISTS e.t");
    assertSkipped("database e does not exist", "DROP DATABASE IF EXISTS e");
    assertEquals("a", catalog.fetch(Part.TABLE, "d", "t").getTable().getColumns(0).getName());
  }

  @Test
  void droppingManagedTableDeletesItsFolder() throws Exception {
    catalog.run("CREATE TABLE d.t (a INT)");
    Path location = catalog.location("d", "t");
    write(location.resolve("rows"));
    final Path linked = write(folder.resolve("rows"));
    Files.createSymbolicLink(location.resolve("link"), folder);
    assertSummary("dropped table d.t", "DROP TABLE d.t");
    assertFalse(Files.exists(location));
    assertTrue(Files.exists(linked));
    catalog.run("DROP DATABASE d");
    assertFalse(Files.exists(location.getParent()));
  }

  @Test
  void droppingExternalTableLeavesItsFiles() throws Exception {
    Path rows = write(folder.resolve("my data #1 100%20 a:b?*/rows.csv"));
    write(folder.resolve("neighbour.csv"));
    for (Path location : List.of(rows.getParent(), rows)) {
      catalog.run("CREATE EXTERNAL TABLE d.t (a INT) STORED AS CSV LOCATION '" + location + "'");
      assertTrue(catalog.fetch(Part.TABLE, "d", "t").getTable().getExternal());
      assertEquals(List.of("file:" + rows), files());
      catalog.run("DROP TABLE d.t");
      assertTrue(Files.exists(rows));
    }
  }

  @Test
  void externalFilesInTheDatabasesFolderOutliveItAndAreNotTakenOver() throws Exception {
    catalog.run("CREATE EXTERNAL TABLE d.kept (a INT)");
    Path rows = write(catalog.location("d", "kept").resolve("rows"));
    catalog.run("DROP DATABASE d CASCADE");
    assertTrue(Files.exists(rows));

    catalog.run("CREATE DATABASE d");
    catalog.run("CREATE TABLE d.kept (a INT)");
    assertNotEquals(rows.getParent(), catalog.location("d", "kept"));
    catalog.run("DROP TABLE d.kept");
    Files.delete(rows);
    Files.delete(rows.getParent());
  }

  @Test
  void managedTableMayNotBePutOverFiles() throws Exception {
    String sql = "CREATE TABLE d.t (a INT) LOCATION 'file://" + folder + "/'";
    Path rows = write(folder.resolve("rows"));
    assertFails(Code.INVALID_ARGUMENT, "EXTERNAL", () -> catalog.run(sql));
    Files.delete(rows);
    catalog.run(sql);
    assertEquals(folder, catalog.location("d", "t"));
  }

  @Test
  void stagedFilesAppearTogetherAndOnce() throws Exception {
    catalog.run("CREATE TABLE d.t (a INT)");
    Path location = catalog.location("d", "t");
    for (String name : List.of("w1/a", "w1/b", "abandoned/c")) {
      write(location.resolve("_staging").resolve(name));
    }
    assertEquals(List.of(), files());

    var expected =
        List.of("file:" + location + "/insert-w1/a", "file:" + location + "/insert-w1/b");
    for (int attempt = 0; attempt < 2; attempt++) {
      assertEquals("t", catalog.commit("d", "t", "w1").getChanges().getInvalidations(0).getTable());
      assertEquals(expected, files());
    }

    write(location.resolve("_staging/w1/again"));
    assertFails(Code.ALREADY_PRESENT, "w1", () -> catalog.commit("d", "t", "w1"));
    assertFails(Code.NOT_FOUND, "_staging/w2", () -> catalog.commit("d", "t", "w2"));
    assertFails(Code.INVALID_ARGUMENT, "..", () -> catalog.commit("d", "t", ".."));
    assertEquals(expected, files());
  }

  List<String> files() throws Exception {
    return catalog.fetch(Part.TABLE_AND_FILES, "d", "t").getFilesList().stream()
        .map(DataFilePB::getPath)
        .toList();
  }

  static Path write(Path file) throws IOException {
    Files.createDirectories(file.getParent());
    return Files.writeString(file, "1\n");
  }

  private void assertSummary(String expected, String sql) throws Exception {
    assertEquals(expected, catalog.run(sql).getSummary());
  }

  private void assertSkipped(String summary, String sql) throws Exception {
    var response = catalog.run(sql);
    assertEquals(summary, response.getSummary());
    assertTrue(response.getSkipped());
  }
}
