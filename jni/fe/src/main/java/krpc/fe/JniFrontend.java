package krpc.fe;

import com.google.protobuf.InvalidProtocolBufferException;
import java.time.Duration;
import java.util.List;
import krpc.catalog.CatalogException;
import krpc.catalog.ColumnTypes;
import krpc.catalog.FileListing;
import krpc.catalog.proto.ChangesPB;
import krpc.catalog.proto.ColumnPB;
import krpc.catalog.proto.ExecRequestPB;
import krpc.catalog.proto.FrontendConfigPB;
import krpc.catalog.proto.GetPartialCatalogObjectRequestPB.Part;
import krpc.catalog.proto.StatementPB;
import krpc.catalog.proto.TableNamePB;
import krpc.catalog.proto.TextResultPB;
import krpc.sql.SqlText;
import krpc.sql.Statement;
import krpc.sql.StatementParser;

/**
 * What a coordinator calls. Each method takes and gives a serialized message. Any thread may call
 * any method.
 */
public final class JniFrontend {
  private final MetadataCache cache;
  private final Queries queries;

  /** Takes a FrontendConfigPB. */
  public JniFrontend(byte[] bytes) throws InvalidProtocolBufferException {
    FrontendConfigPB config = FrontendConfigPB.parseFrom(bytes);
    cache =
        new MetadataCache(
            request -> FeSupport.getPartialCatalogObject(config.getCatalog(), request),
            config.getCacheBytes() > 0
                ? config.getCacheBytes()
                : Runtime.getRuntime().maxMemory() / 4,
            Duration.ofMillis(config.getSharedFetchPatienceMs()));
    queries = new Queries(cache);
    Queries.warmUp();
  }

  /** StatementPB to ExecRequestPB. It changes nothing. */
  public byte[] createExecRequest(byte[] bytes) throws InvalidProtocolBufferException {
    StatementPB request = StatementPB.parseFrom(bytes);
    try {
      String sql = SqlText.decode(request.getSql());
      return analyze(StatementParser.parse(sql, request.getDatabase()), request)
          .build()
          .toByteArray();
    } catch (CatalogException e) {
      return ExecRequestPB.newBuilder().setStatus(e.toStatus()).build().toByteArray();
    }
  }

  /** ChangesPB to NothingPB. Once it returns, no look-up sees what came before the changes. */
  public byte[] applyChanges(byte[] bytes) throws InvalidProtocolBufferException {
    cache.apply(ChangesPB.parseFrom(bytes));
    return new byte[0];
  }

  /** Whether a change is possible is left to the catalog, as the cache may be behind. */
  private ExecRequestPB.Builder analyze(Statement statement, StatementPB session)
      throws CatalogException {
    if (statement instanceof Statement.Planned planned) {
      return queries.run(planned, session);
    }
    if (statement instanceof Statement.Explain explain) {
      return queries.explain(explain, session);
    }
    ExecRequestPB.Builder request = ExecRequestPB.newBuilder();
    if (statement instanceof Statement.SetOption set) {
      return request.setSetOption(set.option());
    }
    if (statement instanceof Statement.Ddl ddl) {
      return request
          .setDdl(ddl.request())
          .addAllFiles(FileListing.ofNew(ddl.request().getCreateTable().getTable()));
    }
    if (statement instanceof Statement.Reset reset) {
      return request.setResetMetadata(reset.request());
    }
    if (statement instanceof Statement.Use use) {
      cache.tables(use.database()); // Throws if there is no such database.
      return request.setUseDatabase(use.database());
    }
    if (statement instanceof Statement.ShowTables show) {
      return request.setResult(names(cache.tables(show.database())));
    }
    if (statement instanceof Statement.Describe describe) {
      return request.setResult(columns(describe.table()));
    }
    if (statement instanceof Statement.ShowDatabases) {
      return request.setResult(names(cache.databases()));
    }
    throw new IllegalStateException("no analysis for " + statement);
  }

  private static TextResultPB.Builder names(List<String> names) {
    return Queries.oneColumn("name", names);
  }

  private TextResultPB.Builder columns(TableNamePB table) throws CatalogException {
    TextResultPB.Builder result = TextResultPB.newBuilder().addColumns("name").addColumns("type");
    for (ColumnPB column : cache.get(Part.TABLE, table).getTable().getColumnsList()) {
      result
          .addRowsBuilder()
          .addValues(column.getName())
          .addValues(ColumnTypes.toText(column.getType()));
    }
    return result;
  }
}
