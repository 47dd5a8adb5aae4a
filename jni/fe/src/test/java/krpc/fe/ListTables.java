package krpc.fe;

import krpc.catalog.CatalogException;
import krpc.catalog.Names;
import krpc.catalog.proto.CatalogHandlePB;
import krpc.catalog.proto.GetPartialCatalogObjectRequestPB;

/** Lists a database's tables from a plain JVM. Its arguments are the catalog and the database. */
public final class ListTables {
  private ListTables() {}

  public static void main(String[] args) throws CatalogException {
    var request =
        GetPartialCatalogObjectRequestPB.newBuilder()
            .setPart(GetPartialCatalogObjectRequestPB.Part.TABLE_NAMES)
            .setName(Names.table(args[1], ""))
            .build();

    CatalogHandlePB catalog = FeSupport.openCatalog(args[0]);
    var answer = FeSupport.getPartialCatalogObject(catalog, request);
    FeSupport.closeCatalog(catalog);
    CatalogException.check(answer.getStatus());
    answer.getNamesList().forEach(System.out::println);

    var afterClosing = FeSupport.getPartialCatalogObject(catalog, request).getStatus();
    System.out.println(afterClosing.getMessage().toStringUtf8());
  }
}
