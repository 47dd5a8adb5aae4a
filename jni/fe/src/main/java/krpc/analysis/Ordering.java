package krpc.analysis;

import java.math.BigDecimal;
import java.util.ArrayList;
import java.util.List;
import java.util.function.ToIntFunction;
import org.apache.calcite.rel.RelCollations;
import org.apache.calcite.rel.RelFieldCollation;
import org.apache.calcite.rel.RelFieldCollation.Direction;
import org.apache.calcite.rel.RelFieldCollation.NullDirection;
import org.apache.calcite.rel.RelNode;
import org.apache.calcite.rel.logical.LogicalSort;
import org.apache.calcite.rex.RexNode;
import org.apache.calcite.sql.SqlCall;
import org.apache.calcite.sql.SqlKind;
import org.apache.calcite.sql.SqlNode;
import org.apache.calcite.sql.SqlNumericLiteral;

/** ORDER BY, OFFSET and LIMIT as they were written. */
record Ordering(List<SqlNode> keys, SqlNode offset, SqlNode limit) {
  static final Ordering NONE = new Ordering(List.of(), null, null);

  /** DuckDB's bound, under which an offset and a limit can be added. */
  private static final BigDecimal MAX_COUNT = BigDecimal.valueOf((1L << 62) - 1);

  record Key(SqlNode value, boolean descending, boolean nullsFirst) {
    static Key of(SqlNode written) {
      SqlNode node = written;
      if (node.getKind() == SqlKind.NULLS_FIRST || node.getKind() == SqlKind.NULLS_LAST) {
        node = ((SqlCall) node).operand(0);
      }
      boolean descending = node.getKind() == SqlKind.DESCENDING;
      return new Key(
          descending ? ((SqlCall) node).operand(0) : node,
          descending,
          written.getKind() == SqlKind.NULLS_FIRST);
    }
  }

  /** {@code columnOf} finds the column that holds a key. */
  List<RelFieldCollation> collation(ToIntFunction<SqlNode> columnOf) {
    List<RelFieldCollation> fields = new ArrayList<>();
    for (SqlNode written : keys) {
      Key key = Key.of(written);
      int column = columnOf.applyAsInt(key.value);
      if (fields.stream().noneMatch(field -> field.getFieldIndex() == column)) {
        fields.add(
            new RelFieldCollation(
                column,
                key.descending ? Direction.DESCENDING : Direction.ASCENDING,
                key.nullsFirst ? NullDirection.FIRST : NullDirection.LAST));
      }
    }
    return fields;
  }

  RelNode sort(RelNode input, List<RelFieldCollation> collation) {
    return collation.isEmpty() && offset == null && limit == null
        ? input
        : LogicalSort.create(input, RelCollations.of(collation), count(offset), count(limit));
  }

  /** For what is not a SELECT, and so is sorted only by its own columns. */
  Relation sort(Relation input) {
    return new Relation(
        sort(input.node(), collation(key -> resultColumn(key, input.names()))), input.names());
  }

  private static int resultColumn(SqlNode key, List<String> names) {
    String name = Syntax.simpleName(key);
    int column = name == null ? Syntax.ordinal(key, names.size()) : names.indexOf(name);
    if (column < 0) {
      throw new Refusal("this ORDER BY takes only the names and positions of the result's columns")
          .at(key);
    }
    return column;
  }

  private static RexNode count(SqlNode node) {
    if (node == null) {
      return null;
    }
    if (!(node instanceof SqlNumericLiteral number)
        || !number.isInteger()
        || number.bigDecimalValue().compareTo(MAX_COUNT) > 0) {
      throw new Refusal("LIMIT and OFFSET take a whole number up to " + MAX_COUNT).at(node);
    }
    return Literals.exact(number.bigDecimalValue(), Types.BIGINT);
  }
}
