package krpc.plan;

import java.util.ArrayList;
import java.util.List;
import krpc.catalog.proto.FragmentPB.Placement;
import org.apache.calcite.rex.RexInputRef;
import org.apache.calcite.rex.RexNode;
import org.apache.calcite.util.ImmutableBitSet;

/**
 * Which instances have a step's rows.
 *
 * @param placement of the fragment that the step is in
 * @param keys what the rows were hashed on, in order, or nothing if any instance may have any row.
 *     Each key is a set of columns of one type that are equal in every row.
 */
record Distribution(Placement placement, List<ImmutableBitSet> keys) {
  static final Distribution SINGLE = arbitrary(Placement.SINGLE);

  static Distribution arbitrary(Placement placement) {
    return new Distribution(placement, List.of());
  }

  static Distribution hashed(List<Integer> columns) {
    return new Distribution(
        Placement.PARTITIONED, columns.stream().map(column -> ImmutableBitSet.of(column)).toList());
  }

  boolean isSingle() {
    return placement == Placement.SINGLE;
  }

  /** Whether rows that agree in these columns are in one instance. */
  boolean keepsTogether(ImmutableBitSet columns) {
    return isSingle() || !keys.isEmpty() && keys.stream().allMatch(columns::intersects);
  }

  /** Whether hashing on these columns would move no row. */
  boolean isHashedOn(List<Integer> columns) {
    boolean same = keys.size() == columns.size();
    for (int i = 0; same && i < keys.size(); i++) {
      same = keys.get(i).get(columns.get(i));
    }
    return same;
  }

  Distribution withEqual(int column, int equal) {
    return new Distribution(
        placement, keys.stream().map(key -> key.setIf(equal, key.get(column))).toList());
  }

  Distribution shifted(int offset) {
    return new Distribution(placement, keys.stream().map(key -> key.shift(offset)).toList());
  }

  Distribution projected(List<RexNode> expressions) {
    return selected(
        expressions.stream().map(e -> e instanceof RexInputRef r ? r.getIndex() : -1).toList());
  }

  /** Of rows whose Nth column is {@code sources.get(N)}, or something new if that is negative. */
  Distribution selected(List<Integer> sources) {
    List<ImmutableBitSet> moved = new ArrayList<>();
    for (ImmutableBitSet key : keys) {
      ImmutableBitSet.Builder columns = ImmutableBitSet.builder();
      for (int i = 0; i < sources.size(); i++) {
        if (sources.get(i) >= 0 && key.get(sources.get(i))) {
          columns.set(i);
        }
      }
      if (columns.isEmpty()) {
        return arbitrary(placement);
      }
      moved.add(columns.build());
    }
    return new Distribution(placement, moved);
  }
}
