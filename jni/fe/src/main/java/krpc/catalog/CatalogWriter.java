package krpc.catalog;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.UUID;
import krpc.catalog.proto.CreateDatabasePB;
import krpc.catalog.proto.CreateTablePB;
import krpc.catalog.proto.DropDatabasePB;
import krpc.catalog.proto.DropTablePB;
import krpc.catalog.proto.TableNamePB;
import krpc.catalog.proto.TablePB;
import krpc.catalog.proto.UpdateCatalogRequestPB;
import krpc.common.Common.StatusPB.Code;

/** Checks changes and makes them. Only one may run at a time. */
final class CatalogWriter {
  /** As in ChangeResponsePB. */
  record Outcome(String summary, boolean skipped) {}

  private final HiveMetastore metastore;
  private final CatalogReader reader;

  CatalogWriter(HiveMetastore metastore, CatalogReader reader) {
    this.metastore = metastore;
    this.reader = reader;
  }

  Outcome createDatabase(CreateDatabasePB request) throws CatalogException {
    String name = request.getName();
    Names.checkPlain("database", name);
    if (metastore.databaseLocation(name).isPresent()) {
      return exists("database " + name, request.getIfNotExists());
    }
    metastore.createDatabase(name);
    return new Outcome("created database " + name, false);
  }

  Outcome dropDatabase(DropDatabasePB request) throws CatalogException {
    String name = request.getName();
    Names.checkPlain("database", name);
    if (name.equals("default")) {
      throw CatalogException.invalid("database default cannot be dropped");
    }
    if (request.getIfExists() && metastore.databaseLocation(name).isEmpty()) {
      return new Outcome("database " + name + " does not exist", true);
    }
    final String location = reader.databaseLocation(name);
    List<String> tables = metastore.tables(name);
    if (!tables.isEmpty() && !request.getCascade()) {
      throw new CatalogException(
          Code.ILLEGAL_STATE, "database " + name + " has tables: drop them, or add CASCADE");
    }
    // Not Hive's own cascade, which deletes the database's folder with any external table's files.
    List<String> remarks = new ArrayList<>();
    for (String tableName : tables) {
      Optional<TablePB> table = metastore.table(Names.table(name, tableName));
      if (table.isPresent()) {
        remarks.addAll(drop(table.get()));
      }
    }
    metastore.dropDatabase(name);
    remarks.addAll(
        afterwards(
            () -> {
              Path folder = TableFiles.path(location);
              sweepDatabase(name, new StagedWrites(folder));
              TableFiles.deleteIfEmpty(folder.resolve(StagedWrites.FOLDER));
              TableFiles.deleteIfEmpty(folder);
            }));
    return summary("dropped database " + name, remarks);
  }

  Outcome createTable(CreateTablePB request) throws CatalogException {
    TablePB table = request.getTable();
    if (table.getExternal() && table.getFormat() == TablePB.Format.OTHER) {
      // Nobody has looked at the files, so the default holds.
      table = table.toBuilder().setFormat(TablePB.Format.PARQUET).build();
    }
    TableNamePB name = table.getName();
    TableDefinitions.check(table);
    String databaseFolder = reader.databaseLocation(name.getDatabase());
    if (metastore.table(name).isPresent()) {
      return exists("table " + Names.text(name), request.getIfNotExists());
    }
    Path location =
        table.getLocation().isEmpty()
            ? TableFiles.unusedFolder(TableFiles.path(databaseFolder), name.getTable())
            : TableFiles.path(table.getLocation());
    boolean absent = !Files.exists(location);
    boolean external = table.getExternal();
    if (!external && !absent && !TableFiles.isEmptyFolder(location)) {
      throw CatalogException.invalid(
          "something is already at %s: use CREATE EXTERNAL TABLE"
              .formatted(TableFiles.quoted(location)));
    }
    TableFiles.run("share", location, () -> TableFiles.disownFoldersAround(location));
    boolean file = !absent && !Files.isDirectory(location);
    Path folder =
        file ? TableFiles.unusedFolder(TableFiles.path(databaseFolder), name.getTable()) : location;
    create(table, location, folder, UUID.randomUUID().toString());
    TableFiles.Work finish =
        () -> {
          if (file) {
            TableFiles.deleteIfEmpty(folder);
          } else if (absent) {
            TableFiles.syncWayTo(folder);
          }
          // One that was there already, though empty, may be another table's or a database's.
          if (absent && !external) {
            TableFiles.own(folder, name, databaseFolder);
          }
        };
    return summary("created table " + Names.text(name), afterwards(finish));
  }

  private void create(TablePB table, Path location, Path folder, String id)
      throws CatalogException {
    metastore.createTable(
        table.toBuilder().setLocation("file:" + location).setId(id).build(), "file:" + folder);
  }

