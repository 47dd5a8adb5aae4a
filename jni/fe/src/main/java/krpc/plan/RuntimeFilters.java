package krpc.plan;

import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import krpc.analysis.Types;
import krpc.catalog.proto.RuntimeFilterPB.Kind;
import krpc.plan.ColumnTrace.Bound;
import krpc.plan.ColumnTrace.Origin;
import krpc.plan.Operator.Join.Key;
import krpc.plan.RuntimeFilter.Target;
import org.apache.calcite.rel.core.JoinRelType;
import org.apache.calcite.rel.type.RelDataType;
import org.apache.calcite.sql.type.SqlTypeUtil;

/** Chooses the runtime filters that should save more than they cost. */
final class RuntimeFilters {
  static final int MAX_BLOOM_FILTERS = 10;
  private static final int MAX_MIN_MAX_FILTERS = 30;

  /** To add or look up a key, in nanoseconds. */
  private static final double BLOOM_COST = 30;

  /** A build side that has nearly all of the values has the least and the greatest too. */
  private static final double MIN_MAX_LEAST_DROPPED = 0.1;

  private record Candidate(Kind kind, Step build, Key key, Target target, double gain) {}

  private final List<Candidate> candidates = new ArrayList<>();
  private final Set<Step> searched = new HashSet<>();
  private final List<RuntimeFilter> chosen = new ArrayList<>();

  /** For each scan, the builds whose filters it waits for. */
  private final Map<Step, List<Step>> waits = new HashMap<>();

  private RuntimeFilters() {}

  static List<RuntimeFilter> choose(Step root) {
    RuntimeFilters filters = new RuntimeFilters();
    filters.findCandidates(root);
    filters.candidates.sort(Comparator.comparingDouble(Candidate::gain).reversed());
    filters.candidates.forEach(filters::take);
    return filters.chosen;
  }

  private void findCandidates(Step step) {
    step.children().stream().filter(searched::add).forEach(this::findCandidates);
    if (!(step.operator instanceof Operator.Join join)) {
      return;
    }
    Step probe = step.input();
    Step build = step.inputs.get(1);
    boolean keepsProbeRows = join.type().generatesNullsOnRight() || join.type() == JoinRelType.ANTI;
    for (Key key : join.keys()) {
      if (key.nullsMatch()) {
        continue;
      }
      if (!keepsProbeRows) {
        ColumnTrace.origins(probe, key.probe()).forEach(origin -> consider(build, key, origin));
      }
      if (!join.type().generatesNullsOnLeft()) {
        // An earlier join that narrows the probe side's key also says which build rows can match.
        for (Bound bound : ColumnTrace.bounds(probe, key.probe())) {
          if (Types.same(keyType(bound.build(), bound.key()), keyType(build, key))) {
            ColumnTrace.origins(build, key.build())
                .forEach(origin -> consider(bound.build(), bound.key(), origin));
          }
        }
      }
    }
  }

  private void consider(Step build, Key key, Origin origin) {
    // With no work on the way, the scan is in the join's fragment, where DuckDB filters it.
    if (origin.work() == 0) {
      return;
    }
    double values = origin.source().values().get(origin.column());
    double dropped = 1 - key.buildValues() / Math.max(1, values);
    double saving = dropped * origin.work();
    Target target = new Target(origin.scan(), origin.column());
    double cost = BLOOM_COST * (origin.rows() + build.size.rows());
    if (saving > cost) {
      candidates.add(new Candidate(Kind.BLOOM, build, key, target, saving - cost));
    }
    RelDataType type = keyType(build, key);
    if (dropped >= MIN_MAX_LEAST_DROPPED
        && (SqlTypeUtil.isExactNumeric(type) || SqlTypeUtil.isDate(type))) {
      // Only keys that lie close together save anything, so this gives way to Bloom filters.
      candidates.add(new Candidate(Kind.MIN_MAX, build, key, target, -1 / saving));
    }
  }

  private void take(Candidate candidate) {
    Step build = candidate.build();
    Target target = candidate.target();
    if (waitsFor(build, target.scan(), new HashSet<>())) {
      return;
    }
    Kind kind = candidate.kind();
    int column = candidate.key().build();
    List<RuntimeFilter> ofKind = chosen.stream().filter(f -> f.kind() == kind).toList();
    RuntimeFilter filter =
        ofKind.stream()
            .filter(f -> f.build() == build && f.column() == column)
            .findFirst()
            .orElse(null);
    if (filter == null) {
      if (ofKind.size() == (kind == Kind.BLOOM ? MAX_BLOOM_FILTERS : MAX_MIN_MAX_FILTERS)) {
        return;
      }
      filter =
          new RuntimeFilter(kind, build, column, candidate.key().buildValues(), new ArrayList<>());
      chosen.add(filter);
    }
    if (!filter.targets().contains(target)) {
      filter.targets().add(target);
      waits.computeIfAbsent(target.scan(), scan -> new ArrayList<>()).add(build);
    }
  }

  /**
   * Whether the step cannot finish until the scan has its filters. A fragment's scans wait
   * together, but the step is a build, and so has whole fragments below it.
   */
  private boolean waitsFor(Step step, Step scan, Set<Step> seen) {
    if (!seen.add(step)) {
      return false;
    }
    List<Step> needed = step.children();
    needed.addAll(waits.getOrDefault(step, List.of()));
    return step == scan || needed.stream().anyMatch(next -> waitsFor(next, scan, seen));
  }

  private static RelDataType keyType(Step build, Key key) {
    return build.types.get(key.build());
  }
}
