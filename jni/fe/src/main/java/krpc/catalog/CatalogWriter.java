package krpc.catalog;

import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.UUID;
import krpc.catalog.TableFiles.Content;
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
  record Outcome(String summary, boolean skipped) {
    static Outcome done(String summary) {
      return new Outcome(summary, false);
    }

    static Outcome skip(String summary) {
      return new Outcome(summary, true);
    }
  }

  private interface FileWork {
    void run() throws CatalogException;
  }

  private final Metastore metastore;
  private final TableFiles files;
  private final CatalogReader reader;
  private final StagedWrites staged;

  CatalogWriter(Metastore metastore, TableFiles files, CatalogReader reader) {
    this.metastore = metastore;
    this.files = files;
    this.reader = reader;
    staged = new StagedWrites(files);
  }

  Outcome createDatabase(CreateDatabasePB request) throws CatalogException {
    String name = request.getName();
    Names.checkPlain("database", name);
    if (metastore.databaseLocation(name).isPresent()) {
      return exists("database " + name, request.getIfNotExists());
    }
    metastore.createDatabase(name);
    return Outcome.done("created database " + name);
  }

  Outcome dropDatabase(DropDatabasePB request) throws CatalogException {
    String name = request.getName();
    Names.checkPlain("database", name);
    if (name.equals("default")) {
      throw CatalogException.invalid("database default cannot be dropped");
    }
    if (request.getIfExists() && metastore.databaseLocation(name).isEmpty()) {
      return Outcome.skip("database " + name + " does not exist");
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
              sweepDatabase(name, location);
              staged.deleteIfUnused(location);
              files.deleteIfEmpty(location);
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
    String location =
        table.getLocation().isEmpty()
            ? files.unusedFolder(databaseFolder, name.getTable())
            : TableFiles.normalize(table.getLocation());
    Content content = files.contentOf(location);
    if (!table.getExternal() && (content == Content.FOLDER || content == Content.FILE)) {
      throw CatalogException.invalid(
          "something is already at %s: use CREATE EXTERNAL TABLE"
              .formatted(Names.quoted(location)));
    }
    files.disownFoldersAround(location);
    String folder =
        content == Content.FILE ? files.unusedFolder(databaseFolder, name.getTable()) : location;
    String id = UUID.randomUUID().toString();
    metastore.createTable(table.toBuilder().setLocation(location).setId(id).build(), folder);
    List<String> remarks = new ArrayList<>();
    if (content == Content.FILE) {
      remarks.addAll(afterwards(() -> files.deleteIfEmpty(folder)));
    } else if (content == Content.ABSENT) {
      // One that was there already, though empty, may be another table's or a database's.
      if (!table.getExternal()) {
        remarks.addAll(
            afterwards(() -> files.own(folder, files.ownerName(name, folder, databaseFolder))));
      }
      remarks.addAll(afterwards(() -> files.syncWayTo(folder)));
    }
    return summary("created table " + Names.text(name), remarks);
  }

  Outcome dropTable(DropTablePB request) throws CatalogException {
    TableNamePB name = request.getName();
    Names.check(name);
    if (request.getIfExists() && metastore.table(name).isEmpty()) {
      return Outcome.skip("table " + Names.text(name) + " does not exist");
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
    boolean added = staged.insert(table.getLocation(), request);
    return summary(
        "added " + (added ? "" : "no ") + "files to table " + name,
        afterwards(() -> staged.sweep(table.getLocation(), (owner, id) -> true)));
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
    String parent = reader.databaseLocation(name.getDatabase());
    Optional<TablePB> existing = metastore.table(name);
    if (existing.isPresent() && !existing.get().getId().equals(id)) {
      staged.discard(parent, name, id);
      return exists("table " + Names.text(name), request.getCreate().getIfNotExists());
    }
    if (existing.isEmpty()) {
      String folder = staged.moveToNewTable(parent, request);
      metastore.createTable(table.toBuilder().setLocation(folder).setId(id).build(), folder);
    }
    return summary(
        "created table " + Names.text(name),
        afterwards(
            () -> {
              staged.forgetMove(parent, id);
              sweepDatabase(name.getDatabase(), parent);
            }));
  }

  private void sweepDatabase(String database, String location) throws CatalogException {
    staged.sweep(
        location,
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
          String databaseFolder = reader.databaseLocation(table.getName().getDatabase());
          if (!files.deleteIfOwned(
              location, files.ownerName(table.getName(), location, databaseFolder))) {
            throw new CatalogException(
                Code.ILLEGAL_STATE,
                "kept %s, which may not be that table's alone".formatted(Names.quoted(location)));
          }
        });
  }

  /** Follows a change, which has succeeded even if this does not. So a failure is a remark. */
  private static List<String> afterwards(FileWork work) {
    try {
      work.run();
      return List.of();
    } catch (CatalogException e) {
      return List.of(e.getMessage());
    }
  }

  private static Outcome summary(String done, List<String> remarks) {
    if (remarks.isEmpty()) {
      return Outcome.done(done);
    }
    String others = remarks.size() > 1 ? " (and " + (remarks.size() - 1) + " more)" : "";
    return Outcome.done(done + ", but " + remarks.get(0) + others);
  }

  private static Outcome exists(String what, boolean allowed) throws CatalogException {
    String words = what + " already exists";
    if (!allowed) {
      throw new CatalogException(Code.ALREADY_PRESENT, words);
    }
    return Outcome.skip(words);
  }
}
