package krpc.catalog;

import java.util.List;
import java.util.Optional;
import krpc.catalog.proto.GetPartialCatalogObjectRequestPB;
import krpc.catalog.proto.GetPartialCatalogObjectResponsePB;
import krpc.catalog.proto.TableNamePB;
import krpc.catalog.proto.TablePB;
import krpc.common.Common.StatusPB.Code;

/** Looks things up. It keeps nothing, so it is never behind the metastore. Any thread may call. */
final class CatalogReader {
  private final HiveMetastore metastore;

  CatalogReader(HiveMetastore metastore) {
    this.metastore = metastore;
  }

  GetPartialCatalogObjectResponsePB fetch(GetPartialCatalogObjectRequestPB request)
      throws CatalogException {
    var response = GetPartialCatalogObjectResponsePB.newBuilder();
    TableNamePB name = request.getName();
    switch (request.getPart()) {
      case DATABASE_NAMES -> response.addAllNames(sorted(metastore.databases()));
      case TABLE_NAMES -> {
        response.setDatabaseLocation(databaseLocation(name.getDatabase()));
        response.addAllNames(sorted(metastore.tables(name.getDatabase())));
      }
      case TABLE -> response.setTable(table(name));
      case TABLE_AND_FILES -> {
        TablePB table = tableOfFiles(name);
        response.setTable(table).addAllFiles(FileListing.of(table.getLocation()));
      }
      default -> throw CatalogException.invalid("the request is for an unknown part");
    }
    return response.build();
  }

  String databaseLocation(String database) throws CatalogException {
    Names.checkPlain("database", database);
    return metastore
        .databaseLocation(database)
        .orElseThrow(() -> CatalogException.notFound("database " + database + " does not exist"));
  }

  TablePB table(TableNamePB name) throws CatalogException {
    Names.check(name);
    Optional<TablePB> table = metastore.table(name);
    if (table.isEmpty()) {
      databaseLocation(name.getDatabase()); // The better message, if that is what is missing.
      throw CatalogException.notFound("table " + Names.text(name) + " does not exist");
    }
    return table.get();
  }

  /** A table whose rows are simply those of the files at its location. */
  TablePB tableOfFiles(TableNamePB name) throws CatalogException {
    TablePB table = table(name);
    if (table.getFormat() == TablePB.Format.OTHER) {
      throw new CatalogException(
          Code.NOT_SUPPORTED,
          "table %s is %s, which is not supported"
              .formatted(Names.text(name), table.getOtherFormat()));
    }
    return table;
  }

  private static List<String> sorted(List<String> names) {
    return names.stream().sorted().toList();
  }
}
