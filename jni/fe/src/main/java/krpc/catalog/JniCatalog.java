package krpc.catalog;

import com.google.protobuf.InvalidProtocolBufferException;
import java.util.concurrent.Semaphore;
import krpc.catalog.CatalogWriter.Outcome;
import krpc.catalog.proto.ChangeResponsePB;
import krpc.catalog.proto.ExecDdlRequestPB;
import krpc.catalog.proto.GetPartialCatalogObjectRequestPB;
import krpc.catalog.proto.GetPartialCatalogObjectResponsePB;
import krpc.catalog.proto.InvalidationPB;
import krpc.catalog.proto.MetastoreConfigPB;
import krpc.catalog.proto.ResetMetadataRequestPB;
import krpc.catalog.proto.TableNamePB;
import krpc.catalog.proto.UpdateCatalogRequestPB;
import krpc.common.Common.StatusPB.Code;

/**
 * What CatalogService calls. Each method takes and gives a serialized message, and reports a
 * failure in its status. Versions are the service's to add. Any thread may call any method, until
 * {@link #close}.
 */
public final class JniCatalog {
  private interface Change {
    Outcome make() throws CatalogException;
  }

  private final Semaphore writing = new Semaphore(1, /* fair= */ true);
  private final HiveMetastore metastore;
  private final CatalogReader reader;
  private final CatalogWriter writer;

  /** Takes a MetastoreConfigPB, and opens that metastore. */
  public JniCatalog(byte[] config) throws InvalidProtocolBufferException, CatalogException {
    metastore = HiveMetastore.open(MetastoreConfigPB.parseFrom(config));
    reader = new CatalogReader(metastore);
    writer = new CatalogWriter(metastore, reader);
  }

  /** NothingPB to NothingPB. */
  public byte[] close(byte[] nothing) {
    metastore.close();
    return nothing;
  }

  /** ExecDdlRequestPB to ChangeResponsePB. */
  public byte[] execDdl(byte[] bytes) throws InvalidProtocolBufferException {
    ExecDdlRequestPB request = ExecDdlRequestPB.parseFrom(bytes);
    return switch (request.getStatementCase()) {
      case CREATE_DATABASE ->
          write(
              scope(request.getCreateDatabase().getName(), ""),
              () -> writer.createDatabase(request.getCreateDatabase()));
      case DROP_DATABASE ->
          write(
              scope(request.getDropDatabase().getName(), ""),
              () -> writer.dropDatabase(request.getDropDatabase()));
      case CREATE_TABLE ->
          write(
              scope(request.getCreateTable().getTable().getName()),
              () -> writer.createTable(request.getCreateTable()));
      case DROP_TABLE ->
          write(
              scope(request.getDropTable().getName()),
              () -> writer.dropTable(request.getDropTable()));
      case STATEMENT_NOT_SET ->
          ChangeResponsePB.newBuilder()
              .setStatus(CatalogException.invalid("the request has no known statement").toStatus())
              .build()
              .toByteArray();
    };
  }

  /** UpdateCatalogRequestPB to ChangeResponsePB. */
  public byte[] updateCatalog(byte[] bytes) throws InvalidProtocolBufferException {
    UpdateCatalogRequestPB request = UpdateCatalogRequestPB.parseFrom(bytes);
    return write(scope(request.getTable()), () -> writer.commitFiles(request));
  }

  /** ResetMetadataRequestPB to ChangeResponsePB. */
  public byte[] resetMetadata(byte[] bytes) throws InvalidProtocolBufferException {
    ResetMetadataRequestPB request = ResetMetadataRequestPB.parseFrom(bytes);
    InvalidationPB scope = request.getScope();
    return answer(
        scope,
        () -> {
          if (scope.getDatabase().isEmpty() && scope.getTable().isEmpty()) {
            return new Outcome("invalidated all metadata", false);
          }
          Names.checkPlain("database", scope.getDatabase());
          if (scope.getTable().isEmpty()) {
            return new Outcome("invalidated database " + scope.getDatabase(), false);
          }
          TableNamePB name = Names.table(scope.getDatabase(), scope.getTable());
          Names.check(name);
          if (request.getMustExist()) {
            reader.table(name);
          }
          return new Outcome("invalidated table " + Names.text(name), false);
        });
  }

  /** GetPartialCatalogObjectRequestPB to GetPartialCatalogObjectResponsePB. */
  public byte[] getPartialCatalogObject(byte[] bytes) throws InvalidProtocolBufferException {
    try {
      return reader.fetch(GetPartialCatalogObjectRequestPB.parseFrom(bytes)).toByteArray();
    } catch (CatalogException e) {
      return GetPartialCatalogObjectResponsePB.newBuilder()
          .setStatus(e.toStatus())
          .build()
          .toByteArray();
    }
  }

  private byte[] write(InvalidationPB scope, Change change) {
    return answer(
        scope,
        () -> {
          HiveSession.takeTurn(writing, "the catalog");
          try {
            return change.make();
          } finally {
            writing.release();
          }
        });
  }

  private static byte[] answer(InvalidationPB scope, Change change) {
    ChangeResponsePB.Builder response = ChangeResponsePB.newBuilder();
    boolean refused = false;
    try {
      Outcome outcome = change.make();
      response.setSummary(outcome.summary()).setSkipped(outcome.skipped());
    } catch (CatalogException e) {
      response.setStatus(e.toStatus());
      refused = e.code() == Code.INVALID_ARGUMENT;
    }
    // Any other failure may have changed something, or shown that a cache is behind.
    if (!refused && isShort(scope)) {
      response.getChangesBuilder().addInvalidations(scope);
    }
    return response.build().toByteArray();
  }

  /** A longer name belongs to nothing, and would only swell the service's log of changes. */
  private static boolean isShort(InvalidationPB scope) {
    return Math.max(scope.getDatabase().length(), scope.getTable().length()) <= Names.MAX_LENGTH;
  }

  private static InvalidationPB scope(TableNamePB name) {
    return scope(name.getDatabase(), name.getTable());
  }

  private static InvalidationPB scope(String database, String table) {
    return InvalidationPB.newBuilder().setDatabase(database).setTable(table).build();
  }
}
