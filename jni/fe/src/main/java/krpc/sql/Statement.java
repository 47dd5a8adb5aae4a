package krpc.sql;

import krpc.catalog.proto.ExecDdlRequestPB;
import krpc.catalog.proto.ResetMetadataRequestPB;
import krpc.catalog.proto.TableNamePB;

/** A parsed statement. Its names are in lower case, and each table has its database. */
public sealed interface Statement {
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
