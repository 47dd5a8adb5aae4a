package krpc.optimizer;

import com.github.benmanes.caffeine.cache.Cache;
import com.github.benmanes.caffeine.cache.Caffeine;
import java.util.Optional;
import krpc.catalog.proto.DataFilePB;

/** One query's access to footers, which bounds how much it reads. Not thread-safe. */
final class Footers {
  static final int MAX_READS = 1024;

  private static final long MAX_READ_BYTES = 64 << 20;
  private static final long CACHE_BYTES = 32 << 20;

  private final Cache<DataFilePB, Footer> cache;
  private final FooterReader reader = new FooterReader();
  private int reads;

  Footers(Cache<DataFilePB, Footer> cache) {
    this.cache = cache;
  }

  /** For all queries. A key holds a file's path, size and time of change. */
  static Cache<DataFilePB, Footer> newCache() {
    return Caffeine.newBuilder()
        .executor(Runnable::run)
        .maximumWeight(CACHE_BYTES)
        .weigher(
            (DataFilePB file, Footer footer) ->
                256
                    + file.getSerializedSize()
                    + 40 * footer.rowGroups().size()
                    + footer.columns().keySet().stream().mapToInt(n -> 200 + n.length()).sum())
        .build();
  }

  static String localPath(DataFilePB file) {
    String path = file.getPath();
    return path.startsWith("file:") ? path.substring("file:".length()) : path;
  }

  /** Empty if the footer cannot be read, or the query has read its share. */
  Optional<Footer> get(DataFilePB file) {
    Footer cached = cache.getIfPresent(file);
    if (cached != null || reads == MAX_READS || reader.bytesRead() >= MAX_READ_BYTES) {
      return Optional.ofNullable(cached);
    }
    reads++;
    Optional<Footer> footer = reader.read(localPath(file));
    footer.ifPresent(read -> cache.put(file, read));
    return footer;
  }
}
