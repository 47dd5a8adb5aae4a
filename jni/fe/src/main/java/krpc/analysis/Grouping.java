package krpc.analysis;

import com.google.common.collect.Lists;
import com.google.common.collect.Sets;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Deque;
import java.util.HashMap;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.function.Supplier;
import krpc.analysis.SelectBinder.Item;
import krpc.catalog.Names;
import org.apache.calcite.plan.RelOptUtil;
import org.apache.calcite.rel.RelNode;
import org.apache.calcite.rel.core.AggregateCall;
import org.apache.calcite.rel.logical.LogicalAggregate;
import org.apache.calcite.rel.logical.LogicalUnion;
import org.apache.calcite.rex.RexCall;
import org.apache.calcite.rex.RexFieldAccess;
import org.apache.calcite.rex.RexInputRef;
import org.apache.calcite.rex.RexLiteral;
import org.apache.calcite.rex.RexNode;
import org.apache.calcite.rex.RexShuttle;
import org.apache.calcite.sql.SqlCall;
import org.apache.calcite.sql.SqlKind;
import org.apache.calcite.sql.SqlNode;
import org.apache.calcite.sql.SqlNodeList;
import org.apache.calcite.util.ImmutableBitSet;
import org.apache.calcite.util.Litmus;

/**
 * The aggregation of one SELECT. Its row has the keys, the aggregates, then the GROUPING calls.
 *
 * <p>What follows it is first bound over the FROM clause's row with this row after it, and then
 * lifted to this row alone.
 */
final class Grouping {
  private final QueryBinder queries;
  private final Frame frame;
  private final List<RexNode> keys = new ArrayList<>();
  private final List<Aggregates.Call> calls = new ArrayList<>();
  private final List<SqlCall> groupingCalls = new ArrayList<>();
  private final Map<SqlNode, Integer> columns = new IdentityHashMap<>();
  private final Set<RexNode> written = Sets.newIdentityHashSet();
  private List<ImmutableBitSet> sets = List.of(ImmutableBitSet.of());
  private final Map<Integer, SqlNode> spellings = new HashMap<>();
  private SqlNode respelled;
  private RelNode node;

  Grouping(QueryBinder queries, Frame frame) {
    this.queries = queries;
    this.frame = frame;
  }

  void addKeys(SqlNodeList groupBy, List<Item> items) {
    sets = new GroupingSets(key -> addKey(key, items)).product(groupBy);
    if (sets.size() > 1 && respelled != null) {
      // DuckDB takes them for two keys, and may show either.
      throw Refusal.unsupported("a key that the grouping sets write in two ways").at(respelled);
    }
  }

  private int addKey(SqlNode key, List<Item> items) {
    int ordinal = Syntax.ordinal(key, items.size());
    String name = Syntax.simpleName(key);
    Item item = new Item(key, null, null);
    if (ordinal >= 0) {
      item = items.get(ordinal);
    } else if (frame.aliases.containsKey(name) && frame.source.find(List.of(name)) == null) {
      item = new Item(frame.aliases.get(name), null, null);
    }
    int column = Nodes.intern(keys, item.bind(new ExpressionBinder(queries, frame, "GROUP BY")));
    if (!key.equalsDeep(spellings.computeIfAbsent(column, first -> key), Litmus.IGNORE)) {
      respelled = key;
    }
    if (item.column() == null) {
      columns.put(item.node(), column);
    }
    return column;
  }

  /** Leaves out those of sub-queries, and the function that an OVER belongs to. */
  void addCallsIn(SqlNode expression) {
    Deque<SqlNode> pending = new ArrayDeque<>();
    pushAll(pending, Collections.singletonList(expression));
    while (!pending.isEmpty()) {
      SqlNode next = pending.pop();
      if (next instanceof SqlNodeList list) {
        pushAll(pending, list);
      } else if (Syntax.functionName(next).equals("grouping")) {
        groupingCalls.add((SqlCall) next);
      } else if (Aggregates.isAggregate(next)) {
        queries.session().within(next, () -> columns.put(next, addCall((SqlCall) next)));
      } else if (next.getKind() == SqlKind.OVER) {
        pending.push(((SqlCall) next).operand(1));
        pushAll(pending, Aggregates.operands(((SqlCall) next).operand(0)));
      } else if (next instanceof SqlCall call && !next.isA(SqlKind.QUERY)) {
        pushAll(pending, call.getOperandList());
      }
    }
  }

  private static void pushAll(Deque<SqlNode> stack, List<SqlNode> nodes) {
    Lists.reverse(nodes).stream().filter(Objects::nonNull).forEach(stack::push);
  }

  private int addCall(SqlCall written) {
    Aggregates.Call call =
        Aggregates.bind(written, new ExpressionBinder(queries, frame, "an aggregate"), false);
    List<RexNode> inputs = call.inputs();
    if (RelOptUtil.InputFinder.bits(inputs, null).isEmpty()
        && inputs.stream().anyMatch(frame::usesOuter)) {
      throw Refusal.unsupported("an aggregate of only an outer query's columns");
    }
    return keys.size() + Nodes.intern(calls, call);
  }

