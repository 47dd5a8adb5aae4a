package krpc.analysis;

import java.math.BigDecimal;
import java.util.List;
import org.apache.calcite.rel.type.RelDataType;
import org.apache.calcite.rex.RexNode;
import org.apache.calcite.sql.SqlKind;
import org.apache.calcite.sql.SqlNumericLiteral;
import org.apache.calcite.sql.SqlOperator;
import org.apache.calcite.sql.fun.SqlStdOperatorTable;

/** Numbers and their operators, with the types that DuckDB gives them. */
final class Arithmetic {
  /** DuckDB keeps a result in 64 bits if its operands are, and checks for overflow. */
  private static final int NARROW_DIGITS = 18;

  private Arithmetic() {}

  static RexNode literal(SqlNumericLiteral literal) {
    BigDecimal value = literal.bigDecimalValue();
    if (literal.isExact()) {
      for (RelDataType type : List.of(Types.INTEGER, Types.BIGINT, Types.HUGEINT)) {
        // DuckDB chooses a type before it applies the sign.
        if (Literals.fits(type == Types.INTEGER ? value.abs() : value, type)) {
          return Literals.exact(value, type);
        }
      }
      if (Math.max(value.precision(), value.scale()) > Types.MAX_DIGITS) {
        throw new Refusal("this number has more than 38 digits; add e0 to make it a DOUBLE");
      }
      int digits = Math.min(Math.max(value.precision(), value.scale() + 1), Types.MAX_DIGITS);
      return Literals.exact(value, Types.decimal(digits, value.scale()));
    }
    if (Double.isInfinite(value.doubleValue())) {
      throw new Refusal("this number is too large for a double");
    }
    return Literals.approximate(value.doubleValue());
  }

  static RexNode negate(RexNode operand) {
    RexNode value = Parameters.of("number").accept("-", List.of(operand)).get(0);
    return call(SqlStdOperatorTable.UNARY_MINUS, value.getType(), List.of(value));
  }

  static RexNode apply(SqlKind kind, RexNode left, RexNode right) {
    SqlOperator operator =
        switch (kind) {
          case PLUS -> SqlStdOperatorTable.PLUS;
          case MINUS -> SqlStdOperatorTable.MINUS;
          case TIMES -> SqlStdOperatorTable.MULTIPLY;
          case DIVIDE -> SqlStdOperatorTable.DIVIDE;
          default -> SqlStdOperatorTable.PERCENT_REMAINDER;
        };
    List<RexNode> operands = List.of(left, right);
    if (!isNumberOrNull(left) || !isNumberOrNull(right)) {
      return onDates(operator, left, right);
    }
    RelDataType type = Coercion.common(operands);
    if (kind == SqlKind.DIVIDE && !Types.isFloating(type)) {
      type = Types.DOUBLE;
    } else if (Types.isNull(type)) {
      type = Types.BIGINT;
    } else if (Types.isDecimal(type) && !Types.isWhole(type)) {
      return onDecimals(operator, asDecimal(left, type), asDecimal(right, type));
    }
    return call(operator, type, Coercion.castAll(operands, type));
  }

  static RexNode divideIntegers(RexNode left, RexNode right) {
    List<RexNode> operands = List.of(left, right);
    if (operands.stream()
            .allMatch(value -> Types.isWhole(value.getType()) || Types.isNull(value.getType()))
        && Types.same(Coercion.common(operands), Types.HUGEINT)) {
      return DuckFunction.divideHugeints(operands);
    }
    Parameters.of("bigint bigint").accept("//", operands);
    RelDataType common = Coercion.common(operands);
    RelDataType type = Types.isNull(common) ? Types.BIGINT : common;
    return DuckFunction.call("divide", type, Coercion.castAll(operands, type));
  }

  private static RexNode onDecimals(SqlOperator operator, RexNode left, RexNode right) {
    RelDataType a = left.getType();
    RelDataType b = right.getType();
    boolean product = operator.kind == SqlKind.TIMES;
    boolean remainder = operator.kind == SqlKind.MOD;
    int scale = product ? a.getScale() + b.getScale() : Math.max(a.getScale(), b.getScale());
    int digits =
        product
            ? a.getPrecision() + b.getPrecision()
            : Math.max(Types.wholeDigits(a), Types.wholeDigits(b)) + scale + (remainder ? 0 : 1);
    if (scale > Types.MAX_DIGITS) {
      throw new Refusal(
          "this product needs " + scale + " digits after the point; cast a side to DOUBLE");
    }
    if (remainder && digits > Types.MAX_DIGITS) {
      // DuckDB would round both to doubles. This is exact, or overflows.
      RelDataType widest = Types.decimal(Types.MAX_DIGITS, scale);
      return call(operator, widest, Coercion.castAll(List.of(left, right), widest));
    }
    boolean narrow =
        !remainder
            && Math.max(a.getPrecision(), b.getPrecision()) <= NARROW_DIGITS
            && (!product || scale < NARROW_DIGITS);
    digits = Math.min(digits, narrow ? NARROW_DIGITS : Types.MAX_DIGITS);
    return call(operator, Types.decimal(digits, scale), List.of(left, right));
  }

  private static RexNode asDecimal(RexNode value, RelDataType ifNull) {
    RelDataType type = value.getType();
    return Algebra.cast(
        value, Types.isNull(type) ? ifNull : Types.decimal(Types.digits(type), type.getScale()));
  }

  private static RexNode onDates(SqlOperator operator, RexNode left, RexNode right) {
    boolean plus = operator.kind == SqlKind.PLUS;
    boolean minus = operator.kind == SqlKind.MINUS;
    if (minus && isDate(left) && isDate(right)) {
      return call(operator, Types.BIGINT, List.of(left, right));
    } else if ((plus || minus) && isDate(left) && isDays(right)) {
      return call(operator, Types.DATE, List.of(left, Algebra.cast(right, Types.INTEGER)));
    } else if (plus && isDays(left) && isDate(right)) {
      return onDates(operator, right, left);
    } else if (minus && Types.isTemporal(left.getType()) && Types.isTemporal(right.getType())) {
      throw new Refusal("a difference of timestamps is not supported; use date_diff");
    }
    throw Parameters.mismatch(operator.getName(), List.of(left, right));
  }

  private static boolean isDate(RexNode value) {
    return Types.same(value.getType(), Types.DATE);
  }

  private static boolean isDays(RexNode value) {
    return Types.isInteger(value.getType()) || Types.isNull(value.getType());
  }

  private static boolean isNumberOrNull(RexNode value) {
    return Types.isNumber(value.getType()) || Types.isNull(value.getType());
  }

  private static RexNode call(SqlOperator operator, RelDataType type, List<RexNode> operands) {
    return Algebra.REX.makeCall(Types.nullable(type), operator, operands);
  }
}
