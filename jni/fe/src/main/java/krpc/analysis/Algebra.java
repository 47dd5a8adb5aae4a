package krpc.analysis;

import java.util.List;
import org.apache.calcite.plan.RelOptCluster;
import org.apache.calcite.plan.hep.HepPlanner;
import org.apache.calcite.plan.hep.HepProgram;
import org.apache.calcite.rel.RelCollations;
import org.apache.calcite.rel.core.AggregateCall;
import org.apache.calcite.rel.metadata.DefaultRelMetadataProvider;
import org.apache.calcite.rel.metadata.ProxyingMetadataHandlerProvider;
import org.apache.calcite.rel.metadata.RelMetadataQuery;
import org.apache.calcite.rel.type.RelDataType;
import org.apache.calcite.rel.type.RelDataTypeFactory;
import org.apache.calcite.rex.RexBuilder;
import org.apache.calcite.rex.RexLiteral;
import org.apache.calcite.rex.RexNode;
import org.apache.calcite.sql.SqlAggFunction;
import org.apache.calcite.sql.SqlKind;
import org.apache.calcite.sql.fun.SqlStdOperatorTable;
import org.apache.calcite.sql.type.SqlTypeName;
import org.apache.calcite.util.NlsString;

/**
 * What every stage builds nodes with, so that they keep DuckDB's meaning and types.
 *
 * <p>Logic, comparisons, arithmetic, CASE, COALESCE, CAST and LIKE are Calcite's standard
 * operators, with DuckDB's types. Both sides of a comparison have one type. An IN list is an OR of
 * equalities. Calcite's simplifier must not be used: it has other ideas of NaN, division and casts.
 */
public final class Algebra {
  public static final RelDataTypeFactory TYPES = Types.FACTORY;

  /** Any thread may use it. */
  public static final RexBuilder REX =
      new RexBuilder(TYPES) {
        @Override
        public RexLiteral makeLiteral(String text) {
          RelDataType type = TYPES.createTypeWithNullability(Types.STRING, false);
          return makeLiteral(new NlsString(text, null, null), type, SqlTypeName.CHAR);
        }
      };

  public static final SqlAggFunction COUNT = SqlStdOperatorTable.COUNT;
  public static final SqlAggFunction SUM = new DuckAggregate("sum", SqlKind.SUM, Algebra::sumType);
  public static final SqlAggFunction MIN = new DuckAggregate("min", SqlKind.MIN, type -> type);
  public static final SqlAggFunction MAX = new DuckAggregate("max", SqlKind.MAX, type -> type);
  public static final SqlAggFunction AVG =
      new DuckAggregate("avg", SqlKind.AVG, type -> Types.DOUBLE);

  private static final ProxyingMetadataHandlerProvider METADATA =
      new ProxyingMetadataHandlerProvider(DefaultRelMetadataProvider.INSTANCE);

  private Algebra() {}

  /** For one query, on one thread at a time. Its metadata needs no generated code. */
  public static RelOptCluster newCluster() {
    RelOptCluster cluster = RelOptCluster.create(new HepPlanner(HepProgram.builder().build()), REX);
    cluster.setMetadataQuerySupplier(() -> new RelMetadataQuery(METADATA));
    return cluster;
  }

  /** Unlike RexBuilder's, it never rounds, pads or cuts a literal. It ignores nullability. */
  public static RexNode cast(RexNode value, RelDataType type) {
    if (Types.same(value.getType(), type)) {
      return value;
    }
    RexNode folded = value instanceof RexLiteral literal ? Literals.cast(literal, type) : null;
    return folded != null ? folded : REX.makeAbstractCast(Types.nullable(type), value, false);
  }

  /** The quotient as a DOUBLE. */
  public static RexNode divide(RexNode dividend, RexNode divisor) {
    return REX.makeCall(
        Types.DOUBLE,
        SqlStdOperatorTable.DIVIDE,
        List.of(cast(dividend, Types.DOUBLE), cast(divisor, Types.DOUBLE)));
  }

  /** A call of one of the aggregates here. {@code filter} is a column, or -1. */
  public static AggregateCall aggregate(
      SqlAggFunction function,
      boolean distinct,
      List<Integer> arguments,
      int filter,
      RelDataType inputRow) {
    RelDataType first =
        arguments.isEmpty() ? null : inputRow.getFieldList().get(arguments.get(0)).getType();
    return AggregateCall.create(
        function,
        distinct,
        false,
        false,
        List.of(),
        arguments,
        filter,
        null,
        RelCollations.EMPTY,
        resultType(function, first),
        null);
  }

  static RelDataType resultType(SqlAggFunction function, RelDataType firstArgument) {
    return function instanceof DuckAggregate aggregate
        ? aggregate.resultType(firstArgument)
        : TYPES.createSqlType(SqlTypeName.BIGINT);
  }

  private static RelDataType sumType(RelDataType type) {
    if (Types.isFloating(type)) {
      return Types.DOUBLE;
    }
    return Types.isDecimal(type) && !Types.isWhole(type)
        ? Types.decimal(Types.MAX_DIGITS, type.getScale())
        : Types.HUGEINT;
  }
}
