package krpc.analysis;

import krpc.catalog.CatalogException;
import krpc.catalog.proto.GetPartialCatalogObjectResponsePB;
import krpc.catalog.proto.TableNamePB;

/** Where the analyzer finds tables. It asks once for each table of a query. */
@FunctionalInterface
public interface Tables {
  /** The table with its files. Throws if there is none. */
  GetPartialCatalogObjectResponsePB get(TableNamePB name) throws CatalogException;
}
