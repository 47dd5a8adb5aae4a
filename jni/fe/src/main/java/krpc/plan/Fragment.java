package krpc.plan;

import java.util.ArrayList;
import java.util.List;
import krpc.catalog.CatalogException;
import krpc.catalog.proto.FragmentPB.Placement;

/**
 * The steps between a root and the scans, exchange and builds below it.
 *
 * @param receiver the exchange or build that gets its rows, or null for the first fragment
 * @param consumer the id of the fragment that has the receiver
 */
record Fragment(int id, Step root, List<Step> inputs, Step receiver, int consumer) {
  /** Each instance of a fragment is a thread. */
  static final int MAX_PER_QUERY = 256;

  /** Each comes before those that it reads. */
  static List<Fragment> cut(Step root) throws CatalogException {
    List<Fragment> fragments = new ArrayList<>();
    add(root, null, 0, fragments);
    if (fragments.size() > MAX_PER_QUERY) {
      throw CatalogException.invalid(
          ("the query needs %s fragments, but at most %s are allowed: use fewer joins, sub-queries"
                  + " and set operations, or keep a part of it with CREATE TABLE AS SELECT")
              .formatted(fragments.size(), MAX_PER_QUERY));
    }
    return fragments;
  }

  Placement placement() {
    return receiver != null && receiver.operator instanceof Operator.Build build
        ? build.placement()
        : root.distribution.placement();
  }

  private static void add(Step root, Step receiver, int consumer, List<Fragment> fragments) {
    List<Step> inputs =
        root.fragmentSteps().stream()
            .filter(step -> step.isBoundary() || step.operator instanceof Operator.Scan)
            .toList();
    int id = fragments.size();
    fragments.add(new Fragment(id, root, inputs, receiver, consumer));
    for (Step input : inputs) {
      input.inputs.forEach(source -> add(source, input, id, fragments));
    }
  }
}
