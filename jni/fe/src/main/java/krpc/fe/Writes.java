package krpc.fe;

import java.util.List;
import java.util.Locale;
import java.util.UUID;
import krpc.catalog.CatalogException;
import krpc.catalog.Names;
import krpc.catalog.TableDefinitions;
import krpc.catalog.proto.ColumnPB;
import krpc.catalog.proto.CreateTablePB;
import krpc.catalog.proto.DataFilePB;
import krpc.catalog.proto.GetPartialCatalogObjectRequestPB.Part;
import krpc.catalog.proto.TableNamePB;
import krpc.catalog.proto.TablePB;
import krpc.catalog.proto.UpdateCatalogRequestPB;
import krpc.catalog.proto.WritePB;
import krpc.common.Common.StatusPB.Code;

/** Where INSERT and CREATE TABLE AS put their files, and how those are committed. */
final class Writes {
  private final MetadataCache cache;

  Writes(MetadataCache cache) {
    this.cache = cache;
  }

  /** The table, if files can be added to it. */
  TablePB target(TableNamePB name) throws CatalogException {
    var answer = cache.tableAndFiles(name);
    TablePB table = answer.getTable();
    if (table.getFormat() == TablePB.Format.CSV) {
      throw refusal(name, "it is stored as CSV, and only Parquet is written");
    }
    if (table.getForeign()) {
      throw refusal(name, "another program made it, and would miss the new rows");
    }
    for (DataFilePB file : answer.getFilesList()) {
      if (file.getPath().equals(table.getLocation())) {
        throw refusal(name, "its location is a single file, not a folder");
      }
      if (file.getPath().lastIndexOf('=', file.getPath().lastIndexOf('/'))
          > table.getLocation().length()) {
        throw refusal(name, "its files are in folders named key=value");
      }
    }
    return table;
  }

  static WritePB insert(TablePB table) throws CatalogException {
    return write(
        table.getLocation(),
        UpdateCatalogRequestPB.newBuilder().setTable(table.getName()).setTableId(table.getId()));
  }

  boolean exists(TableNamePB name) throws CatalogException {
    try {
      cache.get(Part.TABLE, name);
      return true;
    } catch (CatalogException e) {
      if (e.code() != Code.NOT_FOUND) {
        throw e;
      }
      return false;
    }
  }

  WritePB create(CreateTablePB request, List<ColumnPB> columns) throws CatalogException {
    CreateTablePB.Builder create = request.toBuilder();
    for (ColumnPB column : columns) {
      create
          .getTableBuilder()
          .addColumns(column.toBuilder().setName(column.getName().toLowerCase(Locale.ROOT)));
    }
    try {
      TableDefinitions.check(create.getTable());
    } catch (CatalogException e) {
      throw CatalogException.invalid(
          "the query's columns cannot be a table's (AS renames one): " + e.getMessage());
    }
    TableNamePB name = request.getTable().getName();
    return write(
        cache.get(Part.TABLE_NAMES, Names.table(name.getDatabase(), "")).getDatabaseLocation(),
        UpdateCatalogRequestPB.newBuilder().setTable(name).setCreate(create));
  }

  private static WritePB write(String location, UpdateCatalogRequestPB.Builder commit)
      throws CatalogException {
    if (!location.startsWith("file:/")) {
      throw new CatalogException(
          Code.NOT_SUPPORTED,
          Names.quoted(location) + " is not a local path, so cannot be written");
    }
    String id = UUID.randomUUID().toString().replace("-", "");
    return WritePB.newBuilder()
        .setFolder(location.substring("file:".length()) + "/_staging/" + id)
        .setCommit(commit.setWriteId(id))
        .build();
  }

  private static CatalogException refusal(TableNamePB name, String cause) {
    return new CatalogException(
        Code.NOT_SUPPORTED, "INSERT into " + Names.text(name) + " is not supported: " + cause);
  }
}
