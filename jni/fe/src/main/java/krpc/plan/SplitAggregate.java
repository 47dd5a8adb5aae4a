package krpc.plan;

import java.math.BigDecimal;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Set;
import krpc.analysis.Algebra;
import krpc.analysis.Types;
import krpc.plan.Operator.Aggregate;
import krpc.plan.Operator.Aggregate.Phase;
import org.apache.calcite.rel.RelCollations;
import org.apache.calcite.rel.core.AggregateCall;
import org.apache.calcite.rel.type.RelDataType;
import org.apache.calcite.rex.RexInputRef;
import org.apache.calcite.rex.RexNode;
import org.apache.calcite.sql.SqlAggFunction;
import org.apache.calcite.sql.SqlKind;
import org.apache.calcite.sql.fun.SqlStdOperatorTable;
import org.apache.calcite.sql.type.SqlTypeUtil;
import org.apache.calcite.util.ImmutableBitSet;

/**
 * An aggregate as a first phase over any share of the rows, a second over the first's groups, and
 * expressions over the second's. A DISTINCT call needs equal values to be in one share.
 */
final class SplitAggregate {
  /** Each gives the same over its own results, and with or without repeated values. */
  private static final Set<String> IDEMPOTENT =
      Set.of("min", "max", "bool_and", "bool_or", "any_value");

  private static final RelDataType WHOLE_NUMBER = Types.decimal(38, 0);

  private final Aggregate whole;
  private final RelDataType inputRow;
  private final List<AggregateCall> firstCalls = new ArrayList<>();
  private final List<AggregateCall> secondCalls = new ArrayList<>();
  private final List<RelDataType> firstTypes;
  private final List<RelDataType> secondTypes;
  private final List<RexNode> results = new ArrayList<>();

  SplitAggregate(Aggregate whole, List<RelDataType> inputTypes, List<RelDataType> resultTypes) {
    this.whole = whole;
    inputRow = Types.row(inputTypes);
    List<RelDataType> keyTypes = resultTypes.subList(0, whole.keys().cardinality());
    firstTypes = new ArrayList<>(keyTypes);
    secondTypes = new ArrayList<>(keyTypes);
    keyTypes.forEach(type -> results.add(new RexInputRef(results.size(), type)));
    whole.calls().forEach(call -> results.add(result(call)));
  }

  static boolean canSplit(AggregateCall call) {
    return switch (call.getAggregation().getKind()) {
      case COUNT, SUM, AVG -> true;
      default -> ignoresRepeats(call);
    };
  }

  static boolean ignoresRepeats(AggregateCall call) {
    return IDEMPOTENT.contains(call.getAggregation().getName().toLowerCase(Locale.ROOT));
  }

  Aggregate first() {
    return new Aggregate(whole.keys(), firstCalls, Phase.PARTIAL);
  }

  List<RelDataType> firstTypes() {
    return firstTypes;
  }

  Aggregate second() {
    ImmutableBitSet keys = ImmutableBitSet.range(whole.keys().cardinality());
    return new Aggregate(keys, secondCalls, Phase.FINAL);
  }

  List<RelDataType> secondTypes() {
    return secondTypes;
  }

  List<RexNode> results() {
    return results;
  }

  private RexNode result(AggregateCall call) {
    return switch (call.getAggregation().getKind()) {
      case COUNT -> count(call);
      case SUM -> merged(call, Algebra.SUM);
      case AVG -> average(call);
      default -> merged(call, call.getAggregation());
    };
  }

  /** Without keys every instance gives a row, so this is never NULL. */
  private RexNode count(AggregateCall call) {
    List<Integer> column = List.of(add(call, firstCalls, firstTypes));
    // It is a BIGINT at once: from a sum's usual DECIMAL(38,0), the cast takes 600 ns a group.
    return addToSecond(
        AggregateCall.create(
            Algebra.SUM,
            false,
            false,
            false,
            List.of(),
            column,
            -1,
            null,
            RelCollations.EMPTY,
            call.getType(),
            null));
  }

  private RexNode average(AggregateCall call) {
    RexNode sum = merged(withFunction(call, Algebra.SUM), Algebra.SUM);
    RexNode count = count(withFunction(call, Algebra.COUNT));
    int scale = SqlTypeUtil.isDecimal(sum.getType()) ? sum.getType().getScale() : 0;
    if (scale == 0) {
      return Algebra.divide(sum, count);
    }
    // DuckDB divides whole numbers. 0.3 / 3 would not give the 0.1 that 3 / 30 does.
    RexNode unit = Algebra.REX.makeApproxLiteral(BigDecimal.TEN.pow(scale));
    return Algebra.divide(Algebra.cast(times(sum, unit), WHOLE_NUMBER), times(count, unit));
  }

  private static RexNode times(RexNode value, RexNode factor) {
    RexNode converted = Algebra.cast(value, factor.getType());
    return Algebra.REX.makeCall(
        converted.getType(), SqlStdOperatorTable.MULTIPLY, List.of(converted, factor));
  }

  private AggregateCall withFunction(AggregateCall call, SqlAggFunction function) {
    return Algebra.aggregate(
        function, call.isDistinct(), call.getArgList(), call.filterArg, inputRow);
  }

  private RexNode merged(AggregateCall first, SqlAggFunction merger) {
    List<Integer> column = List.of(add(first, firstCalls, firstTypes));
    return addToSecond(
        merger.getKind() == SqlKind.SUM
            ? Algebra.aggregate(merger, false, column, -1, Types.row(firstTypes))
            : first.withArgList(column).withFilter(-1).withDistinct(false));
  }

  private RexNode addToSecond(AggregateCall call) {
    return new RexInputRef(add(call, secondCalls, secondTypes), call.getType());
  }

  /** Returns its position in the phase's output. */
  private int add(AggregateCall call, List<AggregateCall> calls, List<RelDataType> types) {
    if (!calls.contains(call)) {
      calls.add(call);
      types.add(call.getType());
    }
    return whole.keys().cardinality() + calls.indexOf(call);
  }
}
