package krpc.catalog;

import static java.nio.file.StandardOpenOption.WRITE;
import static krpc.catalog.CatalogContract.write;
import static krpc.catalog.TestCatalog.assertFails;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.FileTime;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.stream.Stream;
import jdk.jfr.Recording;
import jdk.jfr.consumer.RecordingFile;
import krpc.catalog.proto.ColumnTypePB.Kind;
import krpc.catalog.proto.GetPartialCatalogObjectRequestPB.Part;
import krpc.catalog.proto.TablePB;
import krpc.catalog.proto.UpdateCatalogRequestPB;
import krpc.common.Common.StatusPB.Code;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.function.Executable;

class StagedWritesTest {
  private TestCatalog catalog;
  private Path database;

  @BeforeEach
  void open() throws Exception {
    reopen();
    catalog.run("CREATE DATABASE w");
    String location = catalog.fetch(Part.TABLE_NAMES, "w", "").getDatabaseLocation();
    database = Path.of(location.substring("file:".length()));
  }

  /** So every test also shows that it has left nothing behind. */
  @AfterEach
  void close() throws Exception {
    catalog.run("DROP DATABASE w CASCADE");
    catalog.close();
    assertFalse(Files.exists(database));
  }

  @Test
  void newTableAppearsWithItsFilesAndOnlyOnce() throws Exception {
    var request = stageTable("t", 1);
    assertFails(Code.NOT_FOUND, "w.t", () -> fileCount("t"));
    for (int attempt = 0; attempt < 2; attempt++) {
      var response = catalog.commit(request);
      assertEquals("created table w.t", response.getSummary());
      assertFalse(response.getSkipped());
      assertEquals(2, fileCount("t"));
      reopen();
    }
  }

  @Test
  void everyFolderOnTheWayToNewTableOrRowsIsSynced() throws Throwable {
    Path warehouse = database.getParent();
    var request = stageTable("t", 1);
    assertSyncs(() -> catalog.commit(request), database, warehouse, warehouse.getParent());
    assertSyncs(() -> catalog.run("CREATE TABLE w.u (a INT)"), database, warehouse);
    write(database.resolve("u/_staging/" + id(2) + "/rows"));
    assertSyncs(() -> catalog.commit("w", "u", id(2)), database.resolve("u"), database, warehouse);
  }

  @Test
  void createThatWasKilledAfterMovingItsFilesCanBeRepeated() throws Exception {
    var request = stageTable("t", 1);
    moveAndDie(request);
    assertFails(Code.NOT_FOUND, "w.t", () -> fileCount("t"));
    catalog.commit(request);
    assertEquals(2, fileCount("t"));
  }

  @Test
  void nameThatWasTakenMeanwhileKeepsItsTable() throws Exception {
    var staged = stageTable("t", 1);
    var moved = stageTable("t", 2);
    moveAndDie(moved);
    catalog.run("CREATE TABLE w.t (b DATE)");
    assertFails(Code.ALREADY_PRESENT, "w.t", () -> catalog.commit(staged));
    moved.getCreateBuilder().setIfNotExists(true);
    assertTrue(catalog.commit(moved).getSkipped());
    assertEquals(0, fileCount("t"));
  }

  @Test
  void tableOfNoRowsIsMadeWithNoFolderStaged() throws Exception {
    catalog.commit(create("t", 1).setFileCount(0));
    assertEquals(0, fileCount("t"));
  }

  @Test
  void insertDoesNotLandInAnotherTableOfTheSameName() throws Exception {
    catalog.run("CREATE TABLE w.t (a INT)");
    final var request = insert(1);
    catalog.run("DROP TABLE w.t");
    catalog.run("CREATE TABLE w.t (a DATE)");
    write(database.resolve("t/_staging/" + id(1) + "/rows"));
    assertFails(Code.ABORTED, "dropped and made again", () -> catalog.commit(request));
    assertEquals(0, fileCount("t"));
  }

  @Test
  void insertThatLacksFilesDoesNotLand() throws Exception {
    catalog.run("CREATE TABLE w.t (a INT)");
    write(database.resolve("t/_staging/" + id(1) + "/rows"));
    assertFails(Code.ILLEGAL_STATE, "sees 1", () -> catalog.commit(insert(1).setFileCount(2)));
    assertEquals(0, fileCount("t"));
  }

  @Test
  void insertOfNoRowsLeavesNothingAndCanBeRepeated() throws Exception {
    catalog.run("CREATE TABLE w.t (a INT)");
    Files.createDirectories(database.resolve("t/_staging/" + id(1)));
    for (int attempt = 0; attempt < 2; attempt++) {
      catalog.commit(insert(1).setFileCount(0));
      assertEquals(List.of(".krpc-owner", "_staging"), names(database.resolve("t")));
      assertEquals(List.of(), names(database.resolve("t/_staging")));
    }
  }

  @Test
  void insertSweepsOnlyWritesThatAreDead() throws Exception {
    catalog.run("CREATE TABLE w.t (a INT)");
    Path staging = database.resolve("t/_staging");
    for (String name : List.of(id(1), id(2) + ".dead", id(3), "not_ours")) {
      write(staging.resolve(name + "/rows"));
    }
    age(staging);
    Files.setLastModifiedTime(staging.resolve(id(3) + "/rows"), FileTime.from(Instant.now()));
    catalog.commit(insert(4).setFileCount(0));
    assertEquals(List.of(id(3), "not_ours"), names(staging));
  }

