package krpc.analysis;

import java.util.ArrayList;
import java.util.List;
import java.util.function.ToIntFunction;
import org.apache.calcite.sql.SqlCall;
import org.apache.calcite.sql.SqlNode;
import org.apache.calcite.sql.SqlNodeList;
import org.apache.calcite.util.ImmutableBitSet;

/** Writes out ROLLUP, CUBE and GROUPING SETS. {@code keys} gives each key a number. */
record GroupingSets(ToIntFunction<SqlNode> keys) {
  private static final int MAX_SETS = 64;
  private static final ImmutableBitSet EMPTY = ImmutableBitSet.of();

  List<ImmutableBitSet> product(List<SqlNode> elements) {
    List<ImmutableBitSet> sets = List.of(EMPTY);
    for (SqlNode element : elements) {
      sets = product(sets, expand(element));
    }
    return sets;
  }

  private static List<ImmutableBitSet> product(List<ImmutableBitSet> a, List<ImmutableBitSet> b) {
    if ((long) a.size() * b.size() > MAX_SETS) {
      throw new Refusal("GROUP BY has more than " + MAX_SETS + " grouping sets");
    }
    return a.stream().flatMap(first -> b.stream().map(first::union)).toList();
  }

  private List<ImmutableBitSet> expand(SqlNode element) {
    if (element instanceof SqlNodeList list) {
      return product(list);
    }
    List<SqlNode> parts = element instanceof SqlCall call ? call.getOperandList() : List.of();
    return switch (element.getKind()) {
      case ROW -> product(parts);
      case GROUPING_SETS -> parts.stream().flatMap(part -> expand(part).stream()).toList();
      case ROLLUP -> rollup(parts);
      case CUBE -> cube(parts);
      default -> List.of(ImmutableBitSet.of(keys.applyAsInt(element)));
    };
  }

  private List<ImmutableBitSet> rollup(List<SqlNode> parts) {
    List<ImmutableBitSet> sets = new ArrayList<>(List.of(EMPTY));
    for (SqlNode part : parts) {
      sets.add(0, sets.get(0).union(expand(part).get(0)));
    }
    return sets;
  }

  private List<ImmutableBitSet> cube(List<SqlNode> parts) {
    List<ImmutableBitSet> sets = List.of(EMPTY);
    for (SqlNode part : parts) {
      sets = product(sets, List.of(expand(part).get(0), EMPTY));
    }
    return sets;
  }
}
