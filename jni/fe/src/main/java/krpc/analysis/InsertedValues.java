package krpc.analysis;

import java.util.List;
import org.apache.calcite.rel.type.RelDataType;
import org.apache.calcite.rex.RexLiteral;
import org.apache.calcite.rex.RexNode;

/** Chooses the type of a column of INSERT's VALUES, so that no row changes another's value. */
final class InsertedValues {
  private static final int NARROW_DECIMAL_DIGITS = 18;

  private InsertedValues() {}

  /**
   * The {@code target}, unless a type of the values themselves loses nothing. That keeps them
   * literals, of which a statement can have many more than it can have expressions.
   */
  static RelDataType typeFor(List<RexNode> values, RelDataType target) {
    List<RexNode> present = values.stream().filter(v -> !Types.isNull(v.getType())).toList();
    if (present.stream().allMatch(value -> Algebra.cast(value, target) instanceof RexLiteral)) {
      return target;
    }
    List<RelDataType> types = present.stream().map(RexNode::getType).toList();
    if (types.stream().allMatch(type -> Types.same(type, types.get(0)))
        || fitOneDecimal(types, target)) {
      return Coercion.common(present);
    }
    for (RelDataType type : types) {
      if (!Coercion.canCast(type, target)) {
        throw new Refusal(
            "a value of type %s cannot go in a column of type %s"
                .formatted(Types.name(type), Types.name(target)));
      }
    }
    return target;
  }

  private static boolean fitOneDecimal(List<RelDataType> types, RelDataType target) {
    int whole = 0;
    int scale = 0;
    for (RelDataType type : types) {
      if (!Types.isInteger(type) && !Types.isDecimal(type)) {
        return false;
      }
      whole = Math.max(whole, Types.wholeDigits(type));
      scale = Math.max(scale, type.getScale());
    }
    return Types.isNumber(target)
        && whole + scale <= (Types.isFloating(target) ? NARROW_DECIMAL_DIGITS : Types.MAX_DIGITS);
  }
}
