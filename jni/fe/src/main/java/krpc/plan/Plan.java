package krpc.plan;

import java.util.List;
import krpc.catalog.proto.QueryPlanPB;

/** A query that is ready to be scheduled. */
public record Plan(QueryPlanPB message, List<Fragment> fragments, List<RuntimeFilter> filters) {
  /** The lines of EXPLAIN. */
  public List<String> explain() {
    return new Explain(message, fragments, filters).lines();
  }
}
