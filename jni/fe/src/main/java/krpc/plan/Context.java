package krpc.plan;

import java.util.List;
import krpc.catalog.proto.PlanOptionsPB;
import krpc.optimizer.Optimized;
import org.apache.calcite.plan.RelOptUtil;
import org.apache.calcite.rel.RelNode;
import org.apache.calcite.rel.type.RelDataType;

/** What is known about one query, and what moving its rows costs. Costs are in nanoseconds. */
record Context(Optimized query, PlanOptionsPB options) {
  private static final long DEFAULT_BROADCAST_LIMIT = 64L << 20;

  /** To encode, send and decode. */
  static double sendCost(Step.Size size) {
    return size.rows() * (40 + 4 * size.rowBytes());
  }

  /** To put in a hash table. */
  static double hashCost(Step.Size size) {
    return size.rows() * (50 + size.rowBytes());
  }

  static List<RelDataType> types(RelNode node) {
    return RelOptUtil.getFieldTypeList(node.getRowType());
  }

  Step.Size size(RelNode node) {
    return new Step.Size(query.rows(node), query.rowBytes(node));
  }

  double instances() {
    return Math.max(1, Integer.toUnsignedLong(options.getExpectedInstances()));
  }

  boolean mayBroadcast(double bytes) {
    long limit =
        options.hasBroadcastLimitBytes()
            ? options.getBroadcastLimitBytes()
            : DEFAULT_BROADCAST_LIMIT;
    // The option is unsigned.
    return limit < 0 || limit > 0 && bytes <= limit;
  }
}