  @Test
  void lockTellsWhetherWriteIsDeadWhateverItsAge() throws Exception {
    catalog.run("CREATE TABLE w.t (a INT)");
    Path staging = database.resolve("t/_staging");
    for (String name : List.of(id(1) + "/rows", id(1) + ".lock", id(2) + ".lock")) {
      write(staging.resolve(name));
    }
    age(staging);
    for (String name : List.of(id(3) + "/rows", id(3) + ".lock", id(4) + ".lock")) {
      write(staging.resolve(name));
    }
    try (FileChannel live = FileChannel.open(staging.resolve(id(1) + ".lock"), WRITE)) {
      live.lock();
      catalog.commit(insert(5).setFileCount(0));
    }
    assertEquals(List.of(id(1), id(1) + ".lock", id(4) + ".lock"), names(staging));
  }

  @Test
  void createSweepsMovedFilesAtOnceIfTheirWriterIsDead() throws Exception {
    moveAndDie(stageTable("lost", 1));
    write(database.resolve("_staging/" + id(1) + ".lock"));
    catalog.commit(stageTable("t", 2));
    assertEquals(List.of("_staging", "t-" + id(2)), names(database));
    assertEquals(List.of(), names(database.resolve("_staging")));
  }

  @Test
  void createSweepsMovedFilesThatNoTableHas() throws Exception {
    catalog.commit(stageTable("kept", 1));
    Files.writeString(database.resolve("_staging/" + id(1) + ".move"), "w.kept");
    moveAndDie(stageTable("lost", 2));
    stageTable("staged", 3);
    age(database);
    catalog.commit(stageTable("t", 4));
    assertEquals(List.of("_staging", "kept-" + id(1), "t-" + id(4)), names(database));
    assertEquals(List.of(), names(database.resolve("_staging")));
    assertEquals(2, fileCount("kept"));
  }

  @Test
  void tableNamedAsTheStagingFolderDoesNotGetIt() throws Exception {
    catalog.run("CREATE TABLE w._staging (a INT)");
    var request = stageTable("t", 1);
    assertEquals(0, fileCount("_staging"));
    assertTrue(catalog.commit(request).getSummary().startsWith("created"));
  }

  private void reopen() throws Exception {
    if (catalog != null) {
      catalog.close();
    }
    catalog = new TestCatalog(TestCatalog.config(TestCatalog.STATE_DIR, ""));
  }

  private static String id(int number) {
    return "%032x".formatted(number);
  }

  private static UpdateCatalogRequestPB.Builder create(String table, int number) {
    var request =
        UpdateCatalogRequestPB.newBuilder()
            .setTable(Names.table("w", table))
            .setWriteId(id(number));
    var definition = request.getCreateBuilder().getTableBuilder().setName(request.getTable());
    definition.setFormat(TablePB.Format.PARQUET);
    definition.addColumnsBuilder().setName("a").setType(ColumnTypes.of(Kind.INT));
    return request;
  }

  private UpdateCatalogRequestPB.Builder stageTable(String table, int number) throws Exception {
    write(database.resolve("_staging/" + id(number) + "/a"));
    write(database.resolve("_staging/" + id(number) + "/b"));
    return create(table, number).setFileCount(2);
  }

  private UpdateCatalogRequestPB.Builder insert(int number) throws Exception {
    return UpdateCatalogRequestPB.newBuilder()
        .setTable(Names.table("w", "t"))
        .setTableId(catalog.fetch(Part.TABLE, "w", "t").getTable().getId())
        .setWriteId(id(number));
  }

  /** The first half of a commit. */
  private void moveAndDie(UpdateCatalogRequestPB.Builder request) throws Exception {
    new StagedWrites(database).moveToNewTable(request.build());
  }

  private int fileCount(String table) throws Exception {
    return catalog.fetch(Part.TABLE_AND_FILES, "w", table).getFilesCount();
  }

  private static void age(Path folder) throws Exception {
    try (Stream<Path> paths = Files.walk(folder)) {
      for (Path path : paths.toList()) {
        Files.setLastModifiedTime(path, FileTime.from(Instant.now().minus(Duration.ofHours(25))));
      }
    }
  }

  private static List<String> names(Path folder) throws Exception {
    try (Stream<Path> paths = Files.list(folder)) {
      return paths.map(path -> path.getFileName().toString()).sorted().toList();
    }
  }

  private static void assertSyncs(Executable change, Path... folders) throws Throwable {
    Path events = Path.of("syncs.jfr");
    try (Recording recording = new Recording()) {
      recording.enable("jdk.FileForce").withoutThreshold();
      recording.start();
      change.execute();
      recording.dump(events);
    }
    List<String> synced =
        RecordingFile.readAllEvents(events).stream().map(e -> e.getString("path")).toList();
    for (Path folder : folders) {
      assertTrue(synced.contains(folder.toString()), folder + " is not in " + synced);
    }
  }
}
