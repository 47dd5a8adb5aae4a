package krpc.analysis;

import java.math.BigDecimal;
import java.util.ArrayList;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Map;
import krpc.analysis.Correlations.Pulled;
import org.apache.calcite.plan.RelOptUtil;
import org.apache.calcite.rel.RelNode;
import org.apache.calcite.rel.core.Aggregate;
import org.apache.calcite.rel.core.AggregateCall;
import org.apache.calcite.rel.core.Filter;
import org.apache.calcite.rel.core.JoinRelType;
import org.apache.calcite.rel.core.Project;
import org.apache.calcite.rel.core.Sort;
import org.apache.calcite.rel.core.Values;
import org.apache.calcite.rex.RexCall;
import org.apache.calcite.rex.RexNode;
import org.apache.calcite.rex.RexShuttle;
import org.apache.calcite.rex.RexSubQuery;
import org.apache.calcite.sql.SqlKind;
import org.apache.calcite.sql.fun.SqlStdOperatorTable;
import org.apache.calcite.util.ImmutableBitSet;

/**
 * Replaces scalar sub-queries that cannot give two rows by columns, which it joins to the input.
 */
final class ScalarJoins {
  private final RexNode filter;
  private final Map<RexSubQuery, RexNode> replacements = new IdentityHashMap<>();
  private RelNode node;

  /** {@code filter} is the condition that the joined rows must then meet, or null. */
  ScalarJoins(RelNode input, RexNode filter) {
    this.node = input;
    this.filter = filter;
  }

  /** The input, with more columns after its own. */
  RelNode node() {
    return node;
  }

  /** The values over {@link #node}, or null unless every sub-query can be replaced. */
  List<RexNode> replaceAll(List<RexNode> values) {
    for (RexNode value : values) {
      for (RexSubQuery query : Correlations.subQueries(value)) {
        if (!query.isA(SqlKind.SCALAR_QUERY)
            || replacements.computeIfAbsent(query, this::join) == null) {
          return null;
        }
      }
    }
    return values.stream().map(value -> replace(value, replacements)).toList();
  }

  private RexNode join(RexSubQuery query) {
    if (!Correlations.free(query.rel).isEmpty()) {
      return joinGroups(query);
    }
    if (!hasOneRow(query.rel, true)) {
      return null;
    }
    int column = Nodes.width(node);
    JoinRelType type = hasOneRow(query.rel, false) ? JoinRelType.INNER : JoinRelType.LEFT;
    node = Nodes.join(node, query.rel, type, List.of());
    return Nodes.column(node, column);
  }

  private static boolean hasOneRow(RelNode query, boolean orNone) {
    if (SharedQuery.of(query) != null) {
      return hasOneRow(SharedQuery.of(query).query, orNone);
    } else if (query instanceof Project || (orNone && query instanceof Filter)) {
      return hasOneRow(query.getInput(0), orNone);
    } else if (query instanceof Sort sort) {
      return orNone
          && sort.fetch != null
          && Literals.exactValue(sort.fetch).compareTo(BigDecimal.ONE) <= 0;
    }
    return (query instanceof Aggregate aggregate && aggregate.getGroupCount() == 0)
        || (query instanceof Values values && values.tuples.size() == 1);
  }

