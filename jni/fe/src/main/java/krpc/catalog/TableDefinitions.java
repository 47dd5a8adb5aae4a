package krpc.catalog;

import java.util.HashSet;
import java.util.Set;
import krpc.catalog.proto.ColumnPB;
import krpc.catalog.proto.TablePB;

/** The rules for a new table, which the front end and the catalog both apply. */
public final class TableDefinitions {
  private static final int MAX_COLUMNS = 2_000;

  private TableDefinitions() {}

  public static void check(TablePB table) throws CatalogException {
    Names.check(table.getName());
    if (table.getFormat() != TablePB.Format.PARQUET && table.getFormat() != TablePB.Format.CSV) {
      throw CatalogException.invalid("a table must be stored as Parquet or CSV");
    }
    if (table.getColumnsCount() == 0 || table.getColumnsCount() > MAX_COLUMNS) {
      throw CatalogException.invalid("a table must have from 1 to " + MAX_COLUMNS + " columns");
    }
    CsvOptions.checkTogether(table.getCsv());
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
