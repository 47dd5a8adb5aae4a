package krpc.analysis;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.UnaryOperator;
import krpc.catalog.Names;
import org.apache.calcite.rel.type.RelDataType;
import org.apache.calcite.rex.RexNode;
import org.apache.calcite.sql.SqlAggFunction;
import org.apache.calcite.sql.SqlCall;
import org.apache.calcite.sql.SqlIdentifier;
import org.apache.calcite.sql.SqlKind;
import org.apache.calcite.sql.SqlNode;
import org.apache.calcite.sql.SqlSelectKeyword;
import org.apache.calcite.sql.fun.SqlStdOperatorTable;

/** The aggregate and window functions that queries may call. */
final class Aggregates {
  /** {@code filter} may be null. */
  record Call(
      SqlAggFunction function,
      boolean distinct,
      boolean ignoreNulls,
      List<RexNode> arguments,
      RexNode filter) {
    List<RexNode> inputs() {
      List<RexNode> inputs = new ArrayList<>(arguments);
      if (filter != null) {
        inputs.add(filter);
      }
      return inputs;
    }
  }

  private record Entry(SqlAggFunction function, Parameters parameters, boolean needsOver) {}

  private static final Map<String, Entry> ENTRIES = new HashMap<>();

  static {
    final UnaryOperator<RelDataType> same = type -> type;
    ENTRIES.put("count", new Entry(Algebra.COUNT, Parameters.of("any?"), false));
    ENTRIES.put("sum", new Entry(Algebra.SUM, Parameters.of("summand"), false));
    ENTRIES.put("avg", new Entry(Algebra.AVG, Parameters.of("number"), false));
    ENTRIES.put("min", new Entry(Algebra.MIN, Parameters.of("any"), false));
    ENTRIES.put("max", new Entry(Algebra.MAX, Parameters.of("any"), false));
    add(
        "stddev stddev_samp stddev_pop variance var_samp var_pop",
        "double",
        type -> Types.DOUBLE,
        false);
    add("corr covar_samp covar_pop", "double double", type -> Types.DOUBLE, false);
    add("bool_and bool_or", "boolean", same, false);
    add("median", "fraction", same, false);
    add("any_value", "any", same, false);
    add("arg_min arg_max", "any any", same, false);
    add("row_number rank dense_rank", "", type -> Types.BIGINT, true);
    add("percent_rank cume_dist", "", type -> Types.DOUBLE, true);
    add("ntile", "bigint", type -> Types.BIGINT, true);
    add("lag lead", "any bigint? first?", same, true);
    add("first_value last_value", "any", same, true);
    add("nth_value", "any bigint", same, true);
  }

  private Aggregates() {}

  private static void add(
      String names, String parameters, UnaryOperator<RelDataType> type, boolean needsOver) {
    for (String name : names.split(" ")) {
      SqlAggFunction function = new DuckAggregate(name, SqlKind.OTHER_FUNCTION, type);
      ENTRIES.put(name, new Entry(function, Parameters.of(parameters), needsOver));
    }
  }

  static boolean isAggregate(SqlNode node) {
    Entry entry = ENTRIES.get(Syntax.functionName(bare(node)));
    return entry != null && !entry.needsOver;
  }

  static boolean needsOver(SqlNode node) {
    Entry entry = ENTRIES.get(Syntax.functionName(bare(node)));
    return entry != null && entry.needsOver;
  }

  /** The arguments of a call, and the condition of its FILTER. */
  static List<SqlNode> operands(SqlNode node) {
    List<SqlNode> operands = new ArrayList<>();
    if (bare(node) instanceof SqlCall call) {
      operands.addAll(call.getOperandList());
    }
    if (node.getKind() == SqlKind.FILTER) {
      operands.add(((SqlCall) node).operand(1));
    }
    return operands;
  }

  static Call bind(SqlNode written, ExpressionBinder binder, boolean over) {
    String name = Syntax.functionName(bare(written));
    Entry entry = ENTRIES.get(name);
    if (entry == null) {
      throw Refusal.unsupported("the window function " + Names.quoted(name));
    }
    SqlCall call = (SqlCall) bare(written);
    boolean distinct =
        call.getFunctionQuantifier() != null
            && call.getFunctionQuantifier().getValue() == SqlSelectKeyword.DISTINCT;
    boolean filtered = written.getKind() == SqlKind.FILTER;
    SqlKind nulls = (filtered ? ((SqlCall) written).operand(0) : written).getKind();
    if (entry.needsOver && (distinct || filtered)) {
      throw new Refusal(name + " takes neither DISTINCT nor FILTER");
    }
    if (nulls == SqlKind.IGNORE_NULLS && !(over && entry.needsOver && call.operandCount() > 0)) {
      throw new Refusal(name + " does not take IGNORE NULLS");
    }
    boolean star =
        entry.function == Algebra.COUNT
            && call.operandCount() == 1
            && call.operand(0) instanceof SqlIdentifier argument
            && argument.names.equals(List.of(""));
    List<RexNode> arguments =
        entry.parameters.accept(name, star ? List.of() : binder.bindAll(call.getOperandList()));
    RexNode filter = filtered ? binder.condition(((SqlCall) written).operand(1)) : null;
    if (filter != null && filter.getType().isNullable()) {
      // Calcite wants a filter that is never NULL.
      filter = Algebra.REX.makeCall(SqlStdOperatorTable.IS_TRUE, filter);
    }
    return new Call(entry.function, distinct, nulls == SqlKind.IGNORE_NULLS, arguments, filter);
  }

  private static SqlNode bare(SqlNode node) {
    return switch (node.getKind()) {
      case FILTER, IGNORE_NULLS, RESPECT_NULLS -> bare(((SqlCall) node).operand(0));
      default -> node;
    };
  }
}
