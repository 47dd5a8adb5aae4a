package krpc.analysis;

import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import krpc.analysis.Source.Column;
import krpc.catalog.Names;
import krpc.catalog.proto.ColumnPB;
import krpc.catalog.proto.ColumnTypePB;
import org.apache.calcite.plan.RelOptUtil;
import org.apache.calcite.rel.RelNode;
import org.apache.calcite.rel.core.CorrelationId;
import org.apache.calcite.rel.core.JoinRelType;
import org.apache.calcite.rex.RexNode;
import org.apache.calcite.sql.JoinConditionType;
import org.apache.calcite.sql.JoinType;
import org.apache.calcite.sql.SqlCall;
import org.apache.calcite.sql.SqlIdentifier;
import org.apache.calcite.sql.SqlJoin;
import org.apache.calcite.sql.SqlKind;
import org.apache.calcite.sql.SqlNode;
import org.apache.calcite.sql.SqlNodeList;
import org.apache.calcite.sql.fun.SqlStdOperatorTable;

/** Binds tables and joins. */
record FromBinder(QueryBinder queries) {
  private static final int MAX_JOINS = 100;

  Source bind(SqlNode from) {
    Session session = queries.session();
    session.countRelation();
    if (from == null || Respelling.NO_TABLE.equals(Syntax.simpleName(from))) {
      return new Source(Nodes.oneRow(session.cluster), List.of());
    }
    return session.within(from, () -> from instanceof SqlJoin join ? joins(join) : table(from));
  }

  private Source table(SqlNode from) {
    List<SqlNode> parts =
        from.getKind() == SqlKind.AS ? ((SqlCall) from).getOperandList() : List.of(from);
    SqlNode body = parts.get(0);
    List<String> path = body instanceof SqlIdentifier name ? name.names : List.of();
    Relation relation =
        path.isEmpty()
            ? queries.bind(body)
            : path.size() == 1 ? queries.defined(path.get(0)) : null;
    List<ColumnPB> stored = List.of();
    if (relation == null) {
      CatalogTable table = queries.session().table(path);
      path = table.getQualifiedName();
      stored = table.table().getColumnsList();
      relation =
          new Relation(
              Nodes.scan(queries.session().cluster, table),
              stored.stream().map(ColumnPB::getName).toList());
    } else {
      relation = new Relation(Nodes.underProject(relation.node()), relation.names());
    }
    if (parts.size() > 1) {
      path = ((SqlIdentifier) parts.get(1)).names;
      relation = relation.renamed(parts.subList(2, parts.size()));
    }
    List<Column> columns = new ArrayList<>();
    List<String> names = distinct(relation.names());
    for (int i = 0; i < names.size(); i++) {
      ColumnTypePB type = stored.isEmpty() ? null : stored.get(i).getType();
      String unreadable = type != null && Types.isNull(Types.of(type)) ? type.getOtherName() : null;
      columns.add(
          new Column(path, names.get(i), Nodes.column(relation.node(), i), false, unreadable));
    }
    return new Source(relation.node(), columns);
  }

  /** A second "a" becomes "a_1", as in DuckDB. */
  private static List<String> distinct(List<String> names) {
    Set<String> taken = new LinkedHashSet<>();
    for (String name : names) {
      String candidate = name;
      for (int i = 1; !taken.add(candidate); i++) {
        candidate = name + "_" + i;
      }
    }
    return List.copyOf(taken);
  }

  /** Calcite's tree leans left throughout, but a comma binds less tightly than JOIN. */
  private Source joins(SqlJoin last) {
    Deque<SqlJoin> steps = new ArrayDeque<>();
    SqlNode first = last;
    while (first instanceof SqlJoin join) {
      steps.push(join);
      first = join.getLeft();
    }
    if (steps.size() > MAX_JOINS) {
      throw new Refusal("a FROM clause has more than " + MAX_JOINS + " joins");
    }
    Source beforeComma = null;
    Source current = bind(first);
    for (SqlJoin step : steps) {
      List<Column> earlier = new ArrayList<>(current.columns());
      earlier.addAll(beforeComma == null ? List.of() : beforeComma.columns());
      Source right =
          new FromBinder(queries.inside(Frame.lateral(earlier, queries.outer())))
              .bind(step.getRight());
      if (step.getJoinType() == JoinType.COMMA) {
        beforeComma = beforeComma == null ? current : cross(beforeComma, current);
        current = right;
      } else {
        Source left = current;
        current = queries.session().within(step.getRight(), () -> join(step, left, right));
      }
    }
    return beforeComma == null ? current : cross(beforeComma, current);
  }

