package krpc.catalog;

import static krpc.catalog.TestCatalog.STATE_DIR;
import static krpc.catalog.TestCatalog.assertFails;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.google.common.io.MoreFiles;
import com.google.protobuf.TextFormat;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.DriverManager;
import java.util.List;
import java.util.Map;
import java.util.concurrent.FutureTask;
import java.util.function.Consumer;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import krpc.catalog.proto.ColumnTypePB.Kind;
import krpc.catalog.proto.CreateTablePB;
import krpc.catalog.proto.ExecDdlRequestPB;
import krpc.catalog.proto.GetPartialCatalogObjectRequestPB.Part;
import krpc.catalog.proto.TablePB;
import krpc.common.Common.StatusPB.Code;
import org.apache.hadoop.hive.metastore.api.FieldSchema;
import org.apache.hadoop.hive.metastore.api.Table;
import org.junit.jupiter.api.Test;

class EmbeddedCatalogTest extends CatalogContract {
  @Override
  byte[] config() {
    return TestCatalog.config(STATE_DIR, "");
  }

  @Test
  void theWarehouseAndDerbysLogAreInTheStateFolder() {
    assertTrue(Files.isDirectory(STATE_DIR.resolve("warehouse/d.db")));
    assertTrue(Files.exists(STATE_DIR.resolve("derby.log")));
    assertFalse(Files.exists(Path.of("derby.log")));
  }

  @Test
  void locationsFollowTheWarehouseIfTheyAreInIt() throws Exception {
    Path warehouse = STATE_DIR.resolve("warehouse");
    Path file = write(warehouse.resolve("file"));
    Path outside = STATE_DIR.resolve("warehouse2");
    catalog.run("CREATE TABLE d.t (a INT)");
    catalog.run("CREATE EXTERNAL TABLE d.file (a INT) LOCATION '" + file + "'");
    catalog.run("CREATE EXTERNAL TABLE d.outside (a INT) LOCATION '" + outside + "'");

    try (Connection derby = DriverManager.getConnection("jdbc:derby:" + STATE_DIR + "/metastore")) {
      WarehouseMove.follow(derby, "file:" + folder);
    }
    assertEquals(folder.resolve("d.db/t"), catalog.location("d", "t"));
    assertEquals(folder.resolve("file"), catalog.location("d", "file"));
    assertEquals(outside, catalog.location("d", "outside"));

    catalog.close();
    catalog = new TestCatalog(config());
    assertEquals(file, catalog.location("d", "file"));
    assertEquals(
        "file:" + warehouse + "/d.db",
        catalog.fetch(Part.TABLE_NAMES, "d", "").getDatabaseLocation());
  }

  @Test
  void worksOnThreadWithNoContextClassLoader() throws Exception {
    FutureTask<String> task =
        new FutureTask<>(
            () -> {
              try (TestCatalog reopened = new TestCatalog(config())) {
                return reopened.run("CREATE TABLE d.t (a INT)").getSummary();
              }
            });
    Thread thread = new Thread(task);
    thread.setContextClassLoader(null);
    thread.start();
    assertEquals("created table d.t", task.get());
  }

  @Test
  void refusesConfigurationThatCannotWork() throws Exception {
    assertRefused(Code.INVALID_ARGUMENT, "either", "", "");
    assertRefused(Code.INVALID_ARGUMENT, "either", STATE_DIR, "thrift://127.0.0.1:1");
    assertRefused(Code.INVALID_ARGUMENT, "thrift://HOST:PORT", "", "127.0.0.1");
    assertRefused(Code.INVALID_ARGUMENT, "may not have ;", folder.resolve("a;b"), "");
    assertRefused(Code.IO_ERROR, "state folder", write(folder.resolve("file")), "");
    assertRefused(Code.ILLEGAL_STATE, "only one metastore", folder, "");
  }

