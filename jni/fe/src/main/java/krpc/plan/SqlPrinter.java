package krpc.plan;

import static java.util.stream.Collectors.joining;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.IntStream;
import krpc.analysis.DuckSql;
import krpc.analysis.Scope;
import krpc.catalog.proto.SortKeyPB;
import krpc.plan.Select.Clause;
import org.apache.calcite.rel.RelNode;
import org.apache.calcite.rel.core.AggregateCall;
import org.apache.calcite.rel.core.CorrelationId;
import org.apache.calcite.rel.core.JoinRelType;
import org.apache.calcite.rel.type.RelDataType;
import org.apache.calcite.rex.RexCorrelVariable;
import org.apache.calcite.rex.RexFieldAccess;
import org.apache.calcite.rex.RexInputRef;
import org.apache.calcite.rex.RexNode;
import org.apache.calcite.sql.SqlKind;
import org.apache.calcite.sql.type.SqlTypeName;
import org.apache.calcite.util.ImmutableBitSet;

/**
 * Prints one fragment for DuckDB. A step joins its input's SELECT if it can, as nesting is slow.
 */
final class SqlPrinter {
  private final List<Step> inputs;
  private int aliases;

  /** For each row that a sub-query being printed can see, its columns. */
  private Map<CorrelationId, List<String>> outerRows = Map.of();

  private SqlPrinter(List<Step> inputs) {
    this.inputs = inputs;
  }

  static String print(Fragment fragment) {
    Step root = fragment.root();
    Select select = new SqlPrinter(fragment.inputs()).select(root);
    List<String> columns = new ArrayList<>();
    for (int i = 0; i < root.width(); i++) {
      columns.add(cast(select.columns().get(i), root.types.get(i)));
    }
    return select.giving(columns, true).sql();
  }

  static String sortKey(SortKeyPB key, List<String> columns) {
    return columns.get(key.getColumn())
        + (key.getDescending() ? " DESC" : "")
        + (key.getNullsFirst() ? " NULLS FIRST" : " NULLS LAST");
  }

  private Select select(Step step) {
    if (step.operator instanceof Operator.Filter filter) {
      // In a join's own SELECT, DuckDB would try the condition on rows that the join drops.
      Select input = open(select(step.input()), Clause.JOIN);
      String condition = expression(filter.condition(), step, input.columns(), filter.variables());
      return input.with(Clause.WHERE, "WHERE " + condition);
    } else if (step.operator instanceof Operator.Project project) {
      return project(step, project);
    } else if (step.operator instanceof Operator.Join join) {
      return join(step, join);
    } else if (step.operator instanceof Operator.Aggregate aggregate) {
      return aggregate(step, aggregate);
    } else if (step.operator instanceof Operator.Sort sort) {
      return sort(select(step.input()), sort);
    } else if (step.operator instanceof Operator.Values values) {
      return values(step, values);
    } else if (step.operator instanceof Operator.SetOperation operation) {
      String word = " " + operation.kind() + (operation.all() ? " ALL " : " ");
      String operands =
          step.inputs.stream().map(input -> "(" + select(input).sql() + ")").collect(joining(word));
      return table("(" + operands + ")", step.width());
    }
    return table("input_" + inputs.indexOf(step), step.width());
  }

  private Select project(Step step, Operator.Project project) {
    Select input = select(step.input());
    List<RexNode> expressions = project.expressions();
    boolean computes = !expressions.stream().allMatch(RexInputRef.class::isInstance);
    boolean onlyPicks = !computes && Set.copyOf(expressions).size() == expressions.size();
    if (!onlyPicks) {
      input = open(input, Clause.GROUP);
    }
    List<String> columns = new ArrayList<>();
    for (RexNode expression : expressions) {
      columns.add(expression(expression, step, input.columns(), project.variables()));
    }
    return input.giving(columns, computes || input.computed());
  }

  private Select join(Step step, Operator.Join join) {
    Select left = open(select(step.input()), Clause.WHERE);
    Select right = open(select(step.inputs.get(1)), Clause.JOIN);
    List<String> both = new ArrayList<>(left.columns());
    both.addAll(right.columns());
    String condition = expression(join.condition(), step, both, join.variables());
    if (!join.type().projectsRight()
        && !join.keys().isEmpty()
        && !JoinCondition.onlyComparesSides(join.condition(), step.input().width())) {
      // As a join, DuckDB would ignore the keys and try every pair of rows.
      String test = join.type() == JoinRelType.ANTI ? "WHERE NOT EXISTS" : "WHERE EXISTS";
      return left.with(
          Clause.WHERE, test + " (SELECT 1 FROM " + right.from() + " WHERE " + condition + ")");
    }
    return left.with(Clause.JOIN, join.type() + " JOIN " + right.from() + " ON " + condition)
        .giving(join.type().projectsRight() ? both : left.columns(), false);
  }

