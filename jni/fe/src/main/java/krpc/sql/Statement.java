package krpc.sql;

import java.util.List;
import krpc.catalog.proto.CreateTablePB;
import krpc.catalog.proto.ExecDdlRequestPB;
import krpc.catalog.proto.ResetMetadataRequestPB;
import krpc.catalog.proto.SetOptionPB;
import krpc.catalog.proto.TableNamePB;

/** A parsed statement. Its names are in lower case, and each table has its database. */
public sealed interface Statement {
  /** One that needs a plan. */
  sealed interface Planned extends Statement {
    /** Its query, after spaces that keep it at its line and column. */
    String query();
  }

  /** SELECT, WITH or VALUES. */
  record Select(String query) implements Planned {}

  /** INSERT. It may name no columns. */
  record Insert(TableNamePB table, List<String> columns, String query) implements Planned {}

  /** CREATE TABLE AS. The table has no columns yet. */
  record CreateAs(CreateTablePB create, String query) implements Planned {}

  /** EXPLAIN. */
  record Explain(Planned statement, boolean analyze) implements Statement {}

  /** SET or RESET. */
  record SetOption(SetOptionPB option) implements Statement {}

  /** CREATE or DROP. */
  record Ddl(ExecDdlRequestPB request) implements Statement {}

  /** REFRESH or INVALIDATE METADATA. */
  record Reset(ResetMetadataRequestPB request) implements Statement {}

  /** USE. */
  record Use(String database) implements Statement {}

  /** SHOW DATABASES. */
  record ShowDatabases() implements Statement {}

  /** SHOW TABLES. */
  record ShowTables(String database) implements Statement {}

  /** DESCRIBE. */
  record Describe(TableNamePB table) implements Statement {}
}
