package krpc.catalog;

import static krpc.catalog.TestCatalog.assertFails;
import static org.junit.jupiter.api.Assertions.assertEquals;

import java.util.List;
import java.util.Optional;
import krpc.common.Common.StatusPB.Code;
import org.apache.hadoop.hive.metastore.api.Database;
import org.apache.hadoop.hive.metastore.api.NoSuchObjectException;
import org.apache.hadoop.hive.metastore.api.ThriftHiveMetastore;
import org.junit.jupiter.api.Test;

class HiveMetastoreTest {
  /** Answers as Hive does when its query for a database fails. */
  private static final class FailingHive extends ThriftHiveMetastore.Client
      implements HiveConnector {
    FailingHive() {
      super(null);
    }

    @Override
    public Database get_database(String name) throws NoSuchObjectException {
      throw new NoSuchObjectException(name + ": the pool has no connection");
    }

    @Override
    public List<String> get_all_databases() {
      return List.of("d");
    }

    @Override
    public ThriftHiveMetastore.Iface connection() {
      return this;
    }

    @Override
    public void disconnect() {}

    @Override
    public String description() {
      return "the metastore";
    }
  }

  @Test
  void databaseThatCannotBeReadIsNotTakenForAbsent() throws Exception {
    try (HiveMetastore metastore = new HiveMetastore(new HiveSession(new FailingHive()))) {
      assertFails(Code.RUNTIME_ERROR, "no connection", () -> metastore.databaseLocation("d"));
      assertEquals(Optional.empty(), metastore.databaseLocation("e"));
    }
  }
}