  private Select aggregate(Step step, Operator.Aggregate aggregate) {
    Select input = open(select(step.input()), Clause.GROUP);
    Scope scope = new StepScope(step, input.columns(), Set.of());
    List<String> columns = new ArrayList<>(pick(input.columns(), aggregate.keys()));
    for (AggregateCall call : aggregate.calls()) {
      String text = DuckSql.aggregate(call, scope);
      boolean addsCounts =
          call.getAggregation().getKind() == SqlKind.SUM
              && call.getType().getSqlTypeName() == SqlTypeName.BIGINT;
      columns.add(addsCounts ? cast(text, call.getType()) : text);
    }
    String keys = String.join(", ", pick(input.columns(), aggregate.keys()));
    return input.with(Clause.GROUP, keys.isEmpty() ? "" : "GROUP BY " + keys).giving(columns, true);
  }

  private Select sort(Select input, Operator.Sort sort) {
    Select result = input;
    if (!sort.keys().isEmpty()) {
      Select rows = open(input, Clause.ORDER);
      // DuckDB would filter the scan by a top-N's first key, even through a cast or an outer join,
      // and so skip rows that belong. It does not see through this call, which changes nothing.
      List<String> columns = new ArrayList<>(rows.columns());
      int first = sort.keys().get(0).getColumn();
      columns.set(first, "least(" + columns.get(first) + ")");
      String keys = sort.keys().stream().map(key -> sortKey(key, columns)).collect(joining(", "));
      result = rows.with(Clause.ORDER, "ORDER BY " + keys);
    } else if (input.last() == Clause.LIMIT) {
      result = nest(input);
    }
    if (sort.limit() != null) {
      result = result.with(Clause.LIMIT, "LIMIT " + sort.limit());
    }
    return sort.offset().signum() > 0
        ? result.with(Clause.LIMIT, "OFFSET " + sort.offset())
        : result;
  }

  private Select values(Step step, Operator.Values values) {
    Scope scope = new StepScope(step, List.of(), Set.of());
    String rows =
        values.rows().stream()
            .map(
                row ->
                    row.stream()
                        .map(value -> DuckSql.expression(value, scope))
                        .collect(joining(", ", "(", ")")))
            .collect(joining(", "));
    String names =
        IntStream.range(0, step.width()).mapToObj(i -> "c" + i).collect(joining(", ", "(", ")"));
    return table("(VALUES " + rows + ")", step.width()).with(Clause.TABLE, names);
  }

  /** The same rows, in a SELECT of plain columns that can take the clause. */
  private Select open(Select select, Clause clause) {
    return !select.computed() && select.last().compareTo(clause) < 0 ? select : nest(select);
  }

  private Select nest(Select select) {
    return table("(" + select.sql() + ")", select.columns().size());
  }

  private Select table(String source, int width) {
    return Select.of(source, "t" + aliases++, width);
  }

  private String expression(
      RexNode expression, Step step, List<String> columns, Set<CorrelationId> variables) {
    return DuckSql.expression(expression, new StepScope(step, columns, variables));
  }

  private static String cast(String text, RelDataType type) {
    return "CAST(" + text + " AS " + DuckSql.type(type) + ")";
  }

  private static List<String> pick(List<String> columns, ImmutableBitSet positions) {
    return positions.asList().stream().map(columns::get).toList();
  }

  private final class StepScope implements Scope {
    private final Step step;
    private final List<String> columns;
    private final Set<CorrelationId> variables;

    StepScope(Step step, List<String> columns, Set<CorrelationId> variables) {
      this.step = step;
      this.columns = columns;
      this.variables = variables;
    }

    @Override
    public String column(int index) {
      return columns.get(index);
    }

    @Override
    public String correlated(RexFieldAccess access) {
      CorrelationId row = ((RexCorrelVariable) access.getReferenceExpr()).id;
      return (variables.contains(row) ? columns : outerRows.get(row))
          .get(access.getField().getIndex());
    }

    @Override
    public String query(RelNode query) {
      Map<CorrelationId, List<String>> before = outerRows;
      outerRows = new HashMap<>(before);
      variables.forEach(variable -> outerRows.put(variable, columns));
      String sql = select(step.subQuery(query)).sql();
      outerRows = before;
      return sql;
    }
  }
}
