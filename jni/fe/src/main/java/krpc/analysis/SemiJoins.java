package krpc.analysis;

import java.util.ArrayList;
import java.util.List;
import krpc.analysis.Correlations.Pulled;
import org.apache.calcite.rel.RelCollations;
import org.apache.calcite.rel.RelNode;
import org.apache.calcite.rel.core.JoinRelType;
import org.apache.calcite.rel.core.Sort;
import org.apache.calcite.rel.logical.LogicalSort;
import org.apache.calcite.rel.type.RelDataType;
import org.apache.calcite.rex.RexCall;
import org.apache.calcite.rex.RexNode;
import org.apache.calcite.rex.RexSubQuery;
import org.apache.calcite.rex.RexUtil;
import org.apache.calcite.sql.SqlKind;
import org.apache.calcite.sql.SqlOperator;
import org.apache.calcite.sql.fun.SqlQuantifyOperator;
import org.apache.calcite.sql.fun.SqlStdOperatorTable;

/** Turns a condition that is EXISTS, IN or ANY, or its negation, into a semi or anti join. */
record SemiJoins(Session session, RelNode input) {
  /** Null if the condition is of another form. */
  RelNode filter(RexNode condition) {
    boolean negated = false;
    RexNode bare = condition;
    for (; bare.isA(SqlKind.NOT); negated = !negated) {
      bare = ((RexCall) bare).operands.get(0);
    }
    if (!(bare instanceof RexSubQuery query)
        || query.isA(SqlKind.SCALAR_QUERY)
        || Correlations.subQueries(query).size() > 1) {
      return null;
    }
    boolean exists = query.isA(SqlKind.EXISTS);
    Pulled pulled = Correlations.pull(exists ? withoutLimit(query.rel) : query.rel, true);
    if (pulled == null) {
      return null;
    }
    RelNode rows = pulled.rows();
    List<RexNode> conditions = new ArrayList<>();
    pulled.conditions().forEach(part -> conditions.add(Correlations.overJoin(part, input)));
    if (exists && conditions.isEmpty()) {
      rows = LogicalSort.create(rows, RelCollations.EMPTY, null, Literals.integer(1, Types.BIGINT));
    } else if (negated && query.isA(SqlKind.IN) && Correlations.free(query.rel).isEmpty()) {
      return notIn(query.operands.get(0), session.share(rows));
    } else if (!exists) {
      RexNode match =
          call(
              comparison(query),
              query.operands.get(0),
              Correlations.overJoin(pulled.columns().get(0), input));
      // One unknown comparison is enough to keep the negation from being true.
      conditions.add(negated ? call(SqlStdOperatorTable.IS_NOT_FALSE, match) : match);
    }
    return Nodes.join(input, rows, negated ? JoinRelType.ANTI : JoinRelType.SEMI, conditions);
  }

  /** A hash join for the values, and a join with one row of counts for what NULL does. */
  private RelNode notIn(RexNode value, RelNode rows) {
    RexNode equal = call(SqlStdOperatorTable.EQUALS, value, joined(rows, 0));
    RelNode unmatched = Nodes.join(input, session.copy(rows), JoinRelType.ANTI, List.of(equal));
    RelDataType row = rows.getRowType();
    RelNode counts =
        Nodes.aggregate(
            session.copy(rows),
            0,
            List.of(
                Algebra.aggregate(Algebra.COUNT, false, List.of(), -1, row),
                Algebra.aggregate(Algebra.COUNT, false, List.of(0), -1, row)));
    RexNode all = joined(counts, 0);
    RexNode hasRows =
        call(SqlStdOperatorTable.GREATER_THAN, all, Literals.integer(0, Types.BIGINT));
    RexNode hasNull = call(SqlStdOperatorTable.GREATER_THAN, all, joined(counts, 1));
    RexNode unknown = Nodes.or(List.of(hasNull, call(SqlStdOperatorTable.IS_NULL, value)));
    return Nodes.join(unmatched, counts, JoinRelType.ANTI, List.of(hasRows, unknown));
  }

  private RexNode joined(RelNode right, int column) {
    return Correlations.overJoin(Nodes.column(right, column), input);
  }

  private static SqlOperator comparison(RexSubQuery query) {
    return query.op instanceof SqlQuantifyOperator any
        ? RexUtil.op(any.comparisonKind)
        : SqlStdOperatorTable.EQUALS;
  }

  /** A limit of one or more does not change whether there is a row. */
  private static RelNode withoutLimit(RelNode node) {
    return node instanceof Sort sort
            && sort.offset == null
            && (sort.fetch == null || Literals.exactValue(sort.fetch).signum() > 0)
        ? sort.getInput()
        : node;
  }

  private static RexNode call(SqlOperator operator, RexNode... operands) {
    return Algebra.REX.makeCall(operator, operands);
  }
}
