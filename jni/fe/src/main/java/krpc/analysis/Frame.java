package krpc.analysis;

import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.apache.calcite.rel.RelNode;
import org.apache.calcite.rel.core.CorrelationId;
import org.apache.calcite.rex.RexInputRef;
import org.apache.calcite.rex.RexNode;
import org.apache.calcite.rex.RexShuttle;
import org.apache.calcite.sql.SqlNode;

/** What the expressions of one SELECT, and its sub-queries, can name. */
final class Frame {
  final Source source;
  final Map<String, SqlNode> aliases = new HashMap<>();
  final Map<String, SqlNode> windows = new HashMap<>();

  /** Set once the rows have been aggregated. */
  Grouping grouping;

  private final Frame outer;
  private CorrelationId variable;

  Frame(Source source, Frame outer) {
    this.source = source;
    this.outer = outer;
  }

  /** A column of an enclosing query, or null. */
  RexNode findOuter(List<String> path) {
    for (Frame frame = outer; frame != null; frame = frame.outer) {
      Source.Column column = frame.source.find(path);
      if (column != null) {
        return frame.correlate(column.read());
      }
    }
    return null;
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
    if (variable == null) {
      variable = input.getCluster().createCorrel();
    }
    RexNode row = Algebra.REX.makeCorrel(input.getRowType(), variable);
    return (grouping == null ? value : grouping.lift(value))
        .accept(
            new RexShuttle() {
              @Override
              public RexNode visitInputRef(RexInputRef column) {
                return Algebra.REX.makeFieldAccess(row, column.getIndex());
              }
            });
  }
}
