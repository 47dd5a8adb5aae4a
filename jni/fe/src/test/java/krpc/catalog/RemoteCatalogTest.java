package krpc.catalog;

import static krpc.catalog.TestCatalog.assertFails;
import static org.junit.jupiter.api.Assertions.assertEquals;

import krpc.catalog.proto.GetPartialCatalogObjectRequestPB.Part;
import krpc.common.Common.StatusPB.Code;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;

class RemoteCatalogTest extends CatalogContract {
  private static LoopbackMetastore server;

  @BeforeAll
  static void startServer() throws Exception {
    server = newServer();
  }

  @AfterAll
  static void stopServer() throws Exception {
    server.close();
  }

  @Override
  byte[] config() {
    return server.config(new byte[0]);
  }

  @Test
  void replacesConnectionThatDiedIdle() throws Exception {
    server.closeConnections();
    assertEquals("created table d.t", catalog.run("CREATE TABLE d.t (a INT)").getSummary());
  }

  @Test
  void namesMetastoreThatHasGone() throws Exception {
    LoopbackMetastore doomed = newServer();
    byte[] config = doomed.config(new byte[0]);
    try (TestCatalog orphan = new TestCatalog(config)) {
      doomed.close();
      String words = "no answer from the metastore at thrift://127.0.0.1:";
      assertFails(Code.NETWORK_ERROR, words, () -> orphan.fetch(Part.DATABASE_NAMES, "", ""));
      assertFails(Code.NETWORK_ERROR, words, () -> new JniCatalog(config));
    }
  }

  private static LoopbackMetastore newServer() throws Exception {
    return new LoopbackMetastore(TestCatalog.config(TestCatalog.STATE_DIR, ""));
  }
}
