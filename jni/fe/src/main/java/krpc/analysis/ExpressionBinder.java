package krpc.analysis;

import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import krpc.catalog.Names;
import org.apache.calcite.rex.RexNode;
import org.apache.calcite.sql.SqlCall;
import org.apache.calcite.sql.SqlIdentifier;
import org.apache.calcite.sql.SqlKind;
import org.apache.calcite.sql.SqlLiteral;
import org.apache.calcite.sql.SqlNode;
import org.apache.calcite.sql.SqlNumericLiteral;
import org.apache.calcite.sql.fun.SqlCase;
import org.apache.calcite.sql.fun.SqlStdOperatorTable;
import org.apache.calcite.sql.fun.SqlTrimFunction;

/** Binds the expressions of one clause. What it does not know, it refuses. */
final class ExpressionBinder {
  private static final Set<String> CLAUSES_WITH_WINDOWS = Set.of("SELECT", "ORDER BY", "QUALIFY");
  private static final Set<String> CLAUSES_WITH_ALIASES_LAST = Set.of("GROUP BY", "an aggregate");

  private final QueryBinder queries;
  private final Frame frame;
  private final String clause;
  private final Predicates predicates;

  /** {@code clause} is "WHERE", for example. */
  ExpressionBinder(QueryBinder queries, Frame frame, String clause) {
    this.queries = queries;
    this.frame = frame;
    this.clause = clause;
    predicates = new Predicates(this, queries.inside(frame));
  }

  RexNode bind(SqlNode node) {
    return queries.session().within(node, () -> written(dispatch(node)));
  }

  /** Within its own expression, an alias means what it would mean without it. */
  RexNode bindAliased(String alias, SqlNode node) {
    frame.expanding.add(alias);
    RexNode value = bind(node);
    frame.expanding.remove(alias);
    return value;
  }

  List<RexNode> bindAll(List<SqlNode> nodes) {
    List<RexNode> values = new ArrayList<>();
    for (SqlNode node : nodes) {
      values.add(bind(node));
    }
    return values;
  }

  RexNode condition(SqlNode node) {
    return queries.session().within(node, () -> Coercion.toBoolean(written(dispatch(node))));
  }

  private RexNode written(RexNode value) {
    // BETWEEN and NULLIF repeat an operand, so nesting them doubles the size at each level.
    if (value.nodeCount() > Session.MAX_TERMS) {
      throw Session.tooLarge();
    }
    if (frame.grouping != null) {
      frame.grouping.noteWritten(value);
    }
    return value;
  }

  private RexNode dispatch(SqlNode node) {
    RexNode grouped = frame.grouping == null ? null : frame.grouping.find(node);
    if (grouped != null) {
      return grouped;
    } else if (node instanceof SqlIdentifier name) {
      return column(name);
    } else if (node instanceof SqlLiteral literal) {
      return literal(literal);
    } else if (node.isA(SqlKind.QUERY)) {
      return predicates.scalar(node);
    } else if (Aggregates.isAggregate(node) || Syntax.functionName(node).equals("grouping")) {
      throw new Refusal("an aggregate is not allowed in " + clause);
    } else if (Aggregates.needsOver(node)) {
      throw new Refusal("this function needs OVER");
    } else if (node instanceof SqlCall call) {
      return Syntax.functionName(call).isEmpty() ? operator(call) : function(call);
    }
    throw Refusal.unsupported(Syntax.describe(node));
  }

  private RexNode column(SqlIdentifier identifier) {
    if (identifier.isStar()) {
      throw new Refusal("* is not allowed here");
    }
    String name = String.join(".", identifier.names);
    Source.Column column = frame.source.find(identifier.names);
    SqlNode aliased = identifier.isSimple() ? frame.aliases.get(name) : null;
    if (aliased != null && !hidesAlias(column, identifier) && !frame.expanding.contains(name)) {
      return bindAliased(name, aliased);
    }
    RexNode value = column != null ? column.read() : frame.findOuter(identifier.names);
    if (value != null) {
      return value;
    }
    return switch (name) {
      case "current_date" -> Literals.temporal(queries.session().now, Types.DATE);
      case "localtimestamp" -> Literals.temporal(queries.session().now, Types.TIMESTAMP);
      case "current_timestamp" ->
          throw Refusal.unsupported("CURRENT_TIMESTAMP, which has a time zone,");
      default -> throw new Refusal("there is no column " + Names.quoted(name));
    };
  }

