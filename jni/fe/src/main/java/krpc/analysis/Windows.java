package krpc.analysis;

import com.google.common.collect.ImmutableList;
import java.util.ArrayList;
import java.util.EnumSet;
import java.util.List;
import java.util.Set;
import krpc.catalog.Names;
import org.apache.calcite.rel.type.RelDataType;
import org.apache.calcite.rex.RexFieldCollation;
import org.apache.calcite.rex.RexNode;
import org.apache.calcite.rex.RexWindowBound;
import org.apache.calcite.rex.RexWindowBounds;
import org.apache.calcite.sql.SqlCall;
import org.apache.calcite.sql.SqlIdentifier;
import org.apache.calcite.sql.SqlKind;
import org.apache.calcite.sql.SqlNode;
import org.apache.calcite.sql.SqlWindow;

/** Binds a call with OVER. */
record Windows(Frame frame, ExpressionBinder binder) {
  RexNode bind(SqlCall over) {
    Aggregates.Call call = Aggregates.bind(over.operand(0), binder, true);
    final List<RexNode> arguments = filtered(call);
    List<SqlWindow> windows = withBases(over.operand(1));
    List<RexNode> partition = new ArrayList<>();
    List<RexFieldCollation> order = new ArrayList<>();
    for (SqlWindow window : windows) {
      if ((!partition.isEmpty() && !window.getPartitionList().isEmpty())
          || (!order.isEmpty() && !window.getOrderList().isEmpty())
          || (window != windows.get(0) && window.getLowerBound() != null)) {
        throw new Refusal(
            "a window can only add to the one that it names, which must have no frame");
      }
      partition.addAll(binder.bindAll(window.getPartitionList()));
      window.getOrderList().forEach(key -> order.add(orderKey(Ordering.Key.of(key))));
    }
    SqlWindow window = windows.get(0);
    RexWindowBound lower = bound(window.getLowerBound(), RexWindowBounds.UNBOUNDED_PRECEDING);
    RexWindowBound upper = bound(window.getUpperBound(), RexWindowBounds.CURRENT_ROW);
    if (lower.isUnboundedFollowing() || upper.isUnboundedPreceding() || side(lower) > side(upper)) {
      throw new Refusal("this frame ends before it starts");
    }
    if (!window.isRows()
        && (lower.getOffset() != null || upper.getOffset() != null)
        && (order.size() != 1 || !Types.isNumber(order.get(0).left.getType()))) {
      throw new Refusal("RANGE with an offset needs one ORDER BY key, which is a number");
    }
    RelDataType first = arguments.isEmpty() ? null : arguments.get(0).getType();
    return Algebra.REX.makeOver(
        Algebra.resultType(call.function(), first),
        call.function(),
        arguments,
        partition,
        ImmutableList.copyOf(order),
        lower,
        upper,
        window.isRows(),
        /* allowPartial= */ true,
        /* nullWhenCountZero= */ false,
        call.distinct(),
        call.ignoreNulls());
  }

  /** Calcite's windows have no FILTER, but every aggregate here skips NULL. */
  private static List<RexNode> filtered(Aggregates.Call call) {
    if (call.filter() == null) {
      return call.arguments();
    }
    List<RexNode> arguments =
        call.arguments().isEmpty() ? List.of(Literals.integer(1, Types.INTEGER)) : call.arguments();
    return arguments.stream()
        .map(
            value ->
                Functions.caseOf(
                    List.of(call.filter()), List.of(value), Literals.nullOf(Types.NULL)))
        .toList();
  }

  /** The window, then the one that it names, and so on. */
  private List<SqlWindow> withBases(SqlNode written) {
    List<SqlWindow> windows = new ArrayList<>();
    for (SqlNode next = written;
        next != null;
        next = windows.get(windows.size() - 1).getRefName()) {
      SqlNode window =
          next instanceof SqlIdentifier name ? frame.windows.get(name.getSimple()) : next;
      if (window == null || windows.contains(window)) {
        throw new Refusal("there is no earlier window " + Names.quoted(Syntax.simpleName(next)))
            .at(next);
      }
      windows.add((SqlWindow) window);
    }
    return windows;
  }

  private RexFieldCollation orderKey(Ordering.Key key) {
    Set<SqlKind> flags = EnumSet.of(key.nullsFirst() ? SqlKind.NULLS_FIRST : SqlKind.NULLS_LAST);
    if (key.descending()) {
      flags.add(SqlKind.DESCENDING);
    }
    return new RexFieldCollation(binder.bind(key.value()), flags);
  }

  private RexWindowBound bound(SqlNode written, RexWindowBound ifAbsent) {
    if (!(written instanceof SqlCall call)) {
      return written == null ? ifAbsent : RexWindowBounds.create(written, null);
    }
    if (Intervals.isInterval(call.operand(0))) {
      throw Refusal.unsupported("an interval as a frame's offset").at(written);
    }
    RexNode offset = binder.bind(call.operand(0));
    if (Literals.exactValue(offset) == null || Literals.exactValue(offset).signum() < 0) {
      throw new Refusal("a frame's offset must be a literal number, and not negative").at(written);
    }
    return call.getKind() == SqlKind.PRECEDING
        ? RexWindowBounds.preceding(offset)
        : RexWindowBounds.following(offset);
  }

  private static int side(RexWindowBound bound) {
    return bound.isCurrentRow() ? 0 : bound.isPreceding() ? -1 : 1;
  }
}
