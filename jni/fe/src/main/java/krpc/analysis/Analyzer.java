package krpc.analysis;

import krpc.catalog.CatalogException;

/** Turns a query's text into logical algebra. Any thread may call it. */
public final class Analyzer {
  private Analyzer() {}

  /** {@code database} is that of tables that name none. */
  public static Query analyze(String sql, String database, Tables tables) throws CatalogException {
    throw Refusal.unsupported("a query").checked();
  }

  /** Loads the classes that the first query would wait for. */
  public static void warmUp() {
    Algebra.newCluster();
  }
}
