package krpc.optimizer;

import com.github.benmanes.caffeine.cache.Cache;
import krpc.catalog.proto.DataFilePB;
import org.apache.calcite.rel.RelNode;

/**
 * Rewrites a query to do less work, and orders its joins. Statistics from Parquet footers choose
 * among plans that give the same rows; they never decide an answer. Thread-safe.
 */
public final class Optimizer {
  private final Cache<DataFilePB, Footer> footers = Footers.newCache();

  /** Takes a tree as {@code krpc.analysis.Analyzer} gives it. */
  public Optimized optimize(RelNode root) {
    return new Optimized(root, new Footers(footers));
  }
}
