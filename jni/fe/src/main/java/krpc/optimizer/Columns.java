package krpc.optimizer;

import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import org.apache.calcite.rel.type.RelDataType;
import org.apache.calcite.rex.RexBuilder;
import org.apache.calcite.rex.RexInputRef;
import org.apache.calcite.sql.type.SqlTypeUtil;
import org.apache.calcite.util.ImmutableBitSet;

/** Numbers the columns of one query. All count as nullable until they are exported. */
final class Columns {
  private static final double STRING_BYTES = 20;

  private final RexBuilder rex;
  private final List<RexInputRef> references = new ArrayList<>();

  Columns(RexBuilder rex) {
    this.rex = rex;
  }

  RexBuilder rex() {
    return rex;
  }

  int add(RelDataType type) {
    RelDataType nullable = rex.getTypeFactory().createTypeWithNullability(type, true);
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
