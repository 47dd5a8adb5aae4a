package krpc.catalog;

import java.util.List;
import java.util.Optional;
import krpc.catalog.proto.TableNamePB;
import krpc.catalog.proto.TablePB;

/**
 * All that the catalog needs of a metastore. A change is durable when its method returns. Any
 * thread may call any method.
 */
interface Metastore extends AutoCloseable {
  List<String> databases() throws CatalogException;

  /** The database's folder, or nothing if there is no such database. */
  Optional<String> databaseLocation(String database) throws CatalogException;

  void createDatabase(String database) throws CatalogException;

  /** Drops a database that has no tables, and deletes no file. */
  void dropDatabase(String database) throws CatalogException;

  List<String> tables(String database) throws CatalogException;

  Optional<TablePB> table(TableNamePB name) throws CatalogException;

  /** Makes {@code folder} if need be. It is the table's location, unless that is a file. */
  void createTable(TablePB table, String folder) throws CatalogException;

  /** Deletes no file. */
  void dropTable(TableNamePB name) throws CatalogException;

  @Override
  void close();
}
