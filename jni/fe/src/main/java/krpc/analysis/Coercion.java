package krpc.analysis;

import java.math.BigDecimal;
import java.time.LocalDateTime;
import java.time.LocalTime;
import java.util.ArrayList;
import java.util.List;
import org.apache.calcite.rel.type.RelDataType;
import org.apache.calcite.rex.RexNode;
import org.apache.calcite.sql.SqlKind;
import org.apache.calcite.sql.SqlOperator;

/** Brings values of unequal types to the one that DuckDB would choose, by explicit casts. */
final class Coercion {
  private Coercion() {}

  /** Whether CAST can do it. */
  static boolean canCast(RelDataType from, RelDataType to) {
    return Types.isNull(from)
        || Types.isString(from)
        || Types.isString(to)
        || Types.isTemporal(from) == Types.isTemporal(to);
  }

  static RexNode toBoolean(RexNode value) {
    if (Types.isTemporal(value.getType())) {
      throw new Refusal("a condition cannot have the type " + Types.name(value.getType()));
    }
    return Algebra.cast(value, Types.BOOLEAN);
  }

  static List<RexNode> castAll(List<RexNode> values, RelDataType type) {
    return values.stream().map(value -> Algebra.cast(value, type)).toList();
  }

  /** For CASE, COALESCE and the like. A literal gives way to the type of what it meets. */
  static RelDataType common(List<RexNode> values) {
    RelDataType type = Types.NULL;
    RexNode literal = null;
    for (RexNode value : values) {
      RelDataType next = value.getType();
      if (Types.isNull(type)) {
        type = next;
        literal = value;
      } else if (Literals.stringValue(literal) != null && Literals.stringValue(value) != null) {
        literal = value;
      } else if (!Types.isNull(next)) {
        type = common(type, literal, next, value);
        literal = null;
      }
    }
    return Types.nullable(type);
  }

  private static RelDataType common(RelDataType a, RexNode first, RelDataType b, RexNode second) {
    if (givesWay(second, b, a) && !givesWay(first, a, b)) {
      return a;
    }
    if (givesWay(first, a, b) && !givesWay(second, b, a)) {
      return b;
    }
    if (Literals.stringValue(first) != null || Literals.stringValue(second) != null) {
      return Types.isString(a) ? b : a;
    }
    RelDataType wider = wider(a, b);
    if (wider == null) {
      throw new Refusal(
          "cannot mix the types " + Types.name(a) + " and " + Types.name(b) + " without a CAST");
    }
    return wider;
  }

  private static boolean givesWay(RexNode value, RelDataType type, RelDataType other) {
    BigDecimal number = Literals.exactValue(value);
    return number != null
        && Types.same(type, Types.INTEGER)
        && Types.isInteger(other)
        && Literals.fits(number, other);
  }

  /** For set operations, in which anything can become a string. */
  static RelDataType united(RelDataType a, RelDataType b) {
    return Types.isString(a) || Types.isString(b) ? Types.STRING : common(a, null, b, null);
  }

  /** The type that holds both, or null. */
  static RelDataType wider(RelDataType a, RelDataType b) {
    if (Types.same(a, b) || Types.isNull(b)) {
      return a;
    } else if (Types.isNull(a)) {
      return b;
    } else if (Types.isTemporal(a) && Types.isTemporal(b)) {
      return Types.TIMESTAMP;
    } else if (Types.same(a, Types.BOOLEAN) && Types.isWhole(b)) {
      return b;
    } else if (Types.same(b, Types.BOOLEAN) && Types.isWhole(a)) {
      return a;
    } else if (!Types.isNumber(a) || !Types.isNumber(b)) {
      return null;
    } else if (Types.isFloating(a) || Types.isFloating(b)) {
      return Types.same(a, Types.DOUBLE) || Types.same(b, Types.DOUBLE)
          ? Types.DOUBLE
          : Types.FLOAT;
    } else if (Types.isWhole(a) && Types.isWhole(b)) {
      return a.getPrecision() > b.getPrecision() ? a : b;
    }
    int whole = Math.max(Types.wholeDigits(a), Types.wholeDigits(b));
    int scale = Math.max(a.getScale(), b.getScale());
    // With too many digits, DuckDB would round fractions away. This is exact, or overflows.
    return Types.decimal(Math.min(whole + scale, Types.MAX_DIGITS), scale);
  }

  static RexNode compare(SqlOperator operator, RexNode left, RexNode right) {
    boolean equality = operator.kind == SqlKind.EQUALS || operator.kind == SqlKind.NOT_EQUALS;
    return Algebra.REX.makeCall(operator, comparable(List.of(left, right), equality));
  }

  /** The values in one type. For an equality, a string is read as the type of the others. */
  static List<RexNode> comparable(List<RexNode> values, boolean equality) {
    List<RexNode> deciding = new ArrayList<>(values);
    deciding.removeIf(
        value ->
            Types.isNull(value.getType())
                || (equality
                    ? Types.isString(value.getType())
                    : Literals.stringValue(value) != null));
    RelDataType type = common(deciding.isEmpty() ? values : deciding);
    // A date column that stays bare can skip row groups.
    if (Types.same(type, Types.TIMESTAMP) && values.stream().allMatch(Coercion::isDay)) {
      type = Types.DATE;
    }
    return castAll(values, type);
  }

  private static boolean isDay(RexNode value) {
    LocalDateTime time = Literals.temporalValue(value);
    return Types.same(value.getType(), Types.DATE)
        || (time != null && time.toLocalTime().equals(LocalTime.MIDNIGHT));
  }
}
