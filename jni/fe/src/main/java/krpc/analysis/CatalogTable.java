package krpc.analysis;

import java.util.List;
import krpc.catalog.proto.ColumnPB;
import krpc.catalog.proto.DataFilePB;
import krpc.catalog.proto.TablePB;
import org.apache.calcite.plan.RelOptAbstractTable;
import org.apache.calcite.rel.type.RelDataType;

/** A table as one query sees it. Its scans all share this, and so read the same files. */
public final class CatalogTable extends RelOptAbstractTable {
  private final TablePB table;
  private final List<DataFilePB> files;

  public CatalogTable(TablePB table, List<DataFilePB> files) {
    super(null, table.getName().getTable(), typeOf(table.getColumnsList()));
    this.table = table;
    this.files = List.copyOf(files);
  }

  public TablePB table() {
    return table;
  }

  public List<DataFilePB> files() {
    return files;
  }

  @Override
  public List<String> getQualifiedName() {
    return List.of(table.getName().getDatabase(), table.getName().getTable());
  }

  private static RelDataType typeOf(List<ColumnPB> columns) {
    return Types.FACTORY.createStructType(
        columns.stream().map(column -> Types.of(column.getType())).toList(),
        columns.stream().map(ColumnPB::getName).toList());
  }
}