  private static Source cross(Source left, Source right) {
    List<Column> columns = new ArrayList<>(left.columns());
    right.columns().forEach(column -> columns.add(column.shifted(Nodes.width(left.node()))));
    return new Source(Nodes.join(left.node(), right.node(), JoinRelType.INNER, List.of()), columns);
  }

  private Source join(SqlJoin join, Source left, Source right) {
    JoinRelType type =
        switch (join.getJoinType()) {
          case INNER, CROSS -> JoinRelType.INNER;
          case LEFT -> JoinRelType.LEFT;
          case RIGHT -> JoinRelType.RIGHT;
          case FULL -> JoinRelType.FULL;
          default -> throw Refusal.unsupported(join.getJoinType() + " JOIN");
        };
    boolean conditioned = join.getConditionType() != JoinConditionType.NONE;
    if (conditioned == (join.isNatural() || join.getJoinType() == JoinType.CROSS)) {
      throw new Refusal(
          conditioned ? "this join takes no condition" : "this join needs ON or USING");
    }
    if (join.isNatural() || join.getConditionType() == JoinConditionType.USING) {
      return using(sharedNames(join, left, right), type, left, right);
    }
    Source both = cross(left, right);
    if (!conditioned) {
      return both;
    }
    Frame frame = new Frame(both, queries.outer());
    RexNode on = new ExpressionBinder(queries, frame, "ON").condition(join.getCondition());
    Set<CorrelationId> variables = frame.takeVariables();
    boolean plain = Correlations.subQueries(on).isEmpty() && Correlations.free(on).isEmpty();
    if (type == JoinRelType.INNER && !plain) {
      RelNode node = new Unnester(queries.session(), variables).filter(both.node(), on);
      return new Source(node, both.columns());
    }
    if (!variables.isEmpty()) {
      throw Refusal.unsupported("a correlated sub-query in the ON of an outer join");
    }
    return retyped(
        Nodes.join(left.node(), right.node(), type, RelOptUtil.conjunctions(on)), both.columns());
  }

  private static List<String> sharedNames(SqlJoin join, Source left, Source right) {
    if (!join.isNatural()) {
      return ((SqlNodeList) join.getCondition())
          .stream().map(name -> String.join(".", ((SqlIdentifier) name).names)).distinct().toList();
    }
    List<String> names =
        left.all(List.of()).stream()
            .map(Column::name)
            .filter(name -> right.find(List.of(name)) != null)
            .toList();
    if (names.isEmpty()) {
      throw new Refusal("the sides of this NATURAL JOIN have no column in common");
    }
    return names;
  }

  private static Source using(List<String> names, JoinRelType type, Source left, Source right) {
    List<Column> columns = new ArrayList<>(cross(left, right).columns());
    List<RexNode> conditions = new ArrayList<>();
    for (String name : names) {
      Column first = usingColumn(left, name, "left");
      Column second = usingColumn(right, name, "right").shifted(Nodes.width(left.node()));
      conditions.add(Coercion.compare(SqlStdOperatorTable.EQUALS, first.read(), second.read()));
      RexNode value =
          switch (type) {
            case RIGHT -> second.value();
            case FULL -> Functions.coalesce(List.of(first.value(), second.value()));
            default -> first.value();
          };
      columns.set(columns.indexOf(second), second.asMerged());
      int place = columns.indexOf(first);
      columns.set(place, first.asMerged());
      columns.add(place, new Column(List.of(), name, value, false, null));
    }
    return retyped(Nodes.join(left.node(), right.node(), type, conditions), columns);
  }

  private static Column usingColumn(Source source, String name, String side) {
    Column column = source.find(List.of(name));
    if (column == null) {
      throw new Refusal("the " + side + " side of this join has no column " + Names.quoted(name));
    }
    return column;
  }

  /** An outer join lets columns be NULL that could not be. */
  private static Source retyped(RelNode join, List<Column> columns) {
    List<RexNode> fields = Nodes.columns(join, Nodes.width(join));
    return new Source(
        join,
        columns.stream()
            .map(column -> column.withValue(Nodes.substitute(column.value(), fields)))
            .toList());
  }
}
