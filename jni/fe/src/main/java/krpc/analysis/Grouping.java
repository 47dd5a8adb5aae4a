package krpc.analysis;

import com.google.common.collect.Lists;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Deque;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import krpc.analysis.SelectBinder.Item;
import krpc.catalog.Names;
import org.apache.calcite.plan.RelOptUtil;
import org.apache.calcite.rel.RelNode;
import org.apache.calcite.rel.core.AggregateCall;
import org.apache.calcite.rel.logical.LogicalUnion;
import org.apache.calcite.rex.RexCall;
import org.apache.calcite.rex.RexInputRef;
import org.apache.calcite.rex.RexNode;
import org.apache.calcite.rex.RexShuttle;
import org.apache.calcite.sql.SqlCall;
import org.apache.calcite.sql.SqlKind;
import org.apache.calcite.sql.SqlNode;
import org.apache.calcite.sql.SqlNodeList;
import org.apache.calcite.util.ImmutableBitSet;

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
  private List<ImmutableBitSet> sets = List.of(ImmutableBitSet.of());
  private RelNode node;

  Grouping(QueryBinder queries, Frame frame) {
    this.queries = queries;
    this.frame = frame;
  }

  void addKeys(SqlNodeList groupBy, List<Item> items) {
    sets = new GroupingSets(key -> addKey(key, items)).product(groupBy);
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
    List<RelNode> branches = new ArrayList<>();
    for (ImmutableBitSet set : sets) {
      RelNode rows = branches.isEmpty() ? input : queries.session().copy(input);
      branches.add(widen(aggregate(rows, set, unnester), set, groupingArguments));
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

  private RelNode aggregate(RelNode input, ImmutableBitSet set, Unnester unnester) {
    List<RexNode> values = new ArrayList<>();
    set.forEach(key -> values.add(keys.get(key)));
    calls.forEach(call -> call.inputs().forEach(value -> Nodes.intern(values, value)));
    RelNode rows = values.isEmpty() ? input : unnester.project(input, values);
    List<AggregateCall> bound = new ArrayList<>();
    for (Aggregates.Call call : calls) {
      List<Integer> arguments = call.arguments().stream().map(values::indexOf).toList();
      int filter = values.indexOf(call.filter());
      bound.add(
          Algebra.aggregate(
              call.function(), call.distinct(), arguments, filter, rows.getRowType()));
    }
    return Nodes.aggregate(rows, set.cardinality(), bound);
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

  boolean keysUse(RexNode column) {
    return RelOptUtil.InputFinder.bits(keys, null).intersects(RelOptUtil.InputFinder.bits(column));
  }

  RexNode lift(RexNode value) {
    return value.accept(
        new RexShuttle() {
          @Override
          public RexNode visitCall(RexCall call) {
            int key = keys.indexOf(call);
            return key >= 0 ? Nodes.column(node, key) : super.visitCall(call);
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
