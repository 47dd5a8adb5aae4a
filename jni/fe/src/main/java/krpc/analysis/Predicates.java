package krpc.analysis;

import com.google.common.collect.ImmutableList;
import java.util.ArrayList;
import java.util.List;
import org.apache.calcite.rel.RelNode;
import org.apache.calcite.rex.RexNode;
import org.apache.calcite.rex.RexSubQuery;
import org.apache.calcite.sql.SqlCall;
import org.apache.calcite.sql.SqlKind;
import org.apache.calcite.sql.SqlNode;
import org.apache.calcite.sql.SqlNodeList;
import org.apache.calcite.sql.SqlOperator;
import org.apache.calcite.sql.fun.SqlBetweenOperator;
import org.apache.calcite.sql.fun.SqlLibraryOperators;
import org.apache.calcite.sql.fun.SqlLikeOperator;
import org.apache.calcite.sql.fun.SqlQuantifyOperator;
import org.apache.calcite.sql.fun.SqlStdOperatorTable;

/** Binds logic, comparisons and sub-queries. {@code queries} sees the columns of the binder. */
record Predicates(ExpressionBinder binder, QueryBinder queries) {
  RexNode bind(SqlCall call) {
    SqlOperator operator = call.getOperator();
    return switch (call.getKind()) {
      case AND -> Nodes.and(Syntax.chain(call).stream().map(binder::condition).toList());
      case OR -> Nodes.or(Syntax.chain(call).stream().map(binder::condition).toList());
      case NOT, IS_TRUE, IS_NOT_TRUE, IS_FALSE, IS_NOT_FALSE ->
          Algebra.REX.makeCall(operator, binder.condition(call.operand(0)));
      case IS_NULL, IS_NOT_NULL -> Algebra.REX.makeCall(operator, binder.bind(call.operand(0)));
      case EQUALS,
          NOT_EQUALS,
          LESS_THAN,
          LESS_THAN_OR_EQUAL,
          GREATER_THAN,
          GREATER_THAN_OR_EQUAL,
          IS_DISTINCT_FROM,
          IS_NOT_DISTINCT_FROM ->
          Coercion.compare(operator, binder.bind(call.operand(0)), binder.bind(call.operand(1)));
      case BETWEEN -> between(call, (SqlBetweenOperator) operator);
      case LIKE -> like(call, (SqlLikeOperator) operator);
      case IN -> in(call);
      case NOT_IN -> Nodes.not(in(call));
      case SOME -> any(call, ((SqlQuantifyOperator) operator).comparisonKind);
      case ALL ->
          Nodes.not(any(call, ((SqlQuantifyOperator) operator).comparisonKind.negateNullSafe()));
      case EXISTS -> RexSubQuery.exists(query(call.operand(0)).node());
      default -> throw Refusal.unsupported(Syntax.describe(call));
    };
  }

  RexNode scalar(SqlNode query) {
    return RexSubQuery.scalar(oneColumn(query));
  }

  private RexNode between(SqlCall call, SqlBetweenOperator operator) {
    if (operator.flag == SqlBetweenOperator.Flag.SYMMETRIC) {
      throw Refusal.unsupported("BETWEEN SYMMETRIC");
    }
    List<RexNode> values = Coercion.comparable(binder.bindAll(call.getOperandList()), false);
    RexNode between =
        Nodes.and(
            List.of(
                Algebra.REX.makeCall(
                    SqlStdOperatorTable.GREATER_THAN_OR_EQUAL, values.get(0), values.get(1)),
                Algebra.REX.makeCall(
                    SqlStdOperatorTable.LESS_THAN_OR_EQUAL, values.get(0), values.get(2))));
    return operator.isNegated() ? Nodes.not(between) : between;
  }

  private RexNode like(SqlCall call, SqlLikeOperator operator) {
    List<RexNode> operands =
        Parameters.of("string string string?")
            .accept(operator.getName(), binder.bindAll(call.getOperandList()));
    RexNode like =
        Algebra.REX.makeCall(
            Types.BOOLEAN,
            operator.isCaseSensitive() ? SqlStdOperatorTable.LIKE : SqlLibraryOperators.ILIKE,
            operands);
    return operator.isNegated() ? Nodes.not(like) : like;
  }

  private RexNode in(SqlCall call) {
    if (!(call.operand(1) instanceof SqlNodeList list)) {
      return any(call, SqlKind.EQUALS);
    }
    List<RexNode> written = new ArrayList<>(List.of(binder.bind(call.operand(0))));
    written.addAll(binder.bindAll(list));
    List<RexNode> values = Coercion.comparable(written, true);
    if ((long) values.get(0).nodeCount() * values.size() > Session.MAX_TERMS) {
      throw Session.tooLarge();
    }
    return Nodes.or(
        values.stream()
            .skip(1)
            .map(value -> Algebra.REX.makeCall(SqlStdOperatorTable.EQUALS, values.get(0), value))
            .toList());
  }

  private RexNode any(SqlCall call, SqlKind comparison) {
    RexNode value = binder.bind(call.operand(0));
    RelNode query = oneColumn(call.operand(1));
    boolean equality = comparison == SqlKind.EQUALS || comparison == SqlKind.NOT_EQUALS;
    List<RexNode> sides = Coercion.comparable(List.of(value, Nodes.column(query, 0)), equality);
    RelNode rows = Nodes.project(query, sides.subList(1, 2));
    ImmutableList<RexNode> operands = ImmutableList.of(sides.get(0));
    return comparison == SqlKind.EQUALS
        ? RexSubQuery.in(rows, operands)
        : RexSubQuery.some(rows, operands, SqlStdOperatorTable.some(comparison));
  }

  private RelNode oneColumn(SqlNode node) {
    Relation query = query(node);
    if (query.names().size() != 1) {
      throw new Refusal("this sub-query must give one column, not " + query.names().size())
          .at(node);
    }
    return query.node();
  }

  private Relation query(SqlNode node) {
    if (!node.isA(SqlKind.QUERY)) {
      throw new Refusal("a sub-query is needed here").at(node);
    }
    return queries.bind(node);
  }
}
