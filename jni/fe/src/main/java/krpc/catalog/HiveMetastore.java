package krpc.catalog;

import java.util.List;
import java.util.Map;
import java.util.Optional;
import krpc.catalog.proto.MetastoreConfigPB;
import krpc.catalog.proto.TableNamePB;
import krpc.catalog.proto.TablePB;
import org.apache.hadoop.hive.metastore.api.Database;
import org.apache.hadoop.hive.metastore.api.GetTableRequest;
import org.apache.hadoop.hive.metastore.api.MetaException;
import org.apache.hadoop.hive.metastore.api.NoSuchObjectException;

/**
 * A Hive Metastore, through the Thrift interface that its handler and its remote stub share. Hive's
 * own client class is left out, as it reads tables by a method that later servers lack. A change is
 * durable when its method returns, and deletes no file. Any thread may call.
 */
class HiveMetastore implements AutoCloseable {
  private final HiveSession session;

  HiveMetastore(HiveSession session) {
    this.session = session;
  }

  static HiveMetastore open(MetastoreConfigPB config) throws CatalogException {
    if (config.getStateDir().isEmpty() == config.getUri().isEmpty()) {
      throw CatalogException.invalid("give either a state folder or a metastore's URI");
    }
    HiveSession session =
        new HiveSession(
            config.getUri().isEmpty()
                ? EmbeddedHive.in(config.getStateDir())
                : RemoteHive.at(config.getUri()));
    HiveMetastore metastore = new HiveMetastore(session);
    try {
      metastore.databases();
    } catch (CatalogException e) {
      metastore.close();
      throw e;
    }
    return metastore;
  }

  List<String> databases() throws CatalogException {
    return session.read(hive -> hive.get_all_databases());
  }

  Optional<String> databaseLocation(String database) throws CatalogException {
    return session.read(
        hive -> {
          try {
            return Optional.of(hive.get_database(database).getLocationUri());
          } catch (NoSuchObjectException e) {
            // Hive also throws this when it has failed to look.
            if (hive.get_all_databases().contains(database)) {
              throw new MetaException(e.getMessage());
            }
            return Optional.empty();
          }
        });
  }

  void createDatabase(String database) throws CatalogException {
    session.write(hive -> hive.create_database(new Database(database, null, null, Map.of())));
  }

  void dropDatabase(String database) throws CatalogException {
    session.write(
        hive -> hive.drop_database(database, /* deleteData= */ false, /* cascade= */ false));
  }

  List<String> tables(String database) throws CatalogException {
    return session.read(hive -> hive.get_all_tables(database));
  }

  Optional<TablePB> table(TableNamePB name) throws CatalogException {
    GetTableRequest request = new GetTableRequest(name.getDatabase(), name.getTable());
    return session.read(
        hive -> {
          try {
            return Optional.of(HiveTables.fromHive(hive.get_table_req(request).getTable()));
          } catch (NoSuchObjectException e) {
            return Optional.empty();
          }
        });
  }

  /** Makes {@code folder} if need be. It is the table's location, unless that is a file. */
  void createTable(TablePB table, String folder) throws CatalogException {
    session.write(hive -> hive.create_table(HiveTables.toHive(table, folder)));
  }

  void dropTable(TableNamePB name) throws CatalogException {
    session.write(
        hive -> hive.drop_table(name.getDatabase(), name.getTable(), /* deleteData= */ false));
  }

  @Override
  public void close() {
    session.close();
  }
}
