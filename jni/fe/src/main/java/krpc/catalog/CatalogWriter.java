package krpc.catalog;

import java.util.HashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import krpc.catalog.TableFiles.Content;
import krpc.catalog.proto.ColumnPB;
import krpc.catalog.proto.CreateDatabasePB;
import krpc.catalog.proto.CreateTablePB;
import krpc.catalog.proto.DropDatabasePB;
import krpc.catalog.proto.DropTablePB;
import krpc.catalog.proto.TableNamePB;
import krpc.catalog.proto.TablePB;
import krpc.catalog.proto.UpdateCatalogRequestPB;
import krpc.common.Common.StatusPB.Code;

/** Checks changes and makes them. Each method returns a summary. Only one may run at a time. */
final class CatalogWriter {
  private static final int MAX_COLUMNS = 2_000;

  private final Metastore metastore;
  private final TableFiles files;
  private final CatalogReader reader;

  CatalogWriter(Metastore metastore, TableFiles files, CatalogReader reader) {
    this.metastore = metastore;
    this.files = files;
    this.reader = reader;
  }

  String createDatabase(CreateDatabasePB request) throws CatalogException {
    String name = request.getName();
    Names.checkPlain("database", name);
    if (metastore.databaseLocation(name).isPresent()) {
      return exists("database " + name, request.getIfNotExists());
    }
    metastore.createDatabase(name);
    return "created database " + name;
  }

  String dropDatabase(DropDatabasePB request) throws CatalogException {
    String name = request.getName();
    Names.checkPlain("database", name);
    if (name.equals("default")) {
      throw CatalogException.invalid("database default cannot be dropped");
    }
    if (request.getIfExists() && metastore.databaseLocation(name).isEmpty()) {
      return "database " + name + " does not exist";
    }
    final String location = reader.databaseLocation(name);
    List<String> tables = metastore.tables(name);
    if (!tables.isEmpty() && !request.getCascade()) {
      throw new CatalogException(
          Code.ILLEGAL_STATE, "database " + name + " has tables: drop them, or add CASCADE");
    }
    // Hive's own cascade deletes the database's whole folder, with any external table's files.
    for (String tableName : tables) {
      Optional<TablePB> table = metastore.table(Names.table(name, tableName));
      if (table.isPresent()) {
        metastore.dropTable(table.get());
      }
    }
    metastore.dropDatabase(name);
    return tidy(location, "dropped database " + name);
  }

  String createTable(CreateTablePB request) throws CatalogException {
    TablePB table = request.getTable();
    TableNamePB name = table.getName();
    checkDefinition(table);
    String databaseFolder = reader.databaseLocation(name.getDatabase());
    if (metastore.table(name).isPresent()) {
      return exists("table " + Names.text(name), request.getIfNotExists());
    }
    String location =
        table.getLocation().isEmpty()
            ? files.unusedFolder(databaseFolder, name.getTable())
            : TableFiles.normalize(table.getLocation());
    Content content = files.contentOf(location);
    if (!table.getExternal() && (content == Content.FOLDER || content == Content.FILE)) {
      throw CatalogException.invalid(
          "DROP TABLE would delete what is already at %s: use CREATE EXTERNAL TABLE"
              .formatted(Names.quoted(location)));
    }
    TablePB placed = table.toBuilder().setLocation(location).build();
    String summary = "created table " + Names.text(name);
    if (content != Content.FILE) {
      metastore.createTable(placed, location);
      return summary;
    }
    String standIn = files.unusedFolder(databaseFolder, name.getTable());
    metastore.createTable(placed, standIn);
    return tidy(standIn, summary);
  }

  String dropTable(DropTablePB request) throws CatalogException {
    TableNamePB name = request.getName();
    Names.check(name);
    if (request.getIfExists() && metastore.table(name).isEmpty()) {
      return "table " + Names.text(name) + " does not exist";
    }
    metastore.dropTable(reader.table(name));
    return "dropped table " + Names.text(name);
  }

  String commitFiles(UpdateCatalogRequestPB request) throws CatalogException {
    Names.checkPlain("write", request.getWriteId());
    files.commit(reader.tableOfFiles(request.getTable()).getLocation(), request.getWriteId());
    return "added files to table " + Names.text(request.getTable());
  }

  /** Deletes an empty folder after a change, which has succeeded even if this does not. */
  private String tidy(String folder, String summary) {
    try {
      files.deleteIfEmpty(folder);
      return summary;
    } catch (CatalogException e) {
      return summary + ", but " + e.getMessage();
    }
  }

  private static String exists(String what, boolean allowed) throws CatalogException {
    String words = what + " already exists";
    if (!allowed) {
      throw new CatalogException(Code.ALREADY_PRESENT, words);
    }
    return words;
  }

  private static void checkDefinition(TablePB table) throws CatalogException {
    Names.check(table.getName());
    if (table.getFormat() != TablePB.Format.PARQUET && table.getFormat() != TablePB.Format.CSV) {
      throw CatalogException.invalid("a table must be stored as Parquet or CSV");
    }
    if (table.getColumnsCount() == 0 || table.getColumnsCount() > MAX_COLUMNS) {
      throw CatalogException.invalid("a table must have from 1 to " + MAX_COLUMNS + " columns");
    }
    Set<String> seen = new HashSet<>();
    for (ColumnPB column : table.getColumnsList()) {
      Names.checkColumn(column.getName());
      ColumnTypes.check(column.getType());
      if (!seen.add(column.getName())) {
        throw CatalogException.invalid("two columns are named " + Names.quoted(column.getName()));
      }
    }
  }
}