  boolean hasCalls() {
    return !calls.isEmpty() || !groupingCalls.isEmpty();
  }

  void build(RelNode input, Unnester unnester) {
    if (calls.isEmpty() && sets.contains(ImmutableBitSet.of())) {
      // A row needs a column.
      calls.add(new Aggregates.Call(Algebra.COUNT, false, false, List.of(), null));
    }
    List<List<Integer>> groupingArguments = new ArrayList<>();
    for (SqlCall call : groupingCalls) {
      columns.put(call, keys.size() + calls.size() + groupingArguments.size());
      groupingArguments.add(queries.session().within(call, () -> keysOf(call)));
    }
    List<RexNode> values = new ArrayList<>(keys);
    calls.forEach(call -> call.inputs().forEach(value -> Nodes.intern(values, value)));
    RelNode rows = values.isEmpty() ? input : unnester.project(input, values);
    rows = sets.size() == 1 ? rows : queries.session().share(rows);
    List<RelNode> branches = new ArrayList<>();
    for (ImmutableBitSet set : sets) {
      RelNode own = sets.size() == 1 ? rows : queries.session().copy(rows);
      branches.add(widen(aggregate(own, set, values), set, groupingArguments));
    }
    node = branches.size() == 1 ? branches.get(0) : LogicalUnion.create(branches, true);
  }

  private List<Integer> keysOf(SqlCall call) {
    List<Integer> found =
        new ExpressionBinder(queries, frame, "GROUPING")
            .bindAll(call.getOperandList()).stream().map(keys::indexOf).toList();
    if (found.isEmpty() || found.size() >= Long.SIZE || found.contains(-1)) {
      throw new Refusal("GROUPING takes 1 to 63 keys of the GROUP BY");
    }
    return found;
  }

  private RelNode aggregate(RelNode rows, ImmutableBitSet set, List<RexNode> values) {
    List<AggregateCall> bound = new ArrayList<>();
    for (Aggregates.Call call : calls) {
      List<Integer> arguments = call.arguments().stream().map(values::indexOf).toList();
      int filter = values.indexOf(call.filter());
      bound.add(
          Algebra.aggregate(
              call.function(), call.distinct(), arguments, filter, rows.getRowType()));
    }
    return LogicalAggregate.create(rows, List.of(), set, null, bound);
  }

  /** Adds the keys that the set lacks, as NULL, and the values of the GROUPING calls. */
  private RelNode widen(RelNode aggregate, ImmutableBitSet set, List<List<Integer>> groupings) {
    List<RexNode> values = Nodes.columns(aggregate, Nodes.width(aggregate));
    for (int key = 0; key < keys.size(); key++) {
      if (!set.get(key)) {
        values.add(key, Literals.nullOf(Types.nullable(keys.get(key).getType())));
      }
    }
    for (List<Integer> arguments : groupings) {
      long absent = 0;
      for (int key : arguments) {
        absent = absent * 2 + (set.get(key) ? 0 : 1);
      }
      values.add(Literals.integer(absent, Types.BIGINT));
    }
    return Nodes.project(aggregate, values);
  }

  RelNode node() {
    return node;
  }

  /** What stands for a key or an aggregate until it is lifted. Null for any other node. */
  RexNode find(SqlNode written) {
    Integer column = columns.get(written);
    return column == null
        ? null
        : new RexInputRef(sourceWidth() + column, Nodes.column(node, column).getType());
  }

  boolean isKey(RexNode value) {
    return keys.contains(value);
  }

  /** Marks a value as the user's, and not one that a cast or a rewrite has added. */
  RexNode noteWritten(RexNode value) {
    written.add(value);
    return value;
  }

  RexNode lift(RexNode value) {
    return value.accept(
        new RexShuttle() {
          @Override
          public RexNode visitCall(RexCall call) {
            return keyOr(call, () -> super.visitCall(call));
          }

          @Override
          public RexNode visitFieldAccess(RexFieldAccess outer) {
            return keyOr(outer, () -> outer);
          }

          @Override
          public RexNode visitLiteral(RexLiteral literal) {
            return sets.size() > 1 ? keyOr(literal, () -> literal) : literal;
          }

          @Override
          public RexNode visitInputRef(RexInputRef column) {
            int index = column.getIndex();
            int lifted = index >= sourceWidth() ? index - sourceWidth() : keys.indexOf(column);
            if (lifted < 0) {
              throw ungrouped(column);
            }
            return Nodes.column(node, lifted);
          }
        });
  }

  /** A key is NULL in the sets that lack it, so only what was written like it may stand for it. */
  private RexNode keyOr(RexNode value, Supplier<RexNode> otherwise) {
    int key = sets.size() == 1 || written.contains(value) ? keys.indexOf(value) : -1;
    return key >= 0 ? Nodes.column(node, key) : otherwise.get();
  }

  private Refusal ungrouped(RexInputRef value) {
    String name =
        frame.source.columns().stream()
            .filter(column -> column.value().equals(value))
            .findFirst()
            .orElseThrow()
            .name();
    return new Refusal("column " + Names.quoted(name) + " must be in GROUP BY or in an aggregate");
  }

  private int sourceWidth() {
    return Nodes.width(frame.source.node());
  }
}
