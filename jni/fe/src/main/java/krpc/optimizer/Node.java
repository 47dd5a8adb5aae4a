package krpc.optimizer;

import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.function.UnaryOperator;
import org.apache.calcite.rel.RelFieldCollation;
import org.apache.calcite.rel.RelNode;
import org.apache.calcite.rel.core.AggregateCall;
import org.apache.calcite.rel.core.JoinRelType;
import org.apache.calcite.rex.RexNode;
import org.apache.calcite.sql.SqlKind;
import org.apache.calcite.util.ImmutableBitSet;

/**
 * A query while it is being rewritten. Calcite numbers columns by their position in an input. Here
 * a column has one number in the whole query (see {@link Columns}), so a condition or a join can
 * move without anything being renumbered. Lists of conditions are ANDed, guards first.
 */
sealed interface Node {
  /** What it gives. */
  ImmutableBitSet columns();

  /** What it reads of its inputs for itself. */
  default ImmutableBitSet uses() {
    return ImmutableBitSet.of();
  }

  default Node mapInputs(UnaryOperator<Node> rewrite) {
    return this;
  }

  static Node filter(Node input, Collection<RexNode> conditions) {
    return conditions.isEmpty() ? input : new Filter(input, Conditions.distinct(conditions));
  }

  /** A table or VALUES, whose columns are numbered in order from {@code first}. */
  record Source(RelNode rel, int first, ImmutableBitSet columns) implements Node {}

  record Filter(Node input, List<RexNode> conditions) implements Node {
    @Override
    public ImmutableBitSet columns() {
      return input.columns();
    }

    @Override
    public ImmutableBitSet uses() {
      return Expressions.columns(conditions);
    }

    @Override
    public Node mapInputs(UnaryOperator<Node> rewrite) {
      return new Filter(rewrite.apply(input), conditions);
    }
  }

  /** Adds columns to its input's. With none, it still marks where a SELECT ended. */
  record Compute(Node input, Map<Integer, RexNode> added) implements Node {
    @Override
    public ImmutableBitSet columns() {
      return input.columns().union(ImmutableBitSet.of(added.keySet()));
    }

    @Override
    public ImmutableBitSet uses() {
      return Expressions.columns(added.values());
    }

    @Override
    public Node mapInputs(UnaryOperator<Node> rewrite) {
      return new Compute(rewrite.apply(input), added);
    }
  }

  record Join(JoinRelType type, Node left, Node right, List<RexNode> conditions) implements Node {
    @Override
    public ImmutableBitSet columns() {
      return type.projectsRight() ? left.columns().union(right.columns()) : left.columns();
    }

    @Override
    public ImmutableBitSet uses() {
      return Expressions.columns(conditions);
    }

    @Override
    public Node mapInputs(UnaryOperator<Node> rewrite) {
      return new Join(type, rewrite.apply(left), rewrite.apply(right), conditions);
    }
  }

  /** The keys keep their numbers. With none, it gives one row even for no input. */
  record Aggregate(Node input, ImmutableBitSet keys, Map<Integer, AggregateCall> calls)
      implements Node {
    @Override
    public ImmutableBitSet columns() {
      return keys.union(ImmutableBitSet.of(calls.keySet()));
    }

    @Override
    public ImmutableBitSet uses() {
      ImmutableBitSet.Builder used = keys.rebuild();
      calls.values().forEach(call -> used.addAll(Expressions.columns(call)));
      return used.build();
    }

    @Override
    public Node mapInputs(UnaryOperator<Node> rewrite) {
      return new Aggregate(rewrite.apply(input), keys, calls);
    }
  }

  /** {@code offset} and {@code fetch} may be null. */
  record Sort(Node input, List<RelFieldCollation> keys, RexNode offset, RexNode fetch)
      implements Node {
    @Override
    public ImmutableBitSet columns() {
      return input.columns();
    }

    @Override
    public ImmutableBitSet uses() {
      return ImmutableBitSet.of(keys.stream().map(RelFieldCollation::getFieldIndex).toList());
    }

    @Override
    public Node mapInputs(UnaryOperator<Node> rewrite) {
      return new Sort(rewrite.apply(input), keys, offset, fetch);
    }
  }

  /** A query with its result's columns in order. One may be there twice. */
  record Select(Node node, List<Integer> outputs) {}

  /** UNION, INTERSECT or EXCEPT. */
  record SetOp(SqlKind kind, boolean all, List<Select> inputs, List<Integer> outputs)
      implements Node {
    @Override
    public ImmutableBitSet columns() {
      return ImmutableBitSet.of(outputs);
    }

    @Override
    public Node mapInputs(UnaryOperator<Node> rewrite) {
      List<Select> rewritten =
          inputs.stream().map(in -> new Select(rewrite.apply(in.node()), in.outputs())).toList();
      return new SetOp(kind, all, rewritten, outputs);
    }
  }
}
