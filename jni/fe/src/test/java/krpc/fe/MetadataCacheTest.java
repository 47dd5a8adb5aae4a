package krpc.fe;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Queue;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.Future;
import java.util.concurrent.FutureTask;
import java.util.concurrent.atomic.AtomicInteger;
import krpc.catalog.CatalogException;
import krpc.catalog.FileListing;
import krpc.catalog.Names;
import krpc.catalog.proto.ChangesPB;
import krpc.catalog.proto.GetPartialCatalogObjectRequestPB;
import krpc.catalog.proto.GetPartialCatalogObjectRequestPB.Part;
import krpc.catalog.proto.GetPartialCatalogObjectResponsePB;
import krpc.catalog.proto.VersionPB;
import krpc.common.Common.UniqueIdPB;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

@Timeout(20)
class MetadataCacheTest {
  private static final Duration FOR_EVER = Duration.ofHours(1);

  /** Each of the next fetches reads the catalog at once, and then waits for one of these. */
  private final Queue<CompletableFuture<Void>> holds = new ConcurrentLinkedQueue<>();

  private final AtomicInteger fetches = new AtomicInteger();
  private volatile GetPartialCatalogObjectResponsePB catalog;
  private MetadataCache cache = new MetadataCache(this::fetch, 1 << 20, FOR_EVER);

  @BeforeEach
  void start() {
    setCatalog(version(1, 100), "old");
    cache.apply(change(version(1, 100), "", ""));
  }

  @Test
  void thoseWhoMissTogetherShareOneFetch() throws Exception {
    CompletableFuture<Void> hold = holdNextFetch();
    List<Future<List<String>>> callers = List.of(startLookUp(), startLookUp(), startLookUp());
    hold.complete(null);
    for (Future<List<String>> caller : callers) {
      assertEquals(List.of("old"), caller.get());
    }
    assertEquals(List.of("old"), cache.tables("d"));
    assertEquals(1, fetches.get());
  }

  @Test
  void tableIsFetchedAgainOnlyOnceItsFilesHaveChanged(@TempDir Path folder) throws Exception {
    var answer = catalog.toBuilder();
    answer.getTableBuilder().setLocation("file:" + folder);
    catalog = answer.build();
    for (String content : List.of("added", "made longer")) {
      cache.tableAndFiles(Names.table("d", "t"));
      Files.writeString(folder.resolve("rows"), content);
      catalog = answer.clearFiles().addAllFiles(FileListing.of("file:" + folder)).build();
      assertEquals(catalog, cache.tableAndFiles(Names.table("d", "t")));
    }
    assertEquals(3, fetches.get());
  }

  @Test
  void stuckFetchHoldsUpOnlyItsOwnCaller() throws Exception {
    cache = new MetadataCache(this::fetch, 1 << 20, Duration.ofMillis(20));
    final CompletableFuture<Void> hold = holdNextFetch();
    final Future<List<String>> stuck = startLookUp();
    setCatalog(version(1, 100), "new");
    assertEquals(List.of("new"), cache.tables("d"));

    hold.complete(null);
    assertEquals(List.of("old"), stuck.get());
    assertEquals(List.of("new"), cache.tables("d"));
    assertEquals(2, fetches.get());
  }

  /** IMPALA-7534, for a table, a database, everything, and a new life. */
  @ParameterizedTest
  @CsvSource({"1,d,t", "1,d,''", "1,'',''", "2,other,t"})
  void anInvalidationKeepsOutAnAnswerOnItsWay(int life, String database, String table)
      throws Exception {
    final CompletableFuture<Void> hold = holdNextFetch();
    final Future<List<String>> early = startLookUp();
    setCatalog(version(life, 101), "new");
    cache.apply(change(version(life, 101), database, table));
    assertEquals(List.of("new"), cache.tables("d"));

    hold.complete(null);
    assertEquals(List.of("old"), early.get());
    assertEquals(List.of("new"), cache.tables("d"));
  }

