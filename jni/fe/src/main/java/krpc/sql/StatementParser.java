package krpc.sql;

import java.util.ArrayList;
import java.util.List;
import krpc.catalog.CatalogException;
import krpc.catalog.proto.CreateTablePB;
import krpc.catalog.proto.ExecDdlRequestPB;
import krpc.catalog.proto.ResetMetadataRequestPB;
import krpc.catalog.proto.SetOptionPB;
import krpc.catalog.proto.TableNamePB;
import krpc.catalog.proto.TablePB;

/** Parses a statement, except for its query. Each error has a line and a column. */
public final class StatementParser {
  private static final List<String> UNSUPPORTED =
      List.of(
          ("ALTER ANALYZE ATTACH BEGIN CALL COMMENT COMMIT COMPUTE COPY DELETE EXECUTE EXPORT GRANT"
               + " IMPORT INSTALL LOAD MERGE PIVOT PRAGMA PREPARE REVOKE ROLLBACK START SUMMARIZE"
               + " TRUNCATE UNPIVOT UPDATE UPSERT VACUUM")
              .split(" "));

  /** What may not follow CREATE or DROP. */
  private static final List<String> UNSUPPORTED_OBJECTS =
      List.of("FUNCTION INDEX MATERIALIZED ROLE SEQUENCE TEMP TEMPORARY USER VIEW".split(" "));

  private final Tokens tokens;
  private final String currentDatabase;

  private StatementParser(Tokens tokens, String currentDatabase) {
    this.tokens = tokens;
    this.currentDatabase = currentDatabase;
  }

  public static Statement parse(String sql, String currentDatabase) throws CatalogException {
    Tokens tokens = new Tokens(sql);
    Statement statement = new StatementParser(tokens, currentDatabase).statement();
    tokens.expectEnd();
    return statement;
  }

  private Statement statement() throws CatalogException {
    if (!tokens.accept("EXPLAIN")) {
      return unexplained();
    }
    boolean analyze = tokens.accept("ANALYZE");
    Token start = tokens.current();
    if (unexplained() instanceof Statement.Planned planned) {
      return new Statement.Explain(planned, analyze);
    }
    throw start.error("only a query, an INSERT or a CREATE TABLE AS can be explained");
  }

  private Statement unexplained() throws CatalogException {
    refuse("", UNSUPPORTED);
    if (startsQuery(tokens.current())) {
      return new Statement.Select(query());
    }
    tokens.allow("SELECT");
    if (tokens.accept("INSERT")) {
      return insert();
    }
    if (tokens.accept("CREATE")) {
      return create();
    }
    if (tokens.accept("DROP")) {
      return new Statement.Ddl(drop());
    }
    if (tokens.accept("USE")) {
      return new Statement.Use(tokens.plainName("database"));
    }
    if (tokens.accept("SHOW")) {
      return show();
    }
    if (tokens.accept("DESCRIBE")) {
      return new Statement.Describe(tableName());
    }
    if (tokens.accept("SET")) {
      return new Statement.SetOption(set());
    }
    if (tokens.accept("RESET")) {
      return new Statement.SetOption(SetOptionPB.newBuilder().setName(optionName()).build());
    }
    if (tokens.accept("REFRESH")) {
      return reset(tableName(), /* mustExist= */ true);
    }
    tokens.expect("INVALIDATE");
    tokens.expect("METADATA");
    return reset(
        tokens.atEnd() ? TableNamePB.getDefaultInstance() : tableName(), /* mustExist= */ false);
  }

  private void refuse(String before, List<String> keywords) throws CatalogException {
    for (String keyword : keywords) {
      if (tokens.current().is(keyword)) {
        throw tokens.current().error(before + keyword + " is not supported");
      }
    }
  }

  private static boolean startsQuery(Token token) {
    return token.is("SELECT", "WITH", "VALUES", "FROM", "(");
  }

  private String query() throws CatalogException {
    if (!startsQuery(tokens.current())) {
      List.of("SELECT", "WITH", "VALUES").forEach(tokens::allow);
      throw tokens.unexpected();
    }
    return tokens.rest();
  }

