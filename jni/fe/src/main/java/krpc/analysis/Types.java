package krpc.analysis;

import java.nio.charset.Charset;
import java.nio.charset.StandardCharsets;
import java.util.List;
import krpc.catalog.ColumnTypes;
import krpc.catalog.proto.ColumnTypePB;
import krpc.catalog.proto.ColumnTypePB.Kind;
import org.apache.calcite.rel.type.RelDataType;
import org.apache.calcite.rel.type.RelDataTypeFactory;
import org.apache.calcite.rel.type.RelDataTypeSystemImpl;
import org.apache.calcite.sql.type.SqlTypeFactoryImpl;
import org.apache.calcite.sql.type.SqlTypeName;
import org.apache.calcite.sql.type.SqlTypeUtil;

/** DuckDB's types as Calcite's. All allow NULL. */
public final class Types {
  static final int MAX_DIGITS = 38;
  static final int MICROSECOND_DIGITS = 6;

  static final RelDataTypeFactory FACTORY =
      new SqlTypeFactoryImpl(new Limits()) {
        @Override
        public Charset getDefaultCharset() {
          return StandardCharsets.UTF_8;
        }
      };

  static final RelDataType NULL = FACTORY.createSqlType(SqlTypeName.NULL);
  static final RelDataType BOOLEAN = of(SqlTypeName.BOOLEAN);
  static final RelDataType TINYINT = of(SqlTypeName.TINYINT);
  static final RelDataType SMALLINT = of(SqlTypeName.SMALLINT);
  static final RelDataType INTEGER = of(SqlTypeName.INTEGER);
  static final RelDataType BIGINT = of(SqlTypeName.BIGINT);

  /** Fragments hold it as DECIMAL(38,0). The extra digit marks that it mixes like an integer. */
  static final RelDataType HUGEINT = decimal(MAX_DIGITS + 1, 0);

  static final RelDataType FLOAT = of(SqlTypeName.REAL);
  static final RelDataType DOUBLE = of(SqlTypeName.DOUBLE);
  static final RelDataType STRING = of(SqlTypeName.VARCHAR);
  static final RelDataType DATE = of(SqlTypeName.DATE);
  static final RelDataType TIMESTAMP =
      nullable(FACTORY.createSqlType(SqlTypeName.TIMESTAMP, MICROSECOND_DIGITS));

  private Types() {}

  public static RelDataType decimal(int precision, int scale) {
    return nullable(FACTORY.createSqlType(SqlTypeName.DECIMAL, precision, scale));
  }

  static RelDataType nullable(RelDataType type) {
    return type.isNullable() ? type : FACTORY.createTypeWithNullability(type, true);
  }

  static RelDataType of(ColumnTypePB type) {
    return switch (type.getKind()) {
      case BOOLEAN -> BOOLEAN;
      case TINYINT -> TINYINT;
      case SMALLINT -> SMALLINT;
      case INT -> INTEGER;
      case BIGINT -> BIGINT;
      case FLOAT -> FLOAT;
      case DOUBLE -> DOUBLE;
      case DECIMAL -> decimal(type.getPrecision(), type.getScale());
      case STRING, VARCHAR -> STRING;
      case DATE -> DATE;
      case TIMESTAMP -> TIMESTAMP;
      // No expression can use such a column, so nothing reads it.
      case OTHER, UNRECOGNIZED -> NULL;
    };
  }

  private static RelDataType of(SqlTypeName name) {
    return nullable(FACTORY.createSqlType(name));
  }

