package krpc.catalog;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.nio.file.Path;
import krpc.catalog.proto.ChangeResponsePB;
import krpc.catalog.proto.ExecDdlRequestPB;
import krpc.catalog.proto.GetPartialCatalogObjectRequestPB;
import krpc.catalog.proto.GetPartialCatalogObjectRequestPB.Part;
import krpc.catalog.proto.GetPartialCatalogObjectResponsePB;
import krpc.catalog.proto.MetastoreConfigPB;
import krpc.catalog.proto.UpdateCatalogRequestPB;
import krpc.common.Common.StatusPB.Code;
import krpc.sql.Statement;
import krpc.sql.StatementParser;
import org.junit.jupiter.api.function.Executable;

/** Drives a JniCatalog by SQL, and throws its failures. */
final class TestCatalog implements AutoCloseable {
  /** All tests share one metastore, and ctest gives them an empty working folder. */
  static final Path STATE_DIR = Path.of("the state #1").toAbsolutePath();

  private final JniCatalog catalog;

  TestCatalog(byte[] config) throws IOException, CatalogException {
    catalog = new JniCatalog(config);
  }

  static byte[] config(Object stateDir, String uri) {
    var config = MetastoreConfigPB.newBuilder().setStateDir(stateDir.toString()).setUri(uri);
    return config.build().toByteArray();
  }

  static void assertFails(Code code, String words, Executable call) {
    CatalogException failure = assertThrows(CatalogException.class, call);
    assertTrue(failure.getMessage().contains(words), failure.getMessage());
    assertEquals(code, failure.code());
  }

  ChangeResponsePB run(String sql) throws IOException, CatalogException {
    Statement statement = StatementParser.parse(sql, "default");
    return statement instanceof Statement.Reset reset
        ? checked(catalog.resetMetadata(reset.request().toByteArray()))
        : run(((Statement.Ddl) statement).request());
  }

  ChangeResponsePB run(ExecDdlRequestPB request) throws IOException, CatalogException {
    return checked(catalog.execDdl(request.toByteArray()));
  }

  ChangeResponsePB commit(String database, String table, String writeId)
      throws IOException, CatalogException {
    var request =
        UpdateCatalogRequestPB.newBuilder()
            .setTable(Names.table(database, table))
            .setWriteId(writeId);
    return commit(request);
  }

  ChangeResponsePB commit(UpdateCatalogRequestPB.Builder request)
      throws IOException, CatalogException {
    return checked(catalog.updateCatalog(request.build().toByteArray()));
  }

  GetPartialCatalogObjectResponsePB fetch(Part part, String database, String table)
      throws IOException, CatalogException {
    var request =
        GetPartialCatalogObjectRequestPB.newBuilder()
            .setPart(part)
            .setName(Names.table(database, table));
    var response =
        GetPartialCatalogObjectResponsePB.parseFrom(
            catalog.getPartialCatalogObject(request.build().toByteArray()));
    CatalogException.check(response.getStatus());
    return response;
  }

  Path location(String database, String table) throws IOException, CatalogException {
    String location = fetch(Part.TABLE, database, table).getTable().getLocation();
    return Path.of(location.substring("file:".length()));
  }

  @Override
  public void close() {
    catalog.close(new byte[0]);
  }

  private static ChangeResponsePB checked(byte[] bytes) throws IOException, CatalogException {
    ChangeResponsePB response = ChangeResponsePB.parseFrom(bytes);
    CatalogException.check(response.getStatus());
    return response;
  }
}
