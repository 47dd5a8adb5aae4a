package krpc.analysis;

import org.apache.calcite.plan.RelOptAbstractTable;
import org.apache.calcite.rel.RelNode;

/** A query that is scanned like a table, so that it runs once and all of its uses agree. */
public final class SharedQuery extends RelOptAbstractTable {
  public final RelNode query;

  /** Greater than that of any shared query that it reads. */
  public final int number;

  int uses;

  SharedQuery(RelNode query, int number) {
    super(null, "shared " + number, query.getRowType());
    this.query = query;
    this.number = number;
  }

  /** What the node scans, or null if it is not a scan of one. */
  public static SharedQuery of(RelNode node) {
    return node.getTable() instanceof SharedQuery shared ? shared : null;
  }

  /** Then its rows need not be kept, and it is better written out. */
  public boolean isUsedOnce() {
    return uses == 1;
  }
}
