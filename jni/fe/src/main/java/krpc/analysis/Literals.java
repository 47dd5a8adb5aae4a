package krpc.analysis;

import java.math.BigDecimal;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.time.format.DateTimeParseException;
import java.util.regex.Pattern;
import org.apache.calcite.rel.type.RelDataType;
import org.apache.calcite.rex.RexLiteral;
import org.apache.calcite.rex.RexNode;
import org.apache.calcite.util.DateString;
import org.apache.calcite.util.TimestampString;

/** Makes and reads literals, and casts them where the result is beyond doubt. */
final class Literals {
  private static final Pattern ISO_DATE = Pattern.compile("\\d{4}-\\d\\d-\\d\\d");
  private static final Pattern ISO_TIMESTAMP =
      Pattern.compile("\\d{4}-\\d\\d-\\d\\d \\d\\d:\\d\\d:\\d\\d(\\.\\d{1,6})?");
  private static final int MAX_YEAR = 9999;
  private static final int EXACT_DOUBLE_DIGITS = 15;

  private Literals() {}

  static RexLiteral integer(long value, RelDataType type) {
    return exact(BigDecimal.valueOf(value), type);
  }

  static RexLiteral exact(BigDecimal value, RelDataType type) {
    return Algebra.REX.makeExactLiteral(value, notNull(type));
  }

  static RexLiteral approximate(double value) {
    return Algebra.REX.makeApproxLiteral(value, notNull(Types.DOUBLE));
  }

  static RexLiteral string(String value) {
    return Algebra.REX.makeLiteral(value);
  }

  static RexLiteral nullOf(RelDataType type) {
    return Algebra.REX.makeNullLiteral(type);
  }

  /** A DATE or a TIMESTAMP, or null if Calcite cannot hold its year. */
  static RexLiteral temporal(LocalDateTime time, RelDataType type) {
    if (time.getYear() < 1 || time.getYear() > MAX_YEAR) {
      return null;
    }
    if (Types.same(type, Types.DATE)) {
      return Algebra.REX.makeDateLiteral(new DateString(time.toLocalDate().toString()));
    }
    TimestampString text =
        new TimestampString(
            time.getYear(),
            time.getMonthValue(),
            time.getDayOfMonth(),
            time.getHour(),
            time.getMinute(),
            time.getSecond());
    return Algebra.REX.makeTimestampLiteral(
        time.getNano() == 0 ? text : text.withNanos(time.getNano()), Types.MICROSECOND_DIGITS);
  }

  /** The value of an integer or decimal literal, or else null. */
  static BigDecimal exactValue(RexNode node) {
    return node instanceof RexLiteral literal
            && (Types.isInteger(node.getType()) || Types.isDecimal(node.getType()))
        ? literal.getValueAs(BigDecimal.class)
        : null;
  }

  /** The value of a string literal, or else null. */
  static String stringValue(RexNode node) {
    return node instanceof RexLiteral literal && Types.isString(node.getType())
        ? literal.getValueAs(String.class)
        : null;
  }

  /** The value of a date or timestamp literal, or else null. */
  static LocalDateTime temporalValue(RexNode node) {
    if (!(node instanceof RexLiteral literal) || literal.isNull()) {
      return null;
    }
    return switch (node.getType().getSqlTypeName()) {
      case DATE -> parseTime(literal.getValueAs(DateString.class).toString());
      case TIMESTAMP -> parseTime(literal.getValueAs(TimestampString.class).toString());
      default -> null;
    };
  }

  static boolean isInteger(RexNode node) {
    return Types.isInteger(node.getType()) && exactValue(node) != null;
  }

  /** Whether an integer or decimal type holds the value exactly. */
  static boolean fits(BigDecimal value, RelDataType type) {
    if (value.scale() > type.getScale()) {
      return false;
    }
    int bits = value.toBigInteger().bitLength();
    return switch (type.getSqlTypeName()) {
      case TINYINT -> bits < Byte.SIZE;
      case SMALLINT -> bits < Short.SIZE;
      case INTEGER -> bits < Integer.SIZE;
      case BIGINT -> bits < Long.SIZE;
      case DECIMAL -> value.setScale(type.getScale()).precision() <= Types.digits(type);
      default -> false;
    };
  }

  /** The literal in another type, or null if the cast is left to DuckDB. */
  static RexLiteral cast(RexLiteral literal, RelDataType type) {
    if (literal.isNull()) {
      return nullOf(type);
    }
    BigDecimal number = exactValue(literal);
    if (number != null && Types.same(type, Types.DOUBLE)) {
      boolean exact = Math.max(number.precision(), number.scale()) <= EXACT_DOUBLE_DIGITS;
      return exact ? approximate(number.doubleValue()) : null;
    }
    if (number != null) {
      return fits(number, type) ? exact(number.setScale(type.getScale()), type) : null;
    }
    String text = stringValue(literal);
    LocalDateTime time = text == null ? temporalValue(literal) : parseTime(text);
    return time != null && Types.isTemporal(type) ? temporal(time, type) : null;
  }

  private static LocalDateTime parseTime(String text) {
    try {
      if (ISO_DATE.matcher(text).matches()) {
        return LocalDate.parse(text).atStartOfDay();
      }
      return ISO_TIMESTAMP.matcher(text).matches()
          ? LocalDateTime.parse(text.replace(' ', 'T'))
          : null;
    } catch (DateTimeParseException e) {
      return null;
    }
  }

  private static RelDataType notNull(RelDataType type) {
    return Types.FACTORY.createTypeWithNullability(type, false);
  }
}
