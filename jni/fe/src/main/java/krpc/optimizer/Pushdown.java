package krpc.optimizer;

import static krpc.optimizer.Conditions.distinct;
import static krpc.optimizer.Expressions.isPinned;
import static krpc.optimizer.Expressions.isSafe;

import java.util.ArrayList;
import java.util.List;
import java.util.function.Predicate;
import java.util.stream.Stream;
import krpc.analysis.Nodes;
import krpc.optimizer.Node.Select;
import org.apache.calcite.rel.core.JoinRelType;
import org.apache.calcite.rex.RexNode;
import org.apache.calcite.rex.RexOver;
import org.apache.calcite.sql.SqlKind;
import org.apache.calcite.util.ImmutableBitSet;

/**
 * Moves conditions towards the scans, adds those that they imply, and makes outer joins inner where
 * their extra rows would be dropped. As in DuckDB, a condition that can fail moves among the joins
 * of its own SELECT, but not into a SELECT below, whose conditions may be guarding it.
 */
final class Pushdown {
  // Replacing columns by their expressions can double a condition at each level.
  private static final int MAX_EXPANDED_SIZE = 2000;

  private final Columns columns;

  Pushdown(Columns columns) {
    this.columns = columns;
  }

  Node push(Node node) {
    return push(node, List.of(), ImmutableBitSet.of());
  }

  /**
   * The node's rows that meet the conditions, none of which is pinned. Rows with a NULL in {@code
   * notNull} make no difference above, and may be left out.
   */
  private Node push(Node node, List<RexNode> conditions, ImmutableBitSet notNull) {
    if (node instanceof Node.Filter filter) {
      return throughFilter(filter, conditions, notNull);
    }
    if (node instanceof Node.Join join) {
      return throughJoin(join, conditions, notNull.union(Conditions.notNull(conditions)));
    }
    if (node instanceof Node.Compute compute
        && compute.added().values().stream().noneMatch(RexOver::containsOver)) {
      return throughCompute(compute, conditions, notNull);
    }
    if (node instanceof Node.Aggregate aggregate && !aggregate.keys().isEmpty()) {
      List<RexNode> above = new ArrayList<>(conditions);
      List<RexNode> below = take(above, within(aggregate.keys()).and(this::keepsEqualsTogether));
      ImmutableBitSet keys = notNull.intersect(aggregate.keys());
      return Node.filter(node.mapInputs(input -> push(input, below, keys)), above);
    }
    if (node instanceof Node.Sort sort && sort.offset() == null && sort.fetch() == null) {
      return node.mapInputs(input -> push(input, conditions, notNull));
    }
    if (node instanceof Node.SetOp set) {
      return throughSet(set, conditions);
    }
    return Node.filter(node.mapInputs(this::push), conditions);
  }

  private Node throughFilter(
      Node.Filter filter, List<RexNode> conditions, ImmutableBitSet notNull) {
    List<RexNode> below = new ArrayList<>(filter.conditions());
    List<RexNode> pinned = take(below, Expressions::isPinned);
    List<RexNode> above = new ArrayList<>(conditions);
    below.addAll(take(above, condition -> pinned.isEmpty() || isSafe(condition)));
    return Node.filter(Node.filter(push(filter.input(), below, notNull), pinned), above);
  }

  private Node throughCompute(
      Node.Compute compute, List<RexNode> conditions, ImmutableBitSet notNull) {
    List<RexNode> above = new ArrayList<>();
    List<RexNode> below = new ArrayList<>();
    for (RexNode condition : conditions) {
      RexNode expanded =
          Nodes.substitute(condition, c -> compute.added().getOrDefault(c, columns.ref(c)));
      boolean small = expanded.equals(condition) || expanded.nodeCount() <= MAX_EXPANDED_SIZE;
      if (small && (isSafe(expanded) || joinsWithin(expanded, compute.input()))) {
        below.addAll(Conditions.split(expanded));
      } else {
        above.add(condition);
      }
    }
    ImmutableBitSet.Builder strict = ImmutableBitSet.builder();
    for (int column : notNull.union(Conditions.notNull(conditions))) {
      strict.addAll(Conditions.nullWith(compute.added().getOrDefault(column, columns.ref(column))));
    }
    ImmutableBitSet notNullBelow = strict.build();
    return Node.filter(compute.mapInputs(input -> push(input, below, notNullBelow)), above);
  }

  /** Whether the condition could be a key of what would otherwise be a cross product. */
  private static boolean joinsWithin(RexNode condition, Node node) {
    if (node instanceof Node.Compute compute) {
      return joinsWithin(condition, compute.input());
    }
    if (node instanceof Node.Filter filter) {
      return joinsWithin(condition, filter.input());
    }
    if (!(node instanceof Node.Join join) || isPinned(condition)) {
      return false;
    }
    if (within(join.left().columns()).test(condition)) {
      return joinsWithin(condition, join.left());
    }
    if (within(join.right().columns()).test(condition)) {
      return joinsWithin(condition, join.right());
    }
    return Expressions.isKeyEquality(condition) && join.conditions().isEmpty();
  }