  /** Whether a column goes before an alias of its name. {@code column} is that of FROM, or null. */
  private boolean hidesAlias(Source.Column column, SqlIdentifier name) {
    if (column == null) {
      return CLAUSES_WITH_ALIASES_LAST.contains(clause) && frame.findOuter(name.names) != null;
    }
    return !clause.equals("HAVING")
        || !frame.expanding.isEmpty()
        || frame.grouping.isKey(column.value());
  }

  private static RexNode literal(SqlLiteral literal) {
    if (literal instanceof SqlNumericLiteral number) {
      return Arithmetic.literal(number);
    }
    return switch (literal.getTypeName()) {
      case CHAR -> Literals.string(Syntax.string(literal));
      case BOOLEAN -> Algebra.REX.makeLiteral(literal.booleanValue());
      case NULL -> Literals.nullOf(Types.NULL);
      default -> throw Refusal.unsupported("a literal of type " + literal.getTypeName());
    };
  }

  private RexNode function(SqlCall call) {
    String name = Syntax.functionName(call);
    if (Intervals.isInterval(call)) {
      throw new Refusal("an interval can only be added to or subtracted from a date or timestamp");
    }
    if (call.getFunctionQuantifier() != null) {
      throw Refusal.unsupported("the aggregate " + Names.quoted(name));
    }
    return Functions.call(name, bindAll(call.getOperandList()));
  }

  private RexNode operator(SqlCall call) {
    if (call.getOperator() == SqlStdOperatorTable.CONCAT) {
      List<RexNode> parts = Coercion.castAll(bindAll(call.getOperandList()), Types.STRING);
      return Algebra.REX.makeCall(Types.STRING, SqlStdOperatorTable.CONCAT, parts);
    }
    return switch (call.getKind()) {
      case PLUS, MINUS, TIMES, DIVIDE, MOD ->
          arithmetic(call.getKind(), call.operand(0), call.operand(1));
      case MINUS_PREFIX -> Arithmetic.negate(bind(call.operand(0)));
      case PLUS_PREFIX ->
          Parameters.of("number").accept("+", bindAll(call.getOperandList())).get(0);
      case CAST, SAFE_CAST, ITEM ->
          Casts.cast(
              bind(call.operand(0)), Syntax.typeName(call), call.getKind() == SqlKind.SAFE_CAST);
      case CASE -> {
        SqlCase written = (SqlCase) call;
        yield Functions.caseOf(
            bindAll(written.getWhenOperands()),
            bindAll(written.getThenOperands()),
            bind(written.getElseOperand()));
      }
      case TRIM -> trim(call);
      case OVER -> window(call);
      case FILTER, IGNORE_NULLS, RESPECT_NULLS ->
          throw Refusal.unsupported(
              "the aggregate " + Names.quoted(Syntax.functionName(call.operand(0))));
      default -> predicates.bind(call);
    };
  }

  private RexNode arithmetic(SqlKind kind, SqlNode left, SqlNode right) {
    if ((kind == SqlKind.PLUS || kind == SqlKind.MINUS) && Intervals.isInterval(right)) {
      return Intervals.add(bind(left), kind == SqlKind.PLUS ? 1 : -1, (SqlCall) right, this);
    }
    if (kind == SqlKind.PLUS && Intervals.isInterval(left)) {
      return Intervals.add(bind(right), 1, (SqlCall) left, this);
    }
    if (left.getKind() == SqlKind.DIVIDE
        && Respelling.INTEGER_DIVISION_MARK.equals(
            Syntax.simpleName(((SqlCall) left).operand(1)))) {
      return Arithmetic.divideIntegers(bind(((SqlCall) left).operand(0)), bind(right));
    }
    return Arithmetic.apply(kind, bind(left), bind(right));
  }

  private RexNode trim(SqlCall call) {
    String name =
        switch (((SqlLiteral) call.operand(0)).symbolValue(SqlTrimFunction.Flag.class)) {
          case LEADING -> "ltrim";
          case TRAILING -> "rtrim";
          case BOTH -> "trim";
        };
    // The parser supplies a space, but DuckDB's default takes every kind of space.
    SqlNode characters = call.operand(1);
    boolean supplied =
        characters.getParserPosition().getLineNum() <= call.getParserPosition().getLineNum();
    return Functions.call(
        name,
        bindAll(
            supplied ? List.of(call.<SqlNode>operand(2)) : List.of(call.operand(2), characters)));
  }

  private RexNode window(SqlCall call) {
    if (!CLAUSES_WITH_WINDOWS.contains(clause)) {
      throw new Refusal("a window function is not allowed in " + clause);
    }
    return new Windows(frame, new ExpressionBinder(queries, frame, "a window")).bind(call);
  }
}
