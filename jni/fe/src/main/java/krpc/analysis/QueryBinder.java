package krpc.analysis;

import com.google.common.collect.ImmutableList;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.stream.IntStream;
import krpc.catalog.Names;
import org.apache.calcite.rel.RelNode;
import org.apache.calcite.rel.logical.LogicalIntersect;
import org.apache.calcite.rel.logical.LogicalMinus;
import org.apache.calcite.rel.logical.LogicalUnion;
import org.apache.calcite.rel.type.RelDataType;
import org.apache.calcite.rex.RexLiteral;
import org.apache.calcite.rex.RexNode;
import org.apache.calcite.sql.SqlCall;
import org.apache.calcite.sql.SqlKind;
import org.apache.calcite.sql.SqlNode;
import org.apache.calcite.sql.SqlOrderBy;
import org.apache.calcite.sql.SqlSelect;
import org.apache.calcite.sql.SqlSetOperator;
import org.apache.calcite.sql.SqlWith;
import org.apache.calcite.sql.SqlWithItem;

/** Binds queries in one place, which decides the WITH queries and outer columns that they see. */
record QueryBinder(Session session, Definition definitions, Frame outer) {
  /** A WITH query. It is bound at its first use, in the place where it was written. */
  static final class Definition {
    private final SqlWithItem item;
    private final QueryBinder place;
    private Relation shared;

    Definition(SqlWithItem item, QueryBinder place) {
      this.item = item;
      this.place = place;
    }

    Relation use() {
      if (shared == null) {
        Relation bound =
            place.bind(item.query).renamed(item.columnList == null ? List.of() : item.columnList);
        shared = new Relation(place.session.share(bound.node()), bound.names());
      } else if (SharedQuery.of(shared.node()) == null) {
        // It is written out again, which must count against the bounds on a query's size.
        place.bind(item.query);
      }
      return new Relation(place.session.copy(shared.node()), shared.names());
    }
  }

  QueryBinder(Session session) {
    this(session, null, null);
  }

  /** For the sub-queries of the frame's expressions. */
  QueryBinder inside(Frame frame) {
    return new QueryBinder(session, definitions, frame);
  }

  /** The WITH query of this name, or null. */
  Relation defined(String name) {
    for (Definition next = definitions; next != null; next = next.place.definitions) {
      if (next.item.name.getSimple().equals(name)) {
        return next.use();
      }
    }
    return null;
  }

  Relation bind(SqlNode query) {
    return bind(query, Ordering.NONE);
  }

  private Relation bind(SqlNode query, Ordering ordering) {
    return session.within(
        query,
        () ->
            switch (query.getKind()) {
              case SELECT -> new SelectBinder(this, (SqlSelect) query).bind(ordering);
              case WITH -> with((SqlWith) query).bind(((SqlWith) query).body, ordering);
              case ORDER_BY -> ordering.sort(ordered((SqlOrderBy) query));
              case UNION, INTERSECT, EXCEPT -> ordering.sort(setOperation((SqlCall) query));
              case VALUES -> ordering.sort(values((SqlCall) query, List.of()));
              default -> throw Refusal.unsupported(Syntax.describe(query));
            });
  }

  private Relation ordered(SqlOrderBy query) {
    return bind(query.query, new Ordering(query.orderList, query.offset, query.fetch));
  }

  private QueryBinder with(SqlWith with) {
    QueryBinder binder = this;
    Set<String> names = new HashSet<>();
    for (SqlNode node : with.withList) {
      SqlWithItem item = (SqlWithItem) node;
      if (!names.add(item.name.getSimple())) {
        throw new Refusal("WITH names " + Names.quoted(item.name.getSimple()) + " twice")
            .at(item.name);
      }
      binder = new QueryBinder(session, new Definition(item, binder), outer);
    }
    return binder;
  }

