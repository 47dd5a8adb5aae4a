package krpc.analysis;

import java.util.List;
import org.apache.calcite.rel.type.RelDataType;
import org.apache.calcite.rex.RexNode;
import org.apache.calcite.sql.SqlFunction;
import org.apache.calcite.sql.SqlFunctionCategory;
import org.apache.calcite.sql.SqlKind;
import org.apache.calcite.sql.type.ReturnTypes;

/** A scalar function of DuckDB's. Calcite knows only its name and type, so cannot misread it. */
final class DuckFunction extends SqlFunction {
  /** With a %s for each argument, or null for a plain call. */
  private final String template;

  private DuckFunction(String name, RelDataType type, String template) {
    super(
        name,
        SqlKind.OTHER_FUNCTION,
        ReturnTypes.explicit(type),
        null,
        null,
        SqlFunctionCategory.SYSTEM);
    this.template = template;
  }

  static RexNode call(String name, RelDataType type, List<RexNode> arguments) {
    RelDataType result = Types.nullable(type);
    return Algebra.REX.makeCall(result, new DuckFunction(name, result, null), arguments);
  }

  /** Adds so many "days", for example. This way no value ever has an interval's type. */
  static RexNode addInterval(RexNode time, RexNode count, String units) {
    return Algebra.REX.makeCall(
        Types.TIMESTAMP,
        new DuckFunction("add_" + units, Types.TIMESTAMP, "(%s + to_" + units + "(%s))"),
        List.of(time, count));
  }

  /** Fragments hold a HUGEINT as a decimal, which DuckDB would divide as a double. */
  static RexNode divideHugeints(List<RexNode> operands) {
    String template = "CAST(CAST(%s AS HUGEINT) // CAST(%s AS HUGEINT) AS DECIMAL(38,0))";
    return Algebra.REX.makeCall(
        Types.HUGEINT, new DuckFunction("divide_hugeints", Types.HUGEINT, template), operands);
  }

  String print(List<String> arguments) {
    return template == null
        ? getName() + "(" + String.join(", ", arguments) + ")"
        : template.formatted(arguments.toArray());
  }
}