  @Test
  void stateFolderHasVersionAndOneThatIsUnknownIsLeftAlone() throws Exception {
    assertEquals("krpc-catalog 1\n", Files.readString(STATE_DIR.resolve("format")));
    Files.writeString(folder.resolve("format"), "krpc-catalog 2\nand more\n");
    assertRefused(Code.NOT_SUPPORTED, "format version 2, from a later KRPC", folder, "");
    Files.writeString(folder.resolve("format"), "krpc-cluster 1\n");
    assertRefused(Code.INVALID_ARGUMENT, "is not a catalog's state folder", folder, "");
    assertEquals(List.of("format"), List.of(folder.toFile().list()));
  }

  @Test
  void checksRequestsThatNoParserHasSeen() throws Exception {
    final String table = "create_table {table {name {database: 'd' table: 't'} %s}}";
    final String column = "columns {name: 'a' type {kind: INT}} ";
    final String sound = "format: CSV " + column;
    assertInvalid("no known statement", "");
    assertInvalid("database name", "create_database {name: '../x'}");
    assertInvalid("table name", "drop_table {name {database: 'd' table: 'T'}}");
    assertInvalid("Parquet or CSV", table.formatted(column));
    assertInvalid("columns", table.formatted("format: CSV"));
    assertInvalid("two columns", table.formatted(sound + column));
    assertInvalid("no known type", table.formatted(sound + "columns {name: 'b'}"));
    for (String location : List.of("relative", "s3://bucket/a", "file://host/a", "/a\\0")) {
      assertInvalid("absolute local path", table.formatted(sound + "location: '" + location + "'"));
    }
    assertEquals(List.of(), catalog.fetch(Part.TABLE_NAMES, "d", "").getNamesList());
  }

  @Test
  void takesTheMostColumnsAndTheLongestName() throws Exception {
    String name = "t".repeat(Names.MAX_LENGTH);
    String columns =
        IntStream.range(0, 2_000).mapToObj(i -> "c" + i + " INT").collect(Collectors.joining(","));
    String start = "CREATE TABLE d." + name + " (" + columns;
    assertFails(Code.INVALID_ARGUMENT, "2000 columns", () -> catalog.run(start + ", more INT)"));
    catalog.run(start + ")");
    assertEquals(2_000, catalog.fetch(Part.TABLE, "d", name).getTable().getColumnsCount());
  }

  @Test
  void listingSkipsHiddenNamesAndEndsAtLoop() throws Exception {
    for (String name : List.of("b", "a/12:30", "_SUCCESS", ".b.crc", "_tmp/c")) {
      write(folder.resolve(name));
    }
    catalog.run("CREATE EXTERNAL TABLE d.t (a INT) LOCATION '" + folder + "'");
    assertEquals(List.of("file:" + folder + "/a/12:30", "file:" + folder + "/b"), files());

    Path loop = Files.createSymbolicLink(folder.resolve("loop"), folder);
    assertFails(Code.IO_ERROR, "16 levels", this::files);
    Files.delete(loop);
  }

  @Test
  void listingNamesWhatItWouldMiss() throws Exception {
    catalog.run("CREATE EXTERNAL TABLE d.t (a INT) LOCATION '" + folder + "'");
    Path link = Files.createSymbolicLink(folder.resolve("part"), folder.resolve("unmounted"));
    assertFails(Code.IO_ERROR, "/part\" is a broken link", this::files);
    Files.delete(link);

    // Java cannot spell a name in Latin-1.
    var touch = new ProcessBuilder("sh", "-c", "touch \"$(printf 'caf\\351')\"");
    assertEquals(0, touch.directory(folder.toFile()).start().waitFor());
    assertFails(Code.IO_ERROR, "name is not valid text", this::files);
  }

  @Test
  void dropSparesTableThatWasPutInItsFolder() throws Exception {
    Path managed = folder.resolve("real/m");
    Path link = Files.createSymbolicLink(folder.resolve("link"), managed);
    for (Path inner : List.of(managed, managed.resolve("a/b"), link.resolve("c"))) {
      catalog.run("CREATE TABLE d.m (a INT) LOCATION '" + managed + "'");
      catalog.run("CREATE EXTERNAL TABLE d.t (a INT) LOCATION '" + inner + "'");
      Path rows = write(inner.resolve("rows"));
      assertEquals(
          "dropped table d.m, but kept \"file:%s\", which may not be that table's alone"
              .formatted(managed),
          catalog.run("DROP TABLE d.m").getSummary());
      assertEquals(List.of("file:" + rows), files());
      catalog.run("DROP TABLE d.t");
      MoreFiles.deleteRecursively(managed);
    }
  }

