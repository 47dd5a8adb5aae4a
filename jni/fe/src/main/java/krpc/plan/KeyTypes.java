package krpc.plan;

import java.util.Optional;
import org.apache.calcite.rel.type.RelDataType;
import org.apache.calcite.rel.type.RelDataTypeFactory;
import org.apache.calcite.sql.type.SqlTypeName;
import org.apache.calcite.sql.type.SqlTypeUtil;

/** The types in which keys are hashed and filtered. */
final class KeyTypes {
  private static final int MAX_DIGITS = 38;

  private KeyTypes() {}

  /** Whether DuckDB has one type for both. */
  static boolean same(RelDataType one, RelDataType other) {
    if (SqlTypeUtil.isCharacter(one)) {
      return SqlTypeUtil.isCharacter(other);
    }
    return one.getSqlTypeName() == other.getSqlTypeName()
        && (!SqlTypeUtil.isDecimal(one)
            || one.getPrecision() == other.getPrecision() && one.getScale() == other.getScale());
  }

  /** Whether an exchange can carry it. */
  static boolean isKey(RelDataType type) {
    return switch (type.getSqlTypeName()) {
      case BOOLEAN, DATE, TIMESTAMP -> true;
      default -> SqlTypeUtil.isNumeric(type) || SqlTypeUtil.isCharacter(type);
    };
  }

  /** A type in which `=` gives what it gives for the two, if there is one for certain. */
  static Optional<RelDataType> common(
      RelDataType one, RelDataType other, RelDataTypeFactory factory) {
    if (!isKey(one) || !isKey(other)) {
      return Optional.empty();
    }
    if (comparesAs(other, one)) {
      return Optional.of(one);
    }
    if (comparesAs(one, other)) {
      return Optional.of(other);
    }
    if (SqlTypeUtil.isExactNumeric(one) && SqlTypeUtil.isExactNumeric(other)) {
      int scale = Math.max(scale(one), scale(other));
      int digits = Math.max(wholeDigits(one), wholeDigits(other)) + scale;
      if (digits <= MAX_DIGITS) {
        return Optional.of(factory.createSqlType(SqlTypeName.DECIMAL, digits, scale));
      }
    }
    return Optional.empty();
  }

  /** Whether the cast never fails and keeps every value. */
  static boolean widens(RelDataType from, RelDataType to) {
    if (SqlTypeUtil.isExactNumeric(from) && SqlTypeUtil.isExactNumeric(to)) {
      // An integer type holds only some of its longest numbers.
      boolean holdsLongest = SqlTypeUtil.isDecimal(to) || SqlTypeUtil.isIntType(from);
      return scale(from) <= scale(to)
          && wholeDigits(from) <= wholeDigits(to) - (holdsLongest ? 0 : 1);
    }
    if (SqlTypeUtil.isCharacter(to)) {
      return SqlTypeUtil.isCharacter(from)
          && to.getPrecision() == RelDataType.PRECISION_NOT_SPECIFIED;
    }
    return same(from, to);
  }

  private static boolean comparesAs(RelDataType type, RelDataType wider) {
    return same(type, wider)
        || widens(type, wider)
        || SqlTypeUtil.isNumeric(type) && wider.getSqlTypeName() == SqlTypeName.DOUBLE
        || SqlTypeUtil.isDate(type) && wider.getSqlTypeName() == SqlTypeName.TIMESTAMP;
  }

  private static int scale(RelDataType exact) {
    return SqlTypeUtil.isDecimal(exact) ? exact.getScale() : 0;
  }

  private static int wholeDigits(RelDataType exact) {
    return switch (exact.getSqlTypeName()) {
      case TINYINT -> 3;
      case SMALLINT -> 5;
      case INTEGER -> 10;
      case BIGINT -> 19;
      default -> exact.getPrecision() - exact.getScale();
    };
  }
}
