package krpc.catalog;

import static java.nio.file.StandardOpenOption.CREATE;
import static java.nio.file.StandardOpenOption.WRITE;

import java.io.IOException;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.InvalidPathException;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.SQLException;
import krpc.common.Common.StatusPB.Code;
import org.apache.hadoop.hive.conf.HiveConf;
import org.apache.hadoop.hive.metastore.HiveMetaStore.HMSHandler;
import org.apache.thrift.TException;

/** Hive's metastore in this process, on a Derby database in a state folder. */
final class EmbeddedHive implements HiveConnector {
  private static final String DERBY_LOG = "derby.stream.error.file";
  private static final String DERBY_HAS_SHUT_DOWN = "08006";

  // Hive keeps its way to the database in a static field, and never closes it. So a process can use
  // one folder, and holds its lock until it ends.
  private static Path claimedFolder;
  private static FileChannel lockFile;

  private final Path folder;
  private HMSHandler handler;

  private EmbeddedHive(Path folder) {
    this.folder = folder;
  }

  static EmbeddedHive in(String stateDir) throws CatalogException {
    try {
      checkSpelling(stateDir);
      Path folder = Files.createDirectories(Path.of(stateDir)).toRealPath();
      checkSpelling(folder.toString());
      boolean formatted = StateFormat.check(folder);
      claim(folder);
      if (!formatted) {
        StateFormat.write(folder);
      }
      return new EmbeddedHive(folder);
    } catch (IOException | InvalidPathException e) {
      throw new CatalogException(
          Code.IO_ERROR,
          "cannot use the state folder %s (%s)"
              .formatted(Names.quoted(stateDir), e.getClass().getSimpleName()),
          e);
    }
  }

  @Override
  public HMSHandler connection() throws TException, CatalogException {
    if (handler == null) {
      if (System.getProperty(DERBY_LOG) == null) {
        System.setProperty(DERBY_LOG, folder.resolve("derby.log").toString());
      }
      Path database = folder.resolve("metastore");
      if (Files.exists(database)) {
        followMove(database);
      } else {
        createDatabase(database);
      }
      handler = new HMSHandler("krpc", configuration(database));
    }
    return handler;
  }

  @Override
  public void disconnect() {
    try {
      if (handler != null) {
        handler.shutdown();
      }
    } catch (RuntimeException e) {
      // It cannot close a transaction that failed, but must not use it again.
      HMSHandler.removeRawStore();
    }
    handler = null;
  }

  @Override
  public String description() {
    return "the metastore in " + Names.quoted(folder.toString());
  }

  /** The first would end the path in Derby's URL, and Hadoop takes the second for a variable. */
  private static void checkSpelling(String path) throws CatalogException {
    if (path.contains(";") || path.contains("${")) {
      throw CatalogException.invalid(
          "the path of the state folder may not have ; or ${ in it: " + Names.quoted(path));
    }
  }

  private static synchronized void claim(Path folder) throws IOException, CatalogException {
    if (folder.equals(claimedFolder)) {
      return;
    }
    if (lockFile != null) {
      throw new CatalogException(
          Code.ILLEGAL_STATE,
          "a process can embed only one metastore, and this one has opened "
              + Names.quoted(claimedFolder.toString()));
    }
    FileChannel file = FileChannel.open(folder.resolve("metastore.lock"), CREATE, WRITE);
    if (file.tryLock() == null) {
      file.close();
      throw new CatalogException(
          Code.ILLEGAL_STATE,
          "another process is using the metastore in " + Names.quoted(folder.toString()));
    }
    lockFile = file;
    claimedFolder = folder;
  }

  /** Under another name first, because Derby can neither open nor replace a half-made database. */
  private void createDatabase(Path database) throws CatalogException {
    Path draft = database.resolveSibling("metastore.new");
    try {
      TableFiles.delete(draft);
      DriverManager.getConnection(url(draft) + ";create=true").close();
      shutDown(draft);
      TableFiles.syncWayTo(Files.move(draft, database, StandardCopyOption.ATOMIC_MOVE));
    } catch (IOException | SQLException e) {
      throw new CatalogException(Code.IO_ERROR, "cannot create " + description(), e);
    }
  }

  private void followMove(Path database) throws CatalogException {
    try (Connection connection = DriverManager.getConnection(url(database))) {
      // Derby starts so on a full disk, and would stay so.
      if (connection.isReadOnly()) {
        shutDown(database);
        throw new SQLException("it cannot be written: is its disk full?");
      }
      WarehouseMove.follow(connection, warehouse());
    } catch (SQLException e) {
      throw new CatalogException(Code.IO_ERROR, "cannot open " + description(), e);
    }
  }

  private String warehouse() {
    return "file:" + folder.resolve("warehouse");
  }

  private static void shutDown(Path database) throws SQLException {
    try {
      DriverManager.getConnection(url(database) + ";shutdown=true").close();
    } catch (SQLException e) {
      if (!DERBY_HAS_SHUT_DOWN.equals(e.getSQLState())) {
        throw e;
      }
    }
  }

  private static String url(Path database) {
    return "jdbc:derby:" + database;
  }

  private HiveConf configuration(Path database) {
    // A hive-site.xml on the class path describes some other metastore.
    HiveConf.setHiveSiteLocation(null);
    HiveConf conf = new HiveConf();
    conf.set("javax.jdo.option.ConnectionURL", url(database));
    conf.set("hive.metastore.warehouse.dir", warehouse());
    // The jars have no script for the schema, so DataNucleus makes it.
    conf.setBoolean("datanucleus.schema.autoCreateAll", true);
    conf.setBoolean("hive.metastore.schema.verification", false);
    // While Derby is down, a pool would make each call wait rather than fail.
    conf.set("datanucleus.connectionPoolingType", "None");
    // With this on, each new folder's permissions are copied by child processes.
    conf.setBoolean("hive.warehouse.subdir.inherit.perms", false);
    // Or creating a table lists every file under its location, while all other calls wait.
    conf.setBoolean("hive.stats.autogather", false);
    return conf;
  }
}