  /** For an aggregate of the rows that equal the outer row in some keys. */
  private RexNode joinGroups(RexSubQuery query) {
    RelNode top = query.rel;
    RexNode result = Nodes.column(top, 0);
    while (top instanceof Project project && Correlations.isRowByRow(project)) {
      result = Nodes.substitute(result, project.getProjects());
      top = project.getInput();
    }
    if (!(top instanceof Aggregate aggregate) || aggregate.getGroupCount() > 0) {
      return null;
    }
    Pulled pulled = Correlations.pull(aggregate.getInput(), false);
    List<RexNode> innerKeys = new ArrayList<>();
    List<RexNode> outerKeys = new ArrayList<>();
    if (pulled == null || !splitEqualities(pulled.conditions(), innerKeys, outerKeys)) {
      return null;
    }
    RelNode groups = group(pulled, innerKeys, aggregate.getAggCallList());
    if (groups == null) {
      return null;
    }
    List<RexNode> conditions = new ArrayList<>();
    for (RexNode key : outerKeys) {
      RexNode equal =
          Algebra.REX.makeCall(
              SqlStdOperatorTable.EQUALS, key, Nodes.column(groups, conditions.size()));
      conditions.add(Correlations.overJoin(equal, node));
    }
    RelNode outer = node;
    node = Nodes.join(outer, groups, JoinRelType.LEFT, conditions);
    RexNode value =
        Correlations.overJoin(
            Nodes.substitute(result, results(aggregate, innerKeys.size(), true)), outer);
    ImmutableBitSet added = ImmutableBitSet.range(Nodes.width(outer), Nodes.width(node));
    if (filter != null && rejectsNull(replace(filter, Map.of(query, value)), added)) {
      node = Nodes.join(outer, groups, JoinRelType.INNER, conditions);
      return Correlations.overJoin(
          Nodes.substitute(result, results(aggregate, innerKeys.size(), false)), outer);
    }
    return value;
  }

  /** Only through operators that give NULL for NULL, whatever their other operands are. */
  private static boolean rejectsNull(RexNode value, ImmutableBitSet nulls) {
    return switch (value.getKind()) {
      case INPUT_REF -> nulls.contains(RelOptUtil.InputFinder.bits(value));
      case EQUALS,
          NOT_EQUALS,
          LESS_THAN,
          LESS_THAN_OR_EQUAL,
          GREATER_THAN,
          GREATER_THAN_OR_EQUAL,
          PLUS,
          MINUS,
          TIMES,
          DIVIDE,
          CAST ->
          ((RexCall) value).operands.stream().anyMatch(operand -> rejectsNull(operand, nulls));
      default -> false;
    };
  }

  /** The aggregates in a row of groups. Where there is no group, a count is 0 and not NULL. */
  private static List<RexNode> results(Aggregate aggregate, int keys, boolean mayBeAbsent) {
    List<RexNode> results = new ArrayList<>();
    for (AggregateCall call : aggregate.getAggCallList()) {
      RexNode column =
          Algebra.REX.makeInputRef(
              mayBeAbsent ? Types.nullable(call.type) : call.type, keys + results.size());
      results.add(
          mayBeAbsent && call.getAggregation() == Algebra.COUNT
              ? Functions.coalesce(List.of(column, Literals.integer(0, Types.BIGINT)))
              : column);
    }
    return results;
  }

  private static boolean splitEqualities(
      List<RexNode> conditions, List<RexNode> inner, List<RexNode> outer) {
    for (RexNode condition : conditions) {
      if (!condition.isA(SqlKind.EQUALS)) {
        return false;
      }
      List<RexNode> sides = ((RexCall) condition).operands;
      int local = Correlations.free(sides.get(0)).isEmpty() ? 0 : 1;
      if (!Correlations.free(sides.get(local)).isEmpty()
          || !RelOptUtil.InputFinder.bits(sides.get(1 - local)).isEmpty()) {
        return false;
      }
      inner.add(sides.get(local));
      outer.add(sides.get(1 - local));
    }
    return !conditions.isEmpty();
  }

  /** Null if the aggregates' inputs use the outer row. */
  private static RelNode group(Pulled pulled, List<RexNode> keys, List<AggregateCall> calls) {
    if (pulled.columns().stream().anyMatch(column -> !Correlations.free(column).isEmpty())) {
      return null;
    }
    List<RexNode> values = new ArrayList<>(keys);
    values.addAll(pulled.columns());
    int shift = keys.size();
    List<AggregateCall> shifted = new ArrayList<>();
    for (AggregateCall call : calls) {
      shifted.add(
          call.withArgList(call.getArgList().stream().map(index -> index + shift).toList())
              .withFilter(call.hasFilter() ? call.filterArg + shift : -1));
    }
    return Nodes.aggregate(Nodes.project(pulled.rows(), values), shift, shifted);
  }

  private static RexNode replace(RexNode value, Map<RexSubQuery, RexNode> columns) {
    return value.accept(
        new RexShuttle() {
          @Override
          public RexNode visitSubQuery(RexSubQuery query) {
            return columns.getOrDefault(query, query);
          }
        });
  }
}