  /** IMPALA-5476. */
  @Test
  void highVersionsOfAnOldLifeMaskNothing() throws Exception {
    cache.tables("d");
    setCatalog(version(2, 1), "new");
    cache.apply(change(version(2, 1), "other", "t"));
    assertEquals(List.of("new"), cache.tables("d"));

    cache.apply(change(version(1, 101), "other", "t")); // A late reply from the old life.
    cache.tables("d");
    setCatalog(version(2, 2), "newer");
    cache.apply(change(version(2, 2), "d", "t"));
    assertEquals(List.of("newer"), cache.tables("d"));
  }

  @Test
  void changeThatAnEntryAlreadyHasCostsNoFetch() throws Exception {
    cache.tables("d");
    cache.apply(change(version(1, 100), "d", "t"));
    cache.tables("d");
    assertEquals(1, fetches.get());
  }

  @ParameterizedTest
  @CsvSource({"d,t,3", "d,u,1", "e,t,0", "d,'',4", "e,'',1", "'','',4"})
  void anInvalidationDropsWhatItNamesAndTheirLists(String database, String table, int dropped)
      throws Exception {
    lookUpEveryPart();
    cache.apply(change(version(1, 101), database, table));
    fetches.set(0);
    lookUpEveryPart();
    assertEquals(dropped, fetches.get());
  }

  @Test
  void failuresAreNotKept() throws Exception {
    holdNextFetch().completeExceptionally(new IllegalStateException());
    assertThrows(RuntimeException.class, () -> cache.tables("d"));
    catalog = catalog.toBuilder().setStatus(CatalogException.notFound("no d").toStatus()).build();
    assertEquals(
        "no d", assertThrows(CatalogException.class, () -> cache.tables("d")).getMessage());
    setCatalog(version(1, 100), "found");
    assertEquals(List.of("found"), cache.tables("d"));
  }

  @Test
  void staysWithinItsSize() throws Exception {
    setCatalog(version(1, 100), "x".repeat(100_000));
    for (int i = 0; i < 100; i++) {
      cache.tables("d" + i % 50);
    }
    assertTrue(fetches.get() >= 90, "fetches: " + fetches);
  }

  private GetPartialCatalogObjectResponsePB fetch(GetPartialCatalogObjectRequestPB request) {
    fetches.incrementAndGet();
    GetPartialCatalogObjectResponsePB answer = catalog;
    CompletableFuture<Void> hold = holds.poll();
    if (hold != null) {
      hold.join();
    }
    return answer;
  }

  private CompletableFuture<Void> holdNextFetch() {
    CompletableFuture<Void> hold = new CompletableFuture<>();
    holds.add(hold);
    return hold;
  }

  /** Returns once the look-up is waiting, for its own fetch or another's. */
  private Future<List<String>> startLookUp() {
    Callable<List<String>> lookUp = () -> cache.tables("d");
    FutureTask<List<String>> task = new FutureTask<>(lookUp);
    Thread thread = new Thread(task);
    thread.start();
    while (thread.getState() == Thread.State.RUNNABLE
        || thread.getState() == Thread.State.BLOCKED) {
      Thread.yield();
    }
    return task;
  }

  private void lookUpEveryPart() throws CatalogException {
    cache.databases();
    cache.tables("d");
    cache.get(Part.TABLE, Names.table("d", "t"));
    cache.get(Part.TABLE_AND_FILES, Names.table("d", "t"));
  }

  private void setCatalog(VersionPB version, String name) {
    catalog =
        GetPartialCatalogObjectResponsePB.newBuilder().setVersion(version).addNames(name).build();
  }

  private static VersionPB version(int life, long number) {
    return VersionPB.newBuilder()
        .setServiceId(UniqueIdPB.newBuilder().setLow(life))
        .setNumber(number)
        .build();
  }

  private static ChangesPB change(VersionPB version, String database, String table) {
    ChangesPB.Builder changes = ChangesPB.newBuilder().setVersion(version);
    changes.addInvalidationsBuilder().setDatabase(database).setTable(table);
    return changes.build();
  }
}
