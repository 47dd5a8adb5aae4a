package krpc.plan;

import com.google.common.collect.Lists;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import krpc.catalog.CatalogException;
import krpc.catalog.proto.FragmentPB.Placement;

/**
 * The steps between a root and the scans, exchange and builds below it.
 *
 * @param receiver the exchange or build that gets its rows, or null for the first fragment
 * @param consumer the id of the first fragment that has the receiver
 */
record Fragment(int id, Step root, List<Step> inputs, Step receiver, int consumer) {
  /** Each instance of a fragment is a thread. */
  static final int MAX_PER_QUERY = 256;

  /** Each comes before those that it reads. */
  static List<Fragment> cut(Step root) throws CatalogException {
    Deque<Fragment> fragments = new ArrayDeque<>();
    add(root, null, new HashSet<>(), fragments);
    if (fragments.size() > MAX_PER_QUERY) {
      throw CatalogException.invalid(
          ("the query needs %s fragments, but at most %s are allowed: use fewer joins, sub-queries"
                  + " and set operations, or keep a part of it with CREATE TABLE AS SELECT")
              .formatted(fragments.size(), MAX_PER_QUERY));
    }
    List<Fragment> numbered = new ArrayList<>();
    for (Fragment next : fragments) {
      int consumer =
          numbered.stream()
              .filter(f -> f.inputs.contains(next.receiver))
              .mapToInt(Fragment::id)
              .findFirst()
              .orElse(0);
      numbered.add(new Fragment(numbered.size(), next.root, next.inputs, next.receiver, consumer));
    }
    return numbered;
  }

  Placement placement() {
    return receiver != null && receiver.operator instanceof Operator.Build build
        ? build.placement()
        : root.distribution.placement();
  }

  /** From the last to the first, so that a shared builder comes after all of its readers. */
  private static void add(Step root, Step receiver, Set<Step> seen, Deque<Fragment> fragments) {
    List<Step> inputs =
        root.fragmentSteps().stream()
            .filter(step -> step.isBoundary() || step.operator instanceof Operator.Scan)
            .distinct()
            .toList();
    for (Step input : Lists.reverse(inputs)) {
      if (seen.add(input)) {
        Lists.reverse(input.inputs).forEach(source -> add(source, input, seen, fragments));
      }
    }
    fragments.push(new Fragment(0, root, inputs, receiver, 0));
  }
}
