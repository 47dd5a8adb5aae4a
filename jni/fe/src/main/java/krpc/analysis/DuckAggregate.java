package krpc.analysis;

import java.util.function.UnaryOperator;
import org.apache.calcite.rel.type.RelDataType;
import org.apache.calcite.sql.SqlAggFunction;
import org.apache.calcite.sql.SqlFunctionCategory;
import org.apache.calcite.sql.SqlKind;
import org.apache.calcite.util.Optionality;

/** An aggregate or window function of DuckDB's, whose type follows from its first argument's. */
final class DuckAggregate extends SqlAggFunction {
  private final UnaryOperator<RelDataType> resultType;

  DuckAggregate(String name, SqlKind kind, UnaryOperator<RelDataType> resultType) {
    super(
        name,
        null,
        kind,
        call ->
            Types.nullable(
                resultType.apply(call.getOperandCount() == 0 ? null : call.getOperandType(0))),
        null,
        null,
        SqlFunctionCategory.SYSTEM,
        false,
        false,
        Optionality.FORBIDDEN);
    this.resultType = resultType;
  }

  RelDataType resultType(RelDataType firstArgument) {
    return Types.nullable(resultType.apply(firstArgument));
  }
}
