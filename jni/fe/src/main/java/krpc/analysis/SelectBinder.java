package krpc.analysis;

import java.util.ArrayList;
import java.util.List;
import krpc.catalog.Names;
import org.apache.calcite.rel.RelFieldCollation;
import org.apache.calcite.rel.RelNode;
import org.apache.calcite.rex.RexNode;
import org.apache.calcite.sql.SqlCall;
import org.apache.calcite.sql.SqlIdentifier;
import org.apache.calcite.sql.SqlKind;
import org.apache.calcite.sql.SqlLiteral;
import org.apache.calcite.sql.SqlNode;
import org.apache.calcite.sql.SqlSelect;
import org.apache.calcite.sql.SqlWindow;
import org.apache.calcite.sql.type.SqlTypeName;
import org.apache.calcite.util.Util;

/** Binds the clauses of one SELECT, in the order in which they take effect. */
final class SelectBinder {
  private static final int MAX_COLUMNS = 4096;

  /** A result column. One that a star stands for has a {@code column}, and the star's node. */
  record Item(SqlNode node, Source.Column column, String alias) {
    RexNode bind(ExpressionBinder binder) {
      return column != null
          ? column.read()
          : alias != null ? binder.bindAliased(alias, node) : binder.bind(node);
    }

    String name() {
      return alias != null ? alias : column != null ? column.name() : Syntax.columnName(node);
    }
  }

  private final QueryBinder queries;
  private final SqlSelect select;
  private final Frame frame;
  private final List<Item> items = new ArrayList<>();

  SelectBinder(QueryBinder queries, SqlSelect select) {
    this.queries = queries;
    this.select = select;
    frame = new Frame(new FromBinder(queries).bind(select.getFrom()), queries.outer());
    if (select.hasByClause()) {
      throw Refusal.unsupported("SELECT ... BY");
    }
    for (SqlNode node : select.getSelectList()) {
      queries.session().within(node, () -> items.addAll(expand(node)));
      if (items.size() > MAX_COLUMNS) {
        throw new Refusal("a SELECT has more than " + MAX_COLUMNS + " columns");
      }
    }
    for (SqlNode window : select.getWindowList()) {
      String name = ((SqlWindow) window).getDeclName().getSimple();
      if (frame.windows.put(name, window) != null) {
        throw new Refusal("WINDOW names " + Names.quoted(name) + " twice").at(window);
      }
    }
  }

  Relation bind(Ordering ordering) {
    RelNode node = filter(frame.source.node(), select.getWhere(), "WHERE");
    node = group(node, ordering);
    node = filter(node, select.getHaving(), "HAVING");

    ExpressionBinder binder = new ExpressionBinder(queries, frame, "SELECT");
    List<RexNode> values = new ArrayList<>();
    for (Item item : items) {
      values.add(queries.session().within(item.node, () -> lift(item.bind(binder))));
    }
    final List<RelFieldCollation> collation = ordering.collation(key -> sortColumn(key, values));
    int width = values.size();
    if (select.getQualify() != null) {
      values.add(condition(select.getQualify(), "QUALIFY"));
    }
    node = unnester().project(node, values);
    if (select.getQualify() != null) {
      node = Nodes.filter(node, List.of(Nodes.column(node, width)));
      node = Nodes.project(node, Nodes.columns(node, width));
    }
    if (select.isDistinct()) {
      node = Nodes.aggregate(node, width, List.of());
    }
    node = ordering.sort(node, collation);
    return new Relation(
        Nodes.project(node, Nodes.columns(node, items.size())),
        items.stream().map(Item::name).toList());
  }

  private List<Item> expand(SqlNode node) {
    if (node instanceof SqlIdentifier name && name.isStar()) {
      return frame.source.all(Util.skipLast(name.names)).stream()
          .map(column -> new Item(node, column, null))
          .toList();
    }
    if (node.getKind() != SqlKind.AS) {
      return List.of(new Item(node, null, null));
    }
    SqlCall call = (SqlCall) node;
    String alias = Syntax.simpleName(call.operand(1));
    frame.aliases.put(alias, call.operand(0));
    return List.of(new Item(call.operand(0), null, alias));
  }

  private RelNode filter(RelNode input, SqlNode condition, String clause) {
    if (condition == null) {
      return input;
    }
    RexNode bound = condition(condition, clause);
    return unnester().filter(input, bound);
  }

  private RexNode condition(SqlNode condition, String clause) {
    ExpressionBinder binder = new ExpressionBinder(queries, frame, clause);
    return queries.session().within(condition, () -> lift(binder.condition(condition)));
  }

  private RelNode group(RelNode input, Ordering ordering) {
    Grouping grouping = new Grouping(queries, frame);
    if (select.getGroup() != null) {
      grouping.addKeys(select.getGroup(), items);
    }
    items.forEach(item -> grouping.addCallsIn(item.node));
    grouping.addCallsIn(select.getHaving());
    grouping.addCallsIn(select.getQualify());
    grouping.addCallsIn(select.getWindowList());
    ordering.keys().forEach(grouping::addCallsIn);
    if (select.getGroup() == null && select.getHaving() == null && !grouping.hasCalls()) {
      return input;
    }
    grouping.build(input, unnester());
    frame.grouping = grouping;
    return grouping.node();
  }

  /** Adds to {@code values} a key that is not among them. */
  private int sortColumn(SqlNode key, List<RexNode> values) {
    int column = Syntax.ordinal(key, items.size());
    String name = Syntax.simpleName(key);
    if (name != null) {
      column = items.stream().map(Item::alias).toList().lastIndexOf(name);
      List<String> names =
          items.stream()
              .map(item -> item.node instanceof SqlIdentifier ? item.name() : null)
              .toList();
      if (column < 0 && names.indexOf(name) == names.lastIndexOf(name)) {
        column = names.indexOf(name);
      }
    }
    if (column >= 0) {
      return column;
    } else if (key instanceof SqlLiteral literal && literal.getTypeName() != SqlTypeName.BOOLEAN) {
      throw new Refusal("ORDER BY a constant sorts nothing; a name takes double quotes").at(key);
    }
    ExpressionBinder binder = new ExpressionBinder(queries, frame, "ORDER BY");
    column = Nodes.intern(values, queries.session().within(key, () -> lift(binder.bind(key))));
    if (select.isDistinct() && column >= items.size()) {
      throw new Refusal("with DISTINCT, ORDER BY takes only what is selected").at(key);
    }
    return column;
  }

  private RexNode lift(RexNode value) {
    return frame.grouping == null ? value : frame.grouping.lift(value);
  }

  /** For the expressions that have just been bound. */
  private Unnester unnester() {
    return new Unnester(queries.session(), frame.takeVariables());
  }
}