  public static ColumnTypePB toColumnType(RelDataType type) {
    return switch (type.getSqlTypeName()) {
      case BOOLEAN -> ColumnTypes.of(Kind.BOOLEAN);
      case TINYINT -> ColumnTypes.of(Kind.TINYINT);
      case SMALLINT -> ColumnTypes.of(Kind.SMALLINT);
      case INTEGER, NULL -> ColumnTypes.of(Kind.INT);
      case BIGINT -> ColumnTypes.of(Kind.BIGINT);
      case REAL -> ColumnTypes.of(Kind.FLOAT);
      case FLOAT, DOUBLE -> ColumnTypes.of(Kind.DOUBLE);
      case DECIMAL -> ColumnTypes.decimal(digits(type), type.getScale());
      case CHAR, VARCHAR -> ColumnTypes.of(Kind.STRING);
      case DATE -> ColumnTypes.of(Kind.DATE);
      case TIMESTAMP -> ColumnTypes.of(Kind.TIMESTAMP);
      default -> throw new IllegalArgumentException("no column can have the type " + type);
    };
  }

  /** For messages. */
  static String name(RelDataType type) {
    return isNull(type) ? "null" : ColumnTypes.toText(toColumnType(type));
  }

  public static RelDataType row(List<RelDataType> types) {
    RelDataTypeFactory.Builder row = FACTORY.builder();
    types.forEach(type -> row.add("c" + row.getFieldCount(), type));
    return row.build();
  }

  /** Whether they differ at most in allowing NULL. */
  public static boolean same(RelDataType a, RelDataType b) {
    return a.getSqlTypeName() == b.getSqlTypeName()
        && (!isDecimal(a)
            || (a.getPrecision() == b.getPrecision() && a.getScale() == b.getScale()));
  }

  /** Whether the cast never fails and keeps every value. */
  public static boolean widens(RelDataType from, RelDataType to) {
    if (!SqlTypeUtil.isExactNumeric(from) || !SqlTypeUtil.isExactNumeric(to)) {
      return same(from, to);
    }
    // An integer type holds only some of its longest numbers.
    return (isDecimal(to) || isInteger(from))
        && to.getScale() >= from.getScale()
        && wholeDigits(to) >= wholeDigits(from);
  }

  public static boolean isNull(RelDataType type) {
    return type.getSqlTypeName() == SqlTypeName.NULL;
  }

  static boolean isInteger(RelDataType type) {
    return SqlTypeUtil.isIntType(type);
  }

  /** An integer, or a HUGEINT. */
  static boolean isWhole(RelDataType type) {
    return isInteger(type) || same(type, HUGEINT);
  }

  static boolean isDecimal(RelDataType type) {
    return type.getSqlTypeName() == SqlTypeName.DECIMAL;
  }

  static boolean isFloating(RelDataType type) {
    return SqlTypeUtil.isApproximateNumeric(type);
  }

  static boolean isNumber(RelDataType type) {
    return isInteger(type) || isDecimal(type) || isFloating(type);
  }

  static boolean isString(RelDataType type) {
    return SqlTypeUtil.isCharacter(type);
  }

  static boolean isTemporal(RelDataType type) {
    return same(type, DATE) || same(type, TIMESTAMP);
  }

  /** Of an integer or a decimal. */
  static int digits(RelDataType type) {
    return Math.min(type.getPrecision(), MAX_DIGITS);
  }

  /** Those before the point. */
  static int wholeDigits(RelDataType type) {
    return digits(type) - type.getScale();
  }

  private static final class Limits extends RelDataTypeSystemImpl {
    @Override
    public int getMaxPrecision(SqlTypeName name) {
      return switch (name) {
        case DECIMAL -> MAX_DIGITS + 1;
        case TIMESTAMP -> MICROSECOND_DIGITS;
        case CHAR, VARCHAR -> Integer.MAX_VALUE;
        default -> super.getMaxPrecision(name);
      };
    }

    @Override
    public int getMaxScale(SqlTypeName name) {
      return name == SqlTypeName.DECIMAL ? MAX_DIGITS : super.getMaxScale(name);
    }

    @Override
    public int getDefaultPrecision(SqlTypeName name) {
      return switch (name) {
        case TINYINT -> 3;
        case SMALLINT -> 5;
        default -> super.getDefaultPrecision(name);
      };
    }

    @Override
    public boolean shouldConvertRaggedUnionTypesToVarying() {
      return true;
    }
  }
}
