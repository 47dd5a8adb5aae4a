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
  private final String intervalMaker;

  private DuckFunction(String name, RelDataType type, String intervalMaker) {
    super(
        name,
        SqlKind.OTHER_FUNCTION,
        ReturnTypes.explicit(type),
        null,
        null,
        SqlFunctionCategory.SYSTEM);
    this.intervalMaker = intervalMaker;
  }

  static RexNode call(String name, RelDataType type, List<RexNode> arguments) {
    RelDataType result = Types.nullable(type);
    return Algebra.REX.makeCall(result, new DuckFunction(name, result, null), arguments);
  }

  /** Adds so many "days", for example. This way no value ever has an interval's type. */
  static RexNode addInterval(RexNode time, RexNode count, String units) {
    return Algebra.REX.makeCall(
        Types.TIMESTAMP,
        new DuckFunction("add_" + units, Types.TIMESTAMP, "to_" + units),
        List.of(time, count));
  }

  String print(List<String> arguments) {
    return intervalMaker == null
        ? getName() + "(" + String.join(", ", arguments) + ")"
        : "(" + arguments.get(0) + " + " + intervalMaker + "(" + arguments.get(1) + "))";
  }
}
