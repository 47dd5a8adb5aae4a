package krpc.analysis;

import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import krpc.catalog.ColumnTypes;
import krpc.catalog.Names;
import org.apache.calcite.rel.type.RelDataType;
import org.apache.calcite.rex.RexNode;
import org.apache.calcite.sql.fun.SqlLibraryOperators;

/** The casts that a query spells out. */
final class Casts {
  private static final Pattern DECIMAL =
      Pattern.compile("(?:decimal|numeric|dec)\\((\\d{1,2})(?:,(\\d{1,2}))?\\)");
  private static final Pattern SIZED_STRING =
      Pattern.compile("(?:varchar|char|character|character varying)\\(\\d+\\)");

  private Casts() {}

  static RexNode cast(RexNode value, String typeName, boolean nullOnFailure) {
    RelDataType type = type(typeName);
    if (!Coercion.canCast(value.getType(), type)) {
      throw new Refusal("cannot cast " + Types.name(value.getType()) + " to " + Types.name(type));
    }
    if (nullOnFailure) {
      return Algebra.REX.makeCall(type, SqlLibraryOperators.TRY_CAST, List.of(value));
    }
    RexNode result = Algebra.cast(value, type);
    // As a literal, it would give way to a narrower type.
    return Literals.isInteger(result) && Types.same(type, Types.INTEGER)
        ? Algebra.REX.makeAbstractCast(type, result, false)
        : result;
  }

  private static RelDataType type(String name) {
    Matcher decimal = DECIMAL.matcher(name);
    if (decimal.matches()) {
      int digits = Integer.parseInt(decimal.group(1));
      int scale = decimal.group(2) == null ? 0 : Integer.parseInt(decimal.group(2));
      if (digits < 1 || digits > Types.MAX_DIGITS || scale > digits) {
        throw new Refusal("a DECIMAL has 1 to 38 digits, and no more than those after the point");
      }
      return Types.decimal(digits, scale);
    }
    return switch (SIZED_STRING.matcher(name).matches() ? "string" : name) {
      case "boolean", "bool" -> Types.BOOLEAN;
      case "tinyint", "int1" -> Types.TINYINT;
      case "smallint", "int2" -> Types.SMALLINT;
      case "int", "integer", "int4" -> Types.INTEGER;
      case "bigint", "int8" -> Types.BIGINT;
      case "float", "real", "float4" -> Types.FLOAT;
      case "double", "double precision", "float8" -> Types.DOUBLE;
      case "decimal", "numeric", "dec" -> Types.of(ColumnTypes.DEFAULT_DECIMAL);
      case "string", "text", "varchar", "char", "character", "character varying" -> Types.STRING;
      case "date" -> Types.DATE;
      case "timestamp", "datetime", "timestamp without time zone" -> Types.TIMESTAMP;
      default -> throw Refusal.unsupported("the type " + Names.quoted(name));
    };
  }
}
