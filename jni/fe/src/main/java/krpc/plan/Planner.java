package krpc.plan;

import java.util.List;
import krpc.analysis.Query;
import krpc.catalog.CatalogException;
import krpc.catalog.proto.PlanOptionsPB;
import krpc.catalog.proto.WritePB;
import krpc.optimizer.Optimized;
import krpc.optimizer.Optimizer;

/** Optimizes a query and cuts it into fragments. Thread-safe. Keep one, as it caches footers. */
public final class Planner {
  private final Optimizer optimizer = new Optimizer();

  /** With a `write` the rows go to a table's files, and with null to the client. */
  public Plan plan(Query query, PlanOptionsPB options, WritePB write) throws CatalogException {
    Optimized optimized = optimizer.optimize(query.root());
    Step root = new Distributor(new Context(optimized, options)).distribute(optimized.root());
    List<Fragment> fragments = Fragment.cut(root);
    List<RuntimeFilter> filters =
        options.getDisableRuntimeFilters() ? List.of() : RuntimeFilters.choose(root);
    return new Plan(
        new PlanMessage(fragments, filters).build(query.columns(), write), fragments, filters);
  }
}
