package krpc.sql;

import java.util.List;
import krpc.catalog.CatalogException;
import krpc.catalog.ColumnTypes;
import krpc.catalog.Names;
import krpc.catalog.proto.ColumnPB;
import krpc.catalog.proto.ColumnTypePB;
import krpc.catalog.proto.ColumnTypePB.Kind;
import krpc.catalog.proto.ExecDdlRequestPB;
import krpc.catalog.proto.ResetMetadataRequestPB;
import krpc.catalog.proto.TableNamePB;
import krpc.catalog.proto.TablePB;

/** Parses the statements about metadata. Each error has a line and a column. */
public final class DdlParser {
  private static final List<Kind> PLAIN_TYPES =
      List.of(
          Kind.BOOLEAN,
          Kind.TINYINT,
          Kind.SMALLINT,
          Kind.INT,
          Kind.BIGINT,
          Kind.FLOAT,
          Kind.DOUBLE,
          Kind.DATE,
          Kind.TIMESTAMP);

  private static final List<String> UNSUPPORTED =
      List.of("SELECT", "WITH", "VALUES", "INSERT", "UPDATE", "DELETE", "ALTER", "EXPLAIN");

  private final Tokens tokens;
  private final String currentDatabase;

  private DdlParser(Tokens tokens, String currentDatabase) {
    this.tokens = tokens;
    this.currentDatabase = currentDatabase;
  }

  public static Statement parse(String sql, String currentDatabase) throws CatalogException {
    Tokens tokens = new Tokens(sql);
    Statement statement = new DdlParser(tokens, currentDatabase).statement();
    tokens.expectEnd();
    return statement;
  }

  private Statement statement() throws CatalogException {
    for (String keyword : UNSUPPORTED) {
      if (tokens.current().is(keyword)) {
        throw tokens.current().error(keyword + " is not supported");
      }
    }
    if (tokens.accept("CREATE")) {
      return new Statement.Ddl(create());
    }
    if (tokens.accept("DROP")) {
      return new Statement.Ddl(drop());
    }
    if (tokens.accept("USE")) {
      return new Statement.Use(plainName("database"));
    }
    if (tokens.accept("SHOW")) {
      return show();
    }
    if (tokens.accept("DESCRIBE")) {
      return new Statement.Describe(tableName());
    }
    if (tokens.accept("REFRESH")) {
      return reset(tableName(), /* mustExist= */ true);
    }
    tokens.expect("INVALIDATE");
    tokens.expect("METADATA");
    return reset(
        tokens.atEnd() ? TableNamePB.getDefaultInstance() : tableName(), /* mustExist= */ false);
  }

  private ExecDdlRequestPB create() throws CatalogException {
    ExecDdlRequestPB.Builder request = ExecDdlRequestPB.newBuilder();
    if (tokens.accept("DATABASE")) {
      request
          .getCreateDatabaseBuilder()
          .setIfNotExists(condition("NOT", "EXISTS"))
          .setName(plainName("database"));
      return request.build();
    }
    boolean external = tokens.accept("EXTERNAL");
    tokens.expect("TABLE");
    request
        .getCreateTableBuilder()
        .setIfNotExists(condition("NOT", "EXISTS"))
        .setTable(table().setExternal(external));
    return request.build();
  }

  private ExecDdlRequestPB drop() throws CatalogException {
    ExecDdlRequestPB.Builder request = ExecDdlRequestPB.newBuilder();
    if (tokens.accept("DATABASE")) {
      request
          .getDropDatabaseBuilder()
          .setIfExists(condition("EXISTS"))
          .setName(plainName("database"))
          .setCascade(!tokens.accept("RESTRICT") && tokens.accept("CASCADE"));
    } else {
      tokens.expect("TABLE");
      request.getDropTableBuilder().setIfExists(condition("EXISTS")).setName(tableName());
    }
    return request.build();
  }

  private Statement show() throws CatalogException {
    if (tokens.accept("DATABASES")) {
      return new Statement.ShowDatabases();
    }
    tokens.expect("TABLES");
    return new Statement.ShowTables(tokens.accept("IN") ? plainName("database") : currentDatabase);
  }

  private static Statement reset(TableNamePB name, boolean mustExist) {
    var request = ResetMetadataRequestPB.newBuilder().setMustExist(mustExist);
    request.getScopeBuilder().setDatabase(name.getDatabase()).setTable(name.getTable());
    return new Statement.Reset(request.build());
  }

  /** IF and then {@code words}, or nothing. */
  private boolean condition(String... words) throws CatalogException {
    if (!tokens.accept("IF")) {
      return false;
    }
    for (String word : words) {
      tokens.expect(word);
    }
    return true;
  }

  private TablePB.Builder table() throws CatalogException {
    TablePB.Builder table = TablePB.newBuilder().setName(tableName());
    tokens.expect("(");
    do {
      table.addColumns(column());
    } while (tokens.accept(","));
    tokens.expect(")");

    boolean locationFirst = location(table);
    table.setFormat(tokens.accept("STORED") ? format() : TablePB.Format.PARQUET);
    if (!locationFirst) {
      location(table);
    }
    return table;
  }

  private TablePB.Format format() throws CatalogException {
    tokens.expect("AS");
    if (tokens.accept("PARQUET")) {
      return TablePB.Format.PARQUET;
    }
    tokens.expect("CSV");
    return TablePB.Format.CSV;
  }

  private boolean location(TablePB.Builder table) throws CatalogException {
    if (!tokens.accept("LOCATION")) {
      return false;
    }
    Token start = tokens.current();
    table.setLocation(tokens.string());
    if (table.getLocation().isEmpty()) {
      throw start.error("the location is empty");
    }
    return true;
  }

  private ColumnPB column() throws CatalogException {
    Token nameStart = tokens.current();
    String name = tokens.name("column");
    Tokens.checkAt(nameStart, () -> Names.checkColumn(name));
    Token typeStart = tokens.current();
    ColumnTypePB type = type();
    Tokens.checkAt(typeStart, () -> ColumnTypes.check(type));
    return ColumnPB.newBuilder().setName(name).setType(type).build();
  }

  private ColumnTypePB type() throws CatalogException {
    for (Kind kind : PLAIN_TYPES) {
      if (tokens.accept(kind.name())) {
        return ColumnTypes.of(kind);
      }
    }
    if (tokens.accept("INTEGER")) {
      return ColumnTypes.of(Kind.INT);
    }
    if (tokens.accept("DECIMAL")) {
      return tokens.accept("(")
          ? closed(ColumnTypes.decimal(tokens.number(), tokens.accept(",") ? tokens.number() : 0))
          : ColumnTypes.DEFAULT_DECIMAL;
    }
    if (tokens.accept("STRING") || tokens.accept("VARCHAR")) {
      return tokens.accept("(")
          ? closed(ColumnTypes.varchar(tokens.number()))
          : ColumnTypes.of(Kind.STRING);
    }
    throw tokens.unexpected();
  }

  private ColumnTypePB closed(ColumnTypePB type) throws CatalogException {
    tokens.expect(")");
    return type;
  }

  private TableNamePB tableName() throws CatalogException {
    if (!tokens.following().is(".")) {
      return Names.table(currentDatabase, plainName("table"));
    }
    String database = plainName("database");
    tokens.expect(".");
    return Names.table(database, plainName("table"));
  }

  private String plainName(String what) throws CatalogException {
    Token start = tokens.current();
    String name = tokens.name(what);
    Tokens.checkAt(start, () -> Names.checkPlain(what, name));
    return name;
  }
}
