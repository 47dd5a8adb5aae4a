package krpc.analysis;

import java.util.List;
import krpc.catalog.Names;
import org.apache.calcite.rel.RelNode;
import org.apache.calcite.rex.RexNode;
import org.apache.calcite.rex.RexUtil;

/** A bound FROM clause, or a part of one, and the columns that it lets a query name. */
record Source(RelNode node, List<Column> columns) {
  /**
   * {@code table} is the path that may qualify it. A column that USING has {@code merged} is found
   * only with such a qualifier. {@code unreadableType} is null for a column that can be read.
   */
  record Column(
      List<String> table, String name, RexNode value, boolean merged, String unreadableType) {
    RexNode read() {
      if (unreadableType != null) {
        throw new Refusal(
            "column %s has the type %s, which is not supported"
                .formatted(Names.quoted(name), Names.quoted(unreadableType)));
      }
      return value;
    }

    boolean isIn(List<String> qualifier) {
      int extra = table.size() - qualifier.size();
      return qualifier.isEmpty()
          ? !merged
          : extra >= 0 && table.subList(extra, table.size()).equals(qualifier);
    }

    Column shifted(int offset) {
      return withValue(RexUtil.shift(value, offset));
    }

    Column withValue(RexNode newValue) {
      return new Column(table, name, newValue, merged, unreadableType);
    }

    Column asMerged() {
      return new Column(table, name, value, true, unreadableType);
    }
  }

  /** Null if there is none. */
  Column find(List<String> path) {
    String name = path.get(path.size() - 1);
    Column found = null;
    for (Column column : columns) {
      if (column.name.equals(name) && column.isIn(path.subList(0, path.size() - 1))) {
        if (found != null) {
          throw new Refusal("column " + Names.quoted(String.join(".", path)) + " is ambiguous");
        }
        found = column;
      }
    }
    return found;
  }

  /** What {@code qualifier.*} stands for. */
  List<Column> all(List<String> qualifier) {
    List<Column> found = columns.stream().filter(column -> column.isIn(qualifier)).toList();
    if (found.isEmpty()) {
      throw new Refusal(
          qualifier.isEmpty()
              ? "* needs a FROM clause"
              : "FROM has no table " + Names.quoted(String.join(".", qualifier)));
    }
    return found;
  }
}