  @Test
  void dropSparesEmptyFolderThatItWasPutOver() throws Exception {
    Path database = STATE_DIR.resolve("warehouse/d.db");
    catalog.run("CREATE DATABASE e");
    catalog.run("CREATE EXTERNAL TABLE d.t (a INT) LOCATION '" + folder + "'");
    catalog.run("CREATE TABLE e.over_table (a INT) LOCATION '" + folder + "'");
    catalog.run("CREATE TABLE e.over_database (a INT) LOCATION '" + database + "'");
    catalog.run("CREATE TABLE d.u (a INT)");
    var rows = List.of(write(folder.resolve("rows")), write(database.resolve("u/rows")));
    String summary = catalog.run("DROP DATABASE e CASCADE").getSummary();
    assertTrue(summary.endsWith("alone (and 1 more)"), summary);
    assertTrue(rows.stream().allMatch(Files::exists));
  }

  @Test
  void dropSparesFolderThatAnotherTableHasSinceMade() throws Exception {
    Path location = folder.resolve("m");
    catalog.run("CREATE TABLE d.t (a INT) LOCATION '" + location + "'");
    MoreFiles.deleteRecursively(location);
    catalog.run("CREATE TABLE d.t2 (a INT) LOCATION '" + location + "'");
    Path rows = write(location.resolve("rows"));
    catalog.run("DROP TABLE d.t");
    assertTrue(Files.exists(rows));
    catalog.run("DROP TABLE d.t2");
    assertFalse(Files.exists(location));
  }

  @Test
  void describesButWillNotListTableThatItCannotRead() throws Exception {
    Table foreign = hives(TablePB.Format.PARQUET);
    foreign.addToPartitionKeys(new FieldSchema("day", "date", null));
    try (HiveSession other = new HiveSession(EmbeddedHive.in(STATE_DIR.toString()))) {
      other.write(hive -> hive.create_table(foreign));
    }

    TablePB table = catalog.fetch(Part.TABLE, "d", "t").getTable();
    assertEquals(
        List.of("array<string>", "date"),
        table.getColumnsList().stream().map(c -> ColumnTypes.toText(c.getType())).toList());
    assertFails(Code.NOT_SUPPORTED, "d.t is partitioned", this::files);
  }

  @Test
  void refusesHivesTableUnlessItsFilesAreItsRows() throws Exception {
    Map<String, Consumer<Table>> kinds =
        Map.of(
            "OpenCSVSerde", t -> t.setSd(hives(TablePB.Format.CSV).getSd()),
            "Hoodie",
                t -> t.getSd().setInputFormat("org.apache.hudi.hadoop.HoodieParquetInputFormat"),
            "delta", t -> t.putToParameters("spark.sql.sources.provider", "delta"),
            "ICEBERG", t -> t.putToParameters("table_type", "ICEBERG"),
            "index.access", t -> t.putToParameters("parquet.column.index.access", "true"));
    try (HiveSession other = new HiveSession(EmbeddedHive.in(STATE_DIR.toString()))) {
      for (var kind : kinds.entrySet()) {
        Table table = hives(TablePB.Format.PARQUET);
        kind.getValue().accept(table);
        other.write(hive -> hive.create_table(table));
        assertFails(Code.NOT_SUPPORTED, kind.getKey(), this::files);
        catalog.run("DROP TABLE d.t");
      }
      other.write(hive -> hive.create_table(hives(TablePB.Format.PARQUET)));
    }
    assertTrue(catalog.fetch(Part.TABLE_AND_FILES, "d", "t").getTable().getForeign());
  }

