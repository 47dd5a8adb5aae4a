package krpc.fe;

import com.github.benmanes.caffeine.cache.AsyncCache;
import com.github.benmanes.caffeine.cache.Caffeine;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentMap;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.function.Function;
import java.util.function.Predicate;
import krpc.catalog.CatalogException;
import krpc.catalog.FileListing;
import krpc.catalog.Names;
import krpc.catalog.proto.ChangesPB;
import krpc.catalog.proto.GetPartialCatalogObjectRequestPB;
import krpc.catalog.proto.GetPartialCatalogObjectRequestPB.Part;
import krpc.catalog.proto.GetPartialCatalogObjectResponsePB;
import krpc.catalog.proto.InvalidationPB;
import krpc.catalog.proto.TableNamePB;
import krpc.catalog.proto.VersionPB;
import krpc.common.Common.StatusPB.Code;
import krpc.common.Common.UniqueIdPB;

/**
 * Metadata, fetched when it is first needed. Any thread may call any method.
 *
 * <p>A fetch is in the map from before it is sent, and completing it puts nothing there. So an
 * invalidation that removes it also keeps its answer out, however late that comes.
 */
final class MetadataCache {
  private record Key(Part part, TableNamePB name) {}

  /** A rough ratio of an answer's size on the heap to its size on the wire, and an entry's own. */
  private static final int HEAP_BYTES_PER_BYTE = 4;

  private static final int HEAP_BYTES_PER_ENTRY = 512;

  private final Function<GetPartialCatalogObjectRequestPB, GetPartialCatalogObjectResponsePB>
      source;
  private final Duration patience;
  private final ConcurrentMap<Key, CompletableFuture<GetPartialCatalogObjectResponsePB>> entries;
  private UniqueIdPB serviceId = UniqueIdPB.getDefaultInstance(); // Guarded by this.

  /** A caller waits for another's fetch for {@code patience} at most, and then makes its own. */
  MetadataCache(
      Function<GetPartialCatalogObjectRequestPB, GetPartialCatalogObjectResponsePB> source,
      long maxBytes,
      Duration patience) {
    this.source = source;
    this.patience = patience;
    AsyncCache<Key, GetPartialCatalogObjectResponsePB> cache =
        Caffeine.newBuilder()
            .maximumWeight(maxBytes)
            .weigher((Key key, GetPartialCatalogObjectResponsePB answer) -> weight(answer))
            .expireAfterAccess(Duration.ofHours(1))
            .executor(Runnable::run)
            .buildAsync();
    entries = cache.asMap();
  }

  List<String> databases() throws CatalogException {
    return get(Part.DATABASE_NAMES, TableNamePB.getDefaultInstance()).getNamesList();
  }

  List<String> tables(String database) throws CatalogException {
    return get(Part.TABLE_NAMES, Names.table(database, "")).getNamesList();
  }

  /**
   * With the files as they are now: nothing tells the catalog when another program changes them.
   */
  GetPartialCatalogObjectResponsePB tableAndFiles(TableNamePB name) throws CatalogException {
    GetPartialCatalogObjectResponsePB known = get(Part.TABLE_AND_FILES, name);
    if (isCurrent(known)) {
      return known;
    }
    // The table may have been replaced too, so both are fetched again.
    entries.remove(new Key(Part.TABLE_AND_FILES, name));
    return get(Part.TABLE_AND_FILES, name);
  }

  private static boolean isCurrent(GetPartialCatalogObjectResponsePB known) {
    try {
      return known.getFilesList().equals(FileListing.of(known.getTable().getLocation()));
    } catch (CatalogException e) {
      return false;
    }
  }

  /** Failures, "not found" among them, are shared by those who wait but are never kept. */
  GetPartialCatalogObjectResponsePB get(Part part, TableNamePB name) throws CatalogException {
    Key key = new Key(part, name);
    var mine = new CompletableFuture<GetPartialCatalogObjectResponsePB>();
    var shared = entries.putIfAbsent(key, mine);
    GetPartialCatalogObjectResponsePB answer =
        shared == null ? fetch(key, mine) : share(key, shared, mine);
    CatalogException.check(answer.getStatus());
    return answer;
  }

  /** Changes may come twice, and in any order. */
  synchronized void apply(ChangesPB changes) {
    VersionPB version = changes.getVersion();
    if (!version.getServiceId().equals(serviceId)) {
      serviceId = version.getServiceId();
      entries.clear();
    }
    for (InvalidationPB scope : changes.getInvalidationsList()) {
      if (scope.getTable().isEmpty()) {
        invalidateAll(key -> isInDatabase(key, scope.getDatabase()), version);
      } else {
        TableNamePB table = Names.table(scope.getDatabase(), scope.getTable());
        invalidate(new Key(Part.TABLE, table), version);
        invalidate(new Key(Part.TABLE_AND_FILES, table), version);
        invalidate(new Key(Part.TABLE_NAMES, Names.table(scope.getDatabase(), "")), version);
      }
    }
  }

  private GetPartialCatalogObjectResponsePB share(
      Key key,
      CompletableFuture<GetPartialCatalogObjectResponsePB> shared,
      CompletableFuture<GetPartialCatalogObjectResponsePB> mine)
      throws CatalogException {
    try {
      return shared.get(patience.toNanos(), TimeUnit.NANOSECONDS);
    } catch (TimeoutException | ExecutionException e) {
      entries.replace(key, shared, mine); // Those who come later need not wait for it either.
      return fetch(key, mine);
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
      throw new CatalogException(Code.ABORTED, "interrupted while waiting for metadata");
    }
  }

  private GetPartialCatalogObjectResponsePB fetch(
      Key key, CompletableFuture<GetPartialCatalogObjectResponsePB> future) {
    try {
      GetPartialCatalogObjectResponsePB answer =
          source.apply(
              GetPartialCatalogObjectRequestPB.newBuilder()
                  .setPart(key.part())
                  .setName(key.name())
                  .build());
      if (answer.getStatus().getCode() != Code.OK) {
        entries.remove(key, future);
      }
      future.complete(answer);
      return answer;
    } catch (RuntimeException | Error e) {
      future.completeExceptionally(e); // Caffeine then removes it.
      throw e;
    }
  }

  private void invalidateAll(Predicate<Key> affected, VersionPB version) {
    for (Key key : entries.keySet()) {
      if (affected.test(key)) {
        invalidate(key, version);
      }
    }
  }

  private void invalidate(Key key, VersionPB version) {
    entries.computeIfPresent(key, (same, entry) -> includes(entry, version) ? entry : null);
  }

  private static boolean includes(
      CompletableFuture<GetPartialCatalogObjectResponsePB> entry, VersionPB change) {
    if (!entry.isDone() || entry.isCompletedExceptionally()) {
      return false;
    }
    VersionPB fetched = entry.join().getVersion();
    return fetched.getServiceId().equals(change.getServiceId())
        && fetched.getNumber() >= change.getNumber();
  }

  private static boolean isInDatabase(Key key, String database) {
    return database.isEmpty()
        || key.part() == Part.DATABASE_NAMES
        || key.name().getDatabase().equals(database);
  }

  private static int weight(GetPartialCatalogObjectResponsePB answer) {
    return HEAP_BYTES_PER_ENTRY + HEAP_BYTES_PER_BYTE * answer.getSerializedSize();
  }
}