  Outcome dropTable(DropTablePB request) throws CatalogException {
    TableNamePB name = request.getName();
    Names.check(name);
    if (request.getIfExists() && metastore.table(name).isEmpty()) {
      return new Outcome("table " + Names.text(name) + " does not exist", true);
    }
    return summary("dropped table " + Names.text(name), drop(reader.table(name)));
  }

  Outcome commitFiles(UpdateCatalogRequestPB request) throws CatalogException {
    Names.checkPlain("write", request.getWriteId());
    return request.hasCreate() ? createWithFiles(request) : addFiles(request);
  }

  private Outcome addFiles(UpdateCatalogRequestPB request) throws CatalogException {
    TablePB table = reader.tableOfFiles(request.getTable());
    String name = Names.text(table.getName());
    if (!request.getTableId().isEmpty() && !request.getTableId().equals(table.getId())) {
      throw new CatalogException(
          Code.ABORTED, "table " + name + " was dropped and made again during the write");
    }
    StagedWrites staged = new StagedWrites(TableFiles.path(table.getLocation()));
    TableFiles.run("commit files in", staged.root(), () -> staged.insert(request));
    return summary(
        "committed a write to table " + name, afterwards(() -> staged.sweep((owner, id) -> true)));
  }

  /**
   * The files move first, so the table never exists without them. It takes the write's id as its
   * own, by which a second attempt knows it.
   */
  private Outcome createWithFiles(UpdateCatalogRequestPB request) throws CatalogException {
    TablePB table = request.getCreate().getTable();
    TableNamePB name = table.getName();
    TableDefinitions.check(table);
    if (!name.equals(request.getTable()) || table.getExternal() || !table.getLocation().isEmpty()) {
      throw CatalogException.invalid(
          "a table that is made with its files must be the one written, not external, and have no"
              + " location");
    }
    String id = request.getWriteId();
    StagedWrites staged =
        new StagedWrites(TableFiles.path(reader.databaseLocation(name.getDatabase())));
    Optional<TablePB> existing = metastore.table(name);
    if (existing.isPresent() && !existing.get().getId().equals(id)) {
      TableFiles.run("tidy", staged.root(), () -> staged.discard(name, id));
      return exists("table " + Names.text(name), request.getCreate().getIfNotExists());
    }
    if (existing.isEmpty()) {
      TableFiles.run("commit files in", staged.root(), () -> staged.moveToNewTable(request));
      create(table, staged.tableFolder(name, id), staged.tableFolder(name, id), id);
    }
    return summary(
        "created table " + Names.text(name),
        afterwards(
            () -> {
              staged.forgetMove(id);
              sweepDatabase(name.getDatabase(), staged);
            }));
  }

  private void sweepDatabase(String database, StagedWrites staged)
      throws IOException, CatalogException {
    staged.sweep(
        (name, id) ->
            !name.getDatabase().equals(database)
                || metastore.table(name).filter(table -> table.getId().equals(id)).isPresent());
  }

  /** Returns a remark if it leaves the folder of a table that is not external. */
  private List<String> drop(TablePB table) throws CatalogException {
    metastore.dropTable(table.getName());
    String location = table.getLocation();
    if (table.getExternal() || location.isEmpty()) {
      return List.of();
    }
    return afterwards(
        () -> {
          Path folder = TableFiles.path(location);
          TableNamePB name = table.getName();
          if (TableFiles.isOwner(folder, name, reader.databaseLocation(name.getDatabase()))) {
            TableFiles.delete(folder);
          } else if (Files.exists(folder)) {
            throw CatalogException.invalid(
                "kept %s, which may not be that table's alone".formatted(Names.quoted(location)));
          }
        });
  }

  /** Follows a change, which has succeeded even if this does not. So a failure is a remark. */
  private static List<String> afterwards(TableFiles.Work work) {
    try {
      work.run();
      return List.of();
    } catch (CatalogException e) {
      return List.of(e.getMessage());
    } catch (IOException e) {
      return List.of("its folder was left unfinished: " + e.getMessage());
    }
  }

  private static Outcome summary(String done, List<String> remarks) {
    String others = remarks.size() > 1 ? " (and " + (remarks.size() - 1) + " more)" : "";
    return new Outcome(remarks.isEmpty() ? done : done + ", but " + remarks.get(0) + others, false);
  }

  private static Outcome exists(String what, boolean allowed) throws CatalogException {
    String words = what + " already exists";
    if (!allowed) {
      throw new CatalogException(Code.ALREADY_PRESENT, words);
    }
    return new Outcome(words, true);
  }
}
