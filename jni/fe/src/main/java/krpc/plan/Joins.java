package krpc.plan;

import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Set;
import java.util.function.BiPredicate;
import java.util.stream.Stream;
import krpc.analysis.Algebra;
import krpc.catalog.proto.FragmentPB.Placement;
import krpc.plan.JoinCondition.Equality;
import krpc.plan.Operator.Join.Key;
import org.apache.calcite.plan.RelOptUtil;
import org.apache.calcite.rel.core.Join;
import org.apache.calcite.rel.core.JoinRelType;
import org.apache.calcite.rel.type.RelDataType;
import org.apache.calcite.rex.RexInputRef;
import org.apache.calcite.rex.RexNode;
import org.apache.calcite.rex.RexUtil;
import org.apache.calcite.sql.fun.SqlStdOperatorTable;

/** Plans one join: makes its keys columns, and broadcasts its build side or partitions both. */
final class Joins {
  private final Context context;
  private final Join join;
  private final JoinRelType type;
  private final int leftWidth;
  private final Step probe;
  private final Step build;
  private final List<Key> keys = new ArrayList<>();
  private final List<RexNode> rest;

  Joins(Context context, Join join, Step left, Step right) {
    this.context = context;
    this.join = join;
    type = join.getJoinType();
    leftWidth = left.width();
    JoinCondition condition = JoinCondition.of(join);
    List<Equality> equalities = condition.equalities();
    Steps.Keyed probeKeys =
        Steps.withColumns(left, equalities.stream().map(Equality::left).toList());
    Steps.Keyed buildKeys =
        Steps.withColumns(right, equalities.stream().map(Equality::right).toList());
    probe = probeKeys.step();
    build = buildKeys.step();
    rest = condition.rest();
    for (int i = 0; i < equalities.size(); i++) {
      Equality equality = equalities.get(i);
      double values =
          context
              .query()
              .distinctValues(join.getRight(), RelOptUtil.InputFinder.bits(equality.right()));
      keys.add(
          new Key(
              probeKeys.columns().get(i),
              buildKeys.columns().get(i),
              equality.nullsMatch(),
              values));
    }
  }

  Step plan() {
    // Only an instance that sees every probe row knows that a build row has no match.
    boolean keepsBuildRows = type.generatesNullsOnLeft();
    if (keys.isEmpty()) {
      return broadcast(keepsBuildRows ? Steps.gather(probe) : probe);
    }
    if (probe.isSingle() && build.isSingle()) {
      return broadcast(probe);
    }
    List<Key> cheapest =
        Stream.of(keysAsPlacedOnBothSides(), keysAsProbeIsPlaced(), keysAsBuildIsPlaced(), keys)
            .filter(candidate -> !candidate.isEmpty())
            .min(Comparator.comparingDouble(this::partitionCost))
            .orElseThrow();
    boolean mayBroadcast =
        (probe.isSingle() || !keepsBuildRows) && context.mayBroadcast(build.size.bytes());
    if (mayBroadcast && broadcastCost() < partitionCost(cheapest)) {
      return broadcast(probe);
    }
    return joined(
        Steps.hash(probe, probeColumns(cheapest)), Steps.buildShare(build, buildColumns(cheapest)));
  }

  private Step broadcast(Step placedProbe) {
    return joined(placedProbe, Steps.buildAll(build, placedProbe.distribution, !keys.isEmpty()));
  }

  private double broadcastCost() {
    double copies = probe.isSingle() ? 1 : context.instances();
    return copies * (Context.sendCost(build.size) + Context.hashCost(build.size));
  }

  private double partitionCost(List<Key> on) {
    return Context.hashCost(build.size)
        + (probe.distribution.isHashedOn(probeColumns(on)) ? 0 : Context.sendCost(probe.size))
        + (build.distribution.isHashedOn(buildColumns(on)) ? 0 : Context.sendCost(build.size));
  }

  private List<Key> keysAsProbeIsPlaced() {
    return keysInOrder(probe, (key, i) -> probe.distribution.keys().get(i).get(key.probe()));
  }

  private List<Key> keysAsBuildIsPlaced() {
    return keysInOrder(build, (key, i) -> build.distribution.keys().get(i).get(key.build()));
  }

  private List<Key> keysAsPlacedOnBothSides() {
    if (probe.distribution.keys().size() != build.distribution.keys().size()) {
      return List.of();
    }
    return keysInOrder(
        probe,
        (key, i) ->
            probe.distribution.keys().get(i).get(key.probe())
                && build.distribution.keys().get(i).get(key.build()));
  }

  /** One that fits each position of what `side` is hashed on, or none at all. */
  private List<Key> keysInOrder(Step side, BiPredicate<Key, Integer> fits) {
    List<Key> chosen = new ArrayList<>();
    for (int i = 0; i < side.distribution.keys().size(); i++) {
      int position = i;
      keys.stream().filter(key -> fits.test(key, position)).findFirst().ifPresent(chosen::add);
    }
    return chosen.size() == side.distribution.keys().size() ? chosen : List.of();
  }

  private static List<Integer> probeColumns(List<Key> on) {
    return on.stream().map(Key::probe).toList();
  }

  private static List<Integer> buildColumns(List<Key> on) {
    return on.stream().map(Key::build).toList();
  }

  private Step joined(Step left, Step right) {
    List<RelDataType> types = new ArrayList<>(left.types);
    if (type.projectsRight()) {
      types.addAll(right.types);
    }
    Step.Size size = context.size(join);
    Step step =
        new Step(
            new Operator.Join(type, condition(), keys, Set.of()),
            List.of(left, right),
            types,
            distribution(left, right),
            size);
    List<RelDataType> wanted = Context.types(join);
    if (wanted.size() == types.size()) {
      return step;
    }
    List<RexNode> withoutKeys = new ArrayList<>();
    for (int i = 0; i < wanted.size(); i++) {
      int position = i < leftWidth ? i : i - leftWidth + probe.width();
      withoutKeys.add(new RexInputRef(position, wanted.get(i)));
    }
    return Steps.project(step, withoutKeys, size);
  }

  private RexNode condition() {
    List<RexNode> parts = new ArrayList<>();
    for (Key key : keys) {
      parts.add(
          Algebra.REX.makeCall(
              key.nullsMatch()
                  ? SqlStdOperatorTable.IS_NOT_DISTINCT_FROM
                  : SqlStdOperatorTable.EQUALS,
              probe.column(key.probe()),
              RexUtil.shift(build.column(key.build()), probe.width())));
    }
    rest.forEach(part -> parts.add(RexUtil.shift(part, leftWidth, probe.width() - leftWidth)));
    return RexUtil.composeConjunction(Algebra.REX, parts);
  }

  /** The columns of a side that is filled with nulls no longer say where a row is. */
  private Distribution distribution(Step left, Step right) {
    Distribution result = left.distribution;
    if (type == JoinRelType.INNER) {
      for (Key key : keys) {
        result = result.withEqual(key.probe(), left.width() + key.build());
      }
    } else if (type == JoinRelType.RIGHT && !left.isSingle()) {
      result = right.distribution.shifted(left.width());
    } else if (type == JoinRelType.FULL && !left.isSingle()) {
      result = Distribution.arbitrary(Placement.PARTITIONED);
    }
    return result;
  }
}