  private Relation setOperation(SqlCall call) {
    SqlSetOperator operator = (SqlSetOperator) call.getOperator();
    List<SqlNode> operands =
        call.getKind() == SqlKind.UNION ? Syntax.chain(call) : call.getOperandList();
    List<Relation> parts = new ArrayList<>();
    List<RelDataType> types = new ArrayList<>();
    for (SqlNode operand : operands) {
      Relation part = bind(operand);
      if (!parts.isEmpty()) {
        checkWidth(operator.getName(), types.size(), part.names().size(), operand);
      }
      for (int i = 0; i < part.names().size(); i++) {
        RelDataType type = Nodes.column(part.node(), i).getType();
        if (parts.isEmpty()) {
          types.add(type);
        } else {
          types.set(i, Coercion.united(types.get(i), type));
        }
      }
      parts.add(part);
    }
    List<RelNode> inputs = parts.stream().map(part -> castTo(part.node(), types)).toList();
    RelNode node =
        switch (call.getKind()) {
          case UNION -> LogicalUnion.create(inputs, operator.isAll());
          case INTERSECT -> LogicalIntersect.create(inputs, operator.isAll());
          default -> LogicalMinus.create(inputs, operator.isAll());
        };
    return new Relation(node, parts.get(0).names());
  }

  static RelNode castTo(RelNode input, List<RelDataType> types) {
    return Nodes.project(input, castEach(Nodes.columns(input, types.size()), types));
  }

  private static List<RexNode> castEach(List<RexNode> values, List<RelDataType> types) {
    return IntStream.range(0, types.size())
        .mapToObj(i -> Algebra.cast(values.get(i), types.get(i)))
        .toList();
  }

  /** {@code targets} are the types of the columns that an INSERT fills, if it is one. */
  Relation values(SqlCall call, List<RelDataType> targets) {
    Frame frame = new Frame(new Source(Nodes.oneRow(session.cluster), List.of()), outer);
    ExpressionBinder binder = new ExpressionBinder(this, frame, "VALUES");
    List<List<RexNode>> rows = new ArrayList<>();
    for (SqlNode row : call.getOperandList()) {
      rows.add(binder.bindAll(((SqlCall) row).getOperandList()));
      checkWidth("VALUES", rows.get(0).size(), rows.get(rows.size() - 1).size(), row);
    }
    int width = rows.get(0).size();
    List<RelDataType> types =
        IntStream.range(0, width)
            .mapToObj(i -> typeOf(rows, i, targets.size() == width ? targets.get(i) : null))
            .toList();
    rows.replaceAll(row -> castEach(row, types));
    return new Relation(
        rowsOf(rows, types), IntStream.range(0, width).mapToObj(i -> "col" + i).toList());
  }

  private static RelDataType typeOf(List<List<RexNode>> rows, int column, RelDataType target) {
    List<RexNode> values = rows.stream().map(row -> row.get(column)).toList();
    if (target != null) {
      return InsertedValues.typeFor(values, target);
    }
    RelDataType type = Coercion.common(values);
    // '1.5' would be rounded on its way through the integer type of another row.
    if (Types.isNumber(type)
        && values.stream().anyMatch(value -> Types.isString(value.getType()))) {
      throw new Refusal("column " + (column + 1) + " of VALUES mixes strings and numbers");
    }
    return type;
  }

  /** Neighbouring rows of literals share a node. */
  private RelNode rowsOf(List<List<RexNode>> rows, List<RelDataType> types) {
    List<RelNode> parts = new ArrayList<>();
    List<ImmutableList<RexLiteral>> literals = new ArrayList<>();
    for (int i = 0; i < rows.size(); i++) {
      List<RexNode> row = rows.get(i);
      boolean literal = row.stream().allMatch(RexLiteral.class::isInstance);
      if (literal) {
        literals.add(
            row.stream().map(RexLiteral.class::cast).collect(ImmutableList.toImmutableList()));
      }
      if (!literals.isEmpty() && (!literal || i == rows.size() - 1)) {
        parts.add(Nodes.values(session.cluster, Types.row(types), literals));
        literals.clear();
      }
      if (!literal) {
        session.countRelation();
        parts.add(new Unnester(session, Set.of()).project(Nodes.oneRow(session.cluster), row));
      }
    }
    return parts.size() == 1 ? parts.get(0) : LogicalUnion.create(parts, true);
  }

  private static void checkWidth(String what, int first, int other, SqlNode place) {
    if (first != other) {
      throw new Refusal("%s has %s columns at first, but %s here".formatted(what, first, other))
          .at(place);
    }
  }
}
