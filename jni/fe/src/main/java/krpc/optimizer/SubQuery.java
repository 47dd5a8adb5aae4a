package krpc.optimizer;

import java.util.List;
import org.apache.calcite.rel.core.CorrelationId;
import org.apache.calcite.rex.RexSubQuery;
import org.apache.calcite.sql.SqlKind;
import org.apache.calcite.sql.SqlSpecialOperator;

/**
 * Stands for a sub-query during rewrites. A call's operands are the sub-query's own, and then a
 * column for each of {@link #outerFields}, so everything that it reads is in plain sight.
 */
final class SubQuery extends SqlSpecialOperator {
  /** A field of a correlation variable. */
  record OuterField(CorrelationId variable, int position) {}

  final RexSubQuery original;
  final List<OuterField> outerFields;

  SubQuery(RexSubQuery original, List<OuterField> outerFields) {
    super("SUB_QUERY", SqlKind.OTHER);
    this.original = original;
    this.outerFields = outerFields;
  }

  @Override
  public boolean equals(Object other) {
    return this == other;
  }

  @Override
  public int hashCode() {
    return System.identityHashCode(this);
  }
}
