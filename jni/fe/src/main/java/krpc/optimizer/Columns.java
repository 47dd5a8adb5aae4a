package krpc.optimizer;

import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import krpc.analysis.Algebra;
import org.apache.calcite.rel.core.AggregateCall;
import org.apache.calcite.rel.type.RelDataType;
import org.apache.calcite.rex.RexInputRef;
import org.apache.calcite.rex.RexNode;
import org.apache.calcite.sql.SqlAggFunction;
import org.apache.calcite.sql.type.SqlTypeUtil;
import org.apache.calcite.util.ImmutableBitSet;

/** Numbers the columns of one query. All count as nullable until they are exported. */
final class Columns {
  private static final double STRING_BYTES = 20;

  private final List<RexInputRef> references = new ArrayList<>();

  int add(RelDataType type) {
    RelDataType nullable = Algebra.TYPES.createTypeWithNullability(type, true);
    references.add(new RexInputRef(references.size(), nullable));
    return references.size() - 1;
  }

  RexInputRef ref(int column) {
    return references.get(column);
  }

  RelDataType type(int column) {
    return ref(column).getType();
  }

  /** Whether values of the two compare with no conversion. */
  boolean sameType(int first, int second) {
    return type(first).equals(type(second));
  }

  /** Equal values of such a column can still be told apart: 0.0 and -0.0. */
  boolean anyFloating(ImmutableBitSet columns) {
    return columns.asList().stream().map(this::type).anyMatch(SqlTypeUtil::isApproximateNumeric);
  }

  AggregateCall call(SqlAggFunction function, int argument) {
    RelDataType row = Algebra.TYPES.createStructType(List.of(type(argument)), List.of("argument"));
    return Algebra.aggregate(function, false, List.of(0), -1, row).withArgList(List.of(argument));
  }

  /** Returns the call's new column. */
  int addCall(SqlAggFunction function, int argument, Map<Integer, AggregateCall> calls) {
    AggregateCall call = call(function, argument);
    int column = add(call.type);
    calls.put(column, call);
    return column;
  }

  /** The column that the expression is, or else a new one for it in {@code added}. */
  int asColumn(RexNode expression, Map<Integer, RexNode> added) {
    if (expression instanceof RexInputRef reference) {
      return reference.getIndex();
    }
    int column = add(expression.getType());
    added.put(column, expression);
    return column;
  }

  /** A value's usual size in memory. */
  double bytes(int column) {
    return switch (type(column).getSqlTypeName()) {
      case BOOLEAN, TINYINT -> 1;
      case SMALLINT -> 2;
      case INTEGER, REAL, DATE -> 4;
      case DECIMAL -> type(column).getPrecision() > 18 ? 16 : 8;
      case CHAR, VARCHAR -> STRING_BYTES;
      default -> 8;
    };
  }

  /** Those {@code available} that are {@code needed}, or else the narrowest, to carry the rows. */
  ImmutableBitSet atLeastOne(ImmutableBitSet available, ImmutableBitSet needed) {
    if (available.isEmpty() || available.intersects(needed)) {
      return available.intersect(needed);
    }
    return ImmutableBitSet.of(
        available.asList().stream().min(Comparator.comparingDouble(this::bytes)).orElseThrow());
  }
}
