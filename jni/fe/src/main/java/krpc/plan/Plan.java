package krpc.plan;

import java.util.List;
import krpc.catalog.proto.QueryPlanPB;

/** A query that is ready to be scheduled. */
public final class Plan {
  private final QueryPlanPB message;
  private final List<Fragment> fragments;
  private final List<RuntimeFilter> filters;

  Plan(QueryPlanPB message, List<Fragment> fragments, List<RuntimeFilter> filters) {
    this.message = message;
    this.fragments = fragments;
    this.filters = filters;
  }

  public QueryPlanPB message() {
    return message;
  }

  /** The lines of EXPLAIN. */
  public List<String> explain() {
    return new Explain(message, fragments, filters).lines();
  }
}