  private Node throughSet(Node.SetOp set, List<RexNode> conditions) {
    List<RexNode> above = new ArrayList<>(conditions);
    List<RexNode> below = take(above, this::keepsEqualsTogether);
    List<Select> inputs = new ArrayList<>();
    for (Select input : set.inputs()) {
      List<RexNode> renamed =
          below.stream()
              .map(
                  b ->
                      Nodes.substitute(
                          b, c -> columns.ref(input.outputs().get(set.outputs().indexOf(c)))))
              .toList();
      inputs.add(new Select(push(input.node(), renamed, ImmutableBitSet.of()), input.outputs()));
    }
    return Node.filter(new Node.SetOp(set.kind(), set.all(), inputs, set.outputs()), above);
  }

  private Node throughJoin(Node.Join original, List<RexNode> conditions, ImmutableBitSet notNull) {
    Node.Join join = narrow(original, notNull);
    JoinRelType type = join.type();
    if (type == JoinRelType.FULL) {
      return Node.filter(join.mapInputs(this::push), conditions);
    }
    ImmutableBitSet leftColumns = join.left().columns();
    ImmutableBitSet rightColumns = join.right().columns();
    List<RexNode> on = new ArrayList<>(join.conditions());
    List<RexNode> above = new ArrayList<>(conditions);
    if (type == JoinRelType.INNER) {
      on.addAll(take(above, condition -> true));
    }
    // A row on the right matters only if it matches. On the left, that depends on the join.
    boolean leftMustMatch = type == JoinRelType.INNER || type == JoinRelType.SEMI;
    final ImmutableBitSet matched = Conditions.notNull(on);
    List<RexNode> toLeft = take(on, within(leftColumns).and(c -> leftMustMatch && !isPinned(c)));
    toLeft.addAll(take(above, within(leftColumns)));
    List<RexNode> toRight = take(on, within(rightColumns).and(c -> !isPinned(c)));

    List<RexNode> known = new ArrayList<>();
    Stream.of(on, toLeft, toRight).forEach(known::addAll);
    addFacts(join.left(), known);
    addFacts(join.right(), known);
    toLeft.addAll(Conditions.impliedByOrs(above, leftColumns));
    if (leftMustMatch) {
      toLeft.addAll(Conditions.impliedByOrs(on, leftColumns));
      toLeft.addAll(transferred(known, leftColumns));
    }
    toRight.addAll(Conditions.impliedByOrs(on, rightColumns));
    toRight.addAll(transferred(known, rightColumns));

    Node left =
        push(join.left(), distinct(toLeft), leftMustMatch ? notNull.union(matched) : notNull);
    Node right = push(join.right(), distinct(toRight), notNull.union(matched));
    return Node.filter(new Node.Join(type, left, right, distinct(on)), above);
  }

  /** The join without the unmatched rows that would have a NULL in {@code notNull}. */
  private static Node.Join narrow(Node.Join join, ImmutableBitSet notNull) {
    if (!join.type().isOuterJoin()) {
      return join;
    }
    boolean keepsLeft = !notNull.intersects(join.right().columns());
    boolean keepsRight =
        join.type() == JoinRelType.FULL && !notNull.intersects(join.left().columns());
    if (keepsRight) {
      return keepsLeft
          ? join
          : new Node.Join(JoinRelType.LEFT, join.right(), join.left(), join.conditions());
    }
    JoinRelType type = keepsLeft ? JoinRelType.LEFT : JoinRelType.INNER;
    return new Node.Join(type, join.left(), join.right(), join.conditions());
  }

  /** Adds conditions that every row of the node meets. */
  private static void addFacts(Node node, List<RexNode> facts) {
    if (node instanceof Node.Filter filter) {
      facts.addAll(filter.conditions());
      addFacts(filter.input(), facts);
    } else if (node instanceof Node.Compute compute) {
      addFacts(compute.input(), facts);
    } else if (node instanceof Node.Join join && join.type() != JoinRelType.FULL) {
      addFacts(join.left(), facts);
      if (join.type() == JoinRelType.INNER) {
        facts.addAll(join.conditions());
        addFacts(join.right(), facts);
      }
    }
  }

  /**
   * What is known of single columns elsewhere, said of the columns of {@code side} that equal them.
   */
  private List<RexNode> transferred(List<RexNode> known, ImmutableBitSet side) {
    Equivalences equal = new Equivalences(columns);
    List<RexNode> transferred = new ArrayList<>();
    for (RexNode condition : known.stream().filter(c -> !equal.add(c)).toList()) {
      ImmutableBitSet read = Expressions.columns(condition);
      if (read.cardinality() == 1
          && !side.contains(read)
          && !condition.isA(SqlKind.IS_NOT_NULL)
          && keepsEqualsTogether(condition)) {
        for (int twin : equal.of(read.nth(0)).intersect(side)) {
          transferred.add(Nodes.substitute(condition, column -> columns.ref(twin)));
        }
      }
    }
    return transferred;
  }

  /** Whether it is safe and says the same of equal values. */
  private boolean keepsEqualsTogether(RexNode condition) {
    return isSafe(condition) && !columns.anyFloating(Expressions.columns(condition));
  }

  private static Predicate<RexNode> within(ImmutableBitSet side) {
    return condition -> side.contains(Expressions.columns(condition));
  }

  /** Removes and returns those that pass the test. */
  private static List<RexNode> take(List<RexNode> conditions, Predicate<RexNode> test) {
    List<RexNode> taken = new ArrayList<>();
    conditions.removeIf(condition -> test.test(condition) && taken.add(condition));
    return taken;
  }
}
