package krpc.analysis;

import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import krpc.catalog.CatalogException;
import krpc.catalog.ColumnTypes;
import krpc.catalog.Names;
import krpc.catalog.proto.ColumnPB;
import krpc.catalog.proto.ColumnTypePB;
import krpc.catalog.proto.TablePB;
import org.apache.calcite.rel.RelNode;
import org.apache.calcite.rel.type.RelDataType;
import org.apache.calcite.rex.RexNode;

/** An analyzed query. {@code columns} names the fields of {@code root}; names may repeat. */
public record Query(RelNode root, List<ColumnPB> columns) {
  /**
   * The rows that INSERT writes: all of the table's columns, in its order and types. {@code
   * namedColumns} says where this query's columns go, and if it is empty they go in order.
   */
  Query assignedTo(TablePB table, List<String> namedColumns) throws CatalogException {
    List<String> targets = targets(table, namedColumns);
    if (targets.size() != columns.size()) {
      throw CatalogException.invalid(
          "INSERT needs %s columns, but the query gives %s"
              .formatted(targets.size(), columns.size()));
    }
    List<RexNode> values = new ArrayList<>();
    for (ColumnPB column : table.getColumnsList()) {
      values.add(valueFor(column, targets.indexOf(column.getName())));
    }
    return new Query(Nodes.project(root, values), table.getColumnsList());
  }

  /** Of the columns that an INSERT fills, in its order. None if one cannot be written. */
  static List<RelDataType> targetTypes(TablePB table, List<String> namedColumns)
      throws CatalogException {
    List<String> all = targets(table, List.of());
    List<RelDataType> types = new ArrayList<>();
    for (String name : targets(table, namedColumns)) {
      ColumnTypePB type = table.getColumns(all.indexOf(name)).getType();
      if (type.getKind() == ColumnTypePB.Kind.OTHER) {
        return List.of();
      }
      types.add(Types.of(type));
    }
    return types;
  }

  private static List<String> targets(TablePB table, List<String> named) throws CatalogException {
    List<String> all = table.getColumnsList().stream().map(ColumnPB::getName).toList();
    List<String> targets = new ArrayList<>();
    for (String written : named) {
      String name = written.toLowerCase(Locale.ROOT);
      if (!all.contains(name)) {
        throw CatalogException.invalid(
            "table " + table.getName().getTable() + " has no column " + Names.quoted(name));
      }
      if (targets.contains(name)) {
        throw CatalogException.invalid("column " + Names.quoted(name) + " is named twice");
      }
      targets.add(name);
    }
    return named.isEmpty() ? all : targets;
  }

  private RexNode valueFor(ColumnPB column, int source) throws CatalogException {
    String target =
        "column "
            + Names.quoted(column.getName())
            + " of type "
            + ColumnTypes.toText(column.getType());
    if (column.getType().getKind() == ColumnTypePB.Kind.OTHER) {
      throw Refusal.unsupported("writing " + target).checked();
    }
    RelDataType type = Types.of(column.getType());
    if (source < 0) {
      return Literals.nullOf(type);
    }
    RexNode value = Nodes.column(root, source);
    if (!Coercion.canCast(value.getType(), type)) {
      throw CatalogException.invalid(
          "a value of type " + Types.name(value.getType()) + " cannot go in " + target);
    }
    return Algebra.cast(value, type);
  }
}