  @Test
  void listingRefusesFormatsThatKeepOldRows() throws Exception {
    catalog.run("CREATE EXTERNAL TABLE d.t (a INT) LOCATION '" + folder + "'");
    var marks =
        Map.of(
            "_delta_log/0.json",
            "Delta",
            "sub/.hoodie/x",
            "Hudi",
            "metadata/v1.metadata.json",
            "Iceberg");
    for (var mark : marks.entrySet()) {
      write(folder.resolve(mark.getKey()));
      assertFails(Code.NOT_SUPPORTED, mark.getValue(), this::files);
      MoreFiles.deleteDirectoryContents(folder);
    }
    write(folder.resolve("_delta_log/0.json"));
    Path part = write(folder.resolve("year=1/day=2/rows")).getParent();
    assertFails(Code.NOT_SUPPORTED, "Delta", () -> FileListing.of(part.toString()));
  }

  @Test
  void dropInCopyOfTheStateFolderSparesFolderThatItShares() throws Exception {
    Path shared = folder.resolve("shared");
    catalog.run("CREATE TABLE d.t (a INT) LOCATION '" + shared + "'");
    final Path rows = write(shared.resolve("rows"));
    try (Connection derby = DriverManager.getConnection("jdbc:derby:" + STATE_DIR + "/metastore")) {
      WarehouseMove.follow(derby, "file:" + folder + "/copy");
      assertTrue(catalog.run("DROP TABLE d.t").getSummary().contains("but kept"));
      WarehouseMove.follow(derby, "file:" + STATE_DIR + "/warehouse");
    }
    assertTrue(Files.exists(rows));
  }

  @Test
  void tableThatWasMadeOnFullDiskIsNoFailure() throws Exception {
    Path mark = folder.resolve("t/.krpc-owner");
    var filling =
        new HiveMetastore(new HiveSession(EmbeddedHive.in(STATE_DIR.toString()))) {
          @Override
          void createTable(TablePB table, String made) throws CatalogException {
            super.createTable(table, made);
            TableFiles.run(
                "fill", mark, () -> Files.createSymbolicLink(mark, Path.of("/dev/full")));
          }
        };
    var create =
        CreateTablePB.newBuilder().setTable(HiveTables.fromHive(hives(TablePB.Format.PARQUET)));
    create.getTableBuilder().setLocation(folder + "/t");
    create.getTableBuilder().getColumnsBuilder(0).setType(ColumnTypes.of(Kind.INT));
    var writer = new CatalogWriter(filling, new CatalogReader(filling));
    assertTrue(writer.createTable(create.build()).summary().matches("created.*but.*No space.*"));
    filling.close();
  }

  @Test
  void failsWhileDerbyCannotWriteAndThenRecovers() throws Exception {
    catalog.run("CREATE TABLE d.before (a INT)");
    limitFileSize("1");
    try {
      assertFails(Code.RUNTIME_ERROR, "too large", () -> catalog.run("CREATE TABLE d.t (a INT)"));
      assertFails(Code.IO_ERROR, "disk full", () -> catalog.run("CREATE TABLE d.t (a INT)"));
    } finally {
      limitFileSize("unlimited");
    }
    catalog.run("CREATE TABLE d.t (a INT)");
    assertEquals(List.of("before", "t"), catalog.fetch(Part.TABLE_NAMES, "d", "").getNamesList());
  }

  /** Writes beyond it fail, as on a full disk. */
  private static void limitFileSize(String bytes) throws Exception {
    String process = "--pid=" + ProcessHandle.current().pid();
    assertEquals(
        0, new ProcessBuilder("prlimit", process, "--fsize=" + bytes + ":").start().waitFor());
  }

  private Table hives(TablePB.Format format) {
    var empty = TablePB.newBuilder().setName(Names.table("d", "t")).setFormat(format);
    Table table = HiveTables.toHive(empty.build(), "file:" + folder);
    table.getSd().addToCols(new FieldSchema("tags", "array<string>", null));
    table.getParameters().clear();
    return table;
  }

  private void assertInvalid(String words, String request) throws Exception {
    ExecDdlRequestPB parsed = TextFormat.parse(request, ExecDdlRequestPB.class);
    assertFails(Code.INVALID_ARGUMENT, words, () -> catalog.run(parsed));
  }

  private static void assertRefused(Code code, String words, Object stateDir, String uri) {
    assertFails(code, words, () -> new JniCatalog(TestCatalog.config(stateDir, uri)));
  }
}
