package krpc.optimizer;

import static krpc.optimizer.Expressions.operand;

import java.util.ArrayList;
import java.util.List;
import org.apache.calcite.rex.RexInputRef;
import org.apache.calcite.rex.RexNode;
import org.apache.calcite.sql.SqlKind;
import org.apache.calcite.util.ImmutableBitSet;

/** Sets of columns of one type that conditions make equal. */
final class Equivalences {
  private final Columns columns;
  private final List<ImmutableBitSet> classes = new ArrayList<>();

  Equivalences(Columns columns) {
    this.columns = columns;
  }

  /** Returns whether the condition equates two such columns. If not, it is ignored. */
  boolean add(RexNode condition) {
    if (!(condition.isA(SqlKind.EQUALS)
        && operand(condition, 0) instanceof RexInputRef first
        && operand(condition, 1) instanceof RexInputRef second
        && first.getIndex() != second.getIndex()
        && columns.sameType(first.getIndex(), second.getIndex()))) {
      return false;
    }
    ImmutableBitSet merged = of(first.getIndex()).union(of(second.getIndex()));
    classes.removeIf(merged::intersects);
    classes.add(merged);
    return true;
  }

  /** The column and those equal to it. */
  ImmutableBitSet of(int column) {
    return classes.stream().filter(c -> c.get(column)).findAny().orElse(ImmutableBitSet.of(column));
  }

  List<ImmutableBitSet> classes() {
    return classes;
  }
}
