package krpc.analysis;

import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import krpc.catalog.Names;
import org.apache.calcite.rel.RelNode;
import org.apache.calcite.rel.core.CorrelationId;
import org.apache.calcite.rex.RexNode;
import org.apache.calcite.sql.SqlNode;

/** What the expressions of one SELECT, and its sub-queries, can name. */
final class Frame {
  final Source source;
  final Map<String, SqlNode> aliases = new HashMap<>();
  final Map<String, SqlNode> windows = new HashMap<>();

  /** The aliases whose expressions are being bound. */
  final Set<String> expanding = new HashSet<>();

  /** Set once the rows have been aggregated. */
  Grouping grouping;

  private final Frame outer;
  private CorrelationId variable;

  Frame(Source source, Frame outer) {
    this.source = source;
    this.outer = outer;
  }

  /** The tables that come before one in FROM. DuckDB would let it read them, which we refuse. */
  static Frame lateral(List<Source.Column> columns, Frame outer) {
    return new Frame(new Source(null, columns), outer);
  }

  /** A column of an enclosing query, or null. */
  RexNode findOuter(List<String> path) {
    if (outer == null) {
      return null;
    }
    Source.Column column = outer.source.find(path);
    String name = Names.quoted(String.join(".", path));
    if (column != null && outer.source.node() == null) {
      throw Refusal.unsupported("a LATERAL use of the column " + name);
    } else if (column == null && path.size() == 1 && outer.aliases.containsKey(path.get(0))) {
      throw Refusal.unsupported("the alias " + name + " inside a sub-query");
    }
    RexNode value = column != null ? column.read() : outer.findOuter(path);
    return value == null ? null : outer.correlate(value);
  }

  boolean usesOuter(RexNode value) {
    return Correlations.free(value).stream().anyMatch(used -> !used.equals(variable));
  }

  /** The variable, if any, by which the sub-queries bound since the last call name this row. */
  Set<CorrelationId> takeVariables() {
    Set<CorrelationId> taken = variable == null ? Set.of() : Set.of(variable);
    variable = null;
    return taken;
  }

  private RexNode correlate(RexNode value) {
    RelNode input = grouping == null ? source.node() : grouping.node();
    return Nodes.substitute(
        grouping == null ? value : grouping.lift(grouping.noteWritten(value)),
        column -> {
          variable = variable == null ? input.getCluster().createCorrel() : variable;
          RexNode row = Algebra.REX.makeCorrel(input.getRowType(), variable);
          return Algebra.REX.makeFieldAccess(row, column);
        });
  }
}