  private Statement insert() throws CatalogException {
    refuse("INSERT ", List.of("OVERWRITE"));
    tokens.expect("INTO");
    TableNamePB table = tableName();
    List<String> columns = new ArrayList<>();
    if (!(tokens.current().is("(") && startsQuery(tokens.following())) && tokens.accept("(")) {
      do {
        columns.add(tokens.name("column"));
      } while (tokens.accept(","));
      tokens.expect(")");
    }
    return new Statement.Insert(table, List.copyOf(columns), query());
  }

  private Statement create() throws CatalogException {
    refuse("CREATE ", UNSUPPORTED_OBJECTS);
    if (tokens.current().is("OR")) {
      throw tokens.current().error("CREATE OR REPLACE is not supported");
    }
    ExecDdlRequestPB.Builder request = ExecDdlRequestPB.newBuilder();
    if (tokens.accept("DATABASE")) {
      request
          .getCreateDatabaseBuilder()
          .setIfNotExists(tokens.condition("NOT", "EXISTS"))
          .setName(tokens.plainName("database"));
      return new Statement.Ddl(request.build());
    }
    boolean external = tokens.accept("EXTERNAL");
    tokens.expect("TABLE");
    CreateTablePB.Builder create =
        request.getCreateTableBuilder().setIfNotExists(tokens.condition("NOT", "EXISTS"));
    TablePB.Builder table = create.getTableBuilder().setName(tableName()).setExternal(external);
    TableParser.parse(tokens, table);

    Token next = tokens.current();
    if (tokens.accept("AS")) {
      Tokens.checkAt(next, () -> checkCreateAs(table));
      return new Statement.CreateAs(create.build(), query());
    }
    if (table.getColumnsCount() == 0 && (!external || table.getLocation().isEmpty())) {
      throw tokens.atEnd()
          ? next.error("only an EXTERNAL table with a LOCATION may leave out its columns")
          : tokens.unexpected();
    }
    return new Statement.Ddl(request.build());
  }

  private static void checkCreateAs(TablePB.Builder table) throws CatalogException {
    if (table.getColumnsCount() > 0) {
      throw CatalogException.invalid("CREATE TABLE AS takes its columns from the query");
    }
    if (table.getExternal() || !table.getLocation().isEmpty()) {
      throw CatalogException.invalid("CREATE TABLE AS is not supported with EXTERNAL or LOCATION");
    }
    if (table.getFormat() != TablePB.Format.PARQUET) {
      throw CatalogException.invalid("CREATE TABLE AS writes Parquet: CSV is not supported");
    }
  }

  private ExecDdlRequestPB drop() throws CatalogException {
    refuse("DROP ", UNSUPPORTED_OBJECTS);
    ExecDdlRequestPB.Builder request = ExecDdlRequestPB.newBuilder();
    if (tokens.accept("DATABASE")) {
      request
          .getDropDatabaseBuilder()
          .setIfExists(tokens.condition("EXISTS"))
          .setName(tokens.plainName("database"))
          .setCascade(!tokens.accept("RESTRICT") && tokens.accept("CASCADE"));
    } else {
      tokens.expect("TABLE");
      request.getDropTableBuilder().setIfExists(tokens.condition("EXISTS")).setName(tableName());
    }
    return request.build();
  }

  private Statement show() throws CatalogException {
    if (tokens.accept("DATABASES")) {
      return new Statement.ShowDatabases();
    }
    tokens.expect("TABLES");
    return new Statement.ShowTables(
        tokens.accept("IN") ? tokens.plainName("database") : currentDatabase);
  }

  private SetOptionPB set() throws CatalogException {
    SetOptionPB.Builder option = SetOptionPB.newBuilder();
    if (!tokens.atEnd()) {
      option.setName(optionName());
      if (tokens.accept("=") || tokens.accept("TO")) {
        option.setValue(tokens.value());
      }
    }
    return option.build();
  }

  private String optionName() throws CatalogException {
    return tokens.plainName("setting");
  }

  private static Statement reset(TableNamePB name, boolean mustExist) {
    var request = ResetMetadataRequestPB.newBuilder().setMustExist(mustExist);
    request.getScopeBuilder().setDatabase(name.getDatabase()).setTable(name.getTable());
    return new Statement.Reset(request.build());
  }

  private TableNamePB tableName() throws CatalogException {
    return tokens.tableName(currentDatabase);
  }
}
