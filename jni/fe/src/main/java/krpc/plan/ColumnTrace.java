package krpc.plan;

import java.util.ArrayList;
import java.util.List;
import krpc.analysis.Types;
import krpc.plan.Operator.Join.Key;
import org.apache.calcite.rel.core.JoinRelType;
import org.apache.calcite.rex.RexCall;
import org.apache.calcite.rex.RexInputRef;
import org.apache.calcite.rex.RexNode;
import org.apache.calcite.sql.SqlKind;

/** Follows a column down a plan, as far as the rows with one value of it affect no other rows. */
final class ColumnTrace {
  /**
   * A scan's column.
   *
   * @param rows about how many the scan's own conditions keep
   * @param work the cost of the exchanges, builds and aggregates that those rows then go through
   */
  record Origin(Step scan, int column, double rows, double work) {
    Operator.Scan source() {
      return (Operator.Scan) scan.operator;
    }
  }

  /** A key of a build, outside which the column has no value but NULL. */
  record Bound(Step build, Key key) {}

  private record Column(Step step, int position) {}

  private ColumnTrace() {}

  /** Where rows can be dropped if only some values of the column are wanted, and not NULL. */
  static List<Origin> origins(Step step, int column) {
    List<Origin> origins = new ArrayList<>();
    addOrigins(new Column(step, column), step.size.rows(), 0, origins);
    return origins;
  }

  static List<Bound> bounds(Step step, int column) {
    List<Bound> bounds = new ArrayList<>();
    addBounds(new Column(step, column), bounds);
    return bounds;
  }

  private static void addOrigins(Column column, double rows, double work, List<Origin> origins) {
    Step step = column.step();
    if (step.operator instanceof Operator.Scan) {
      origins.add(new Origin(step, column.position(), rows, work));
      return;
    }
    boolean sameRows =
        step.operator instanceof Operator.Project || step.operator instanceof Operator.Filter;
    for (Column source : sources(column, true)) {
      addOrigins(source, sameRows ? rows : source.step().size.rows(), work + work(step), origins);
    }
  }

  private static void addBounds(Column column, List<Bound> bounds) {
    Step step = column.step();
    if (step.operator instanceof Operator.Join join && dropsUnmatchedOnBothSides(join)) {
      for (Key key : join.keys()) {
        int buildPosition = step.input().width() + key.build();
        if (key.probe() == column.position() || buildPosition == column.position()) {
          bounds.add(new Bound(step.inputs.get(1), key));
        }
      }
    }
    // A union has the values of any of its inputs.
    if (step.inputs.size() == 1 || step.operator instanceof Operator.Join) {
      sources(column, false).forEach(source -> addBounds(source, bounds));
    }
  }

  private static double work(Step step) {
    if (step.operator instanceof Operator.Exchange) {
      return Context.sendCost(step.size) / step.inputs.size();
    } else if (step.operator instanceof Operator.Build) {
      return Context.hashCost(step.size);
    }
    return step.operator instanceof Operator.Aggregate ? Context.hashCost(step.input().size) : 0;
  }

  /** `orMatched` adds the columns that it is joined to, even where there may be no match. */
  private static List<Column> sources(Column column, boolean orMatched) {
    Step step = column.step();
    int position = column.position();
    if (step.operator instanceof Operator.Build build && build.shared()) {
      // Its other readers need all of its rows.
      return List.of();
    } else if (step.operator instanceof Operator.Join join) {
      return joinSources(step, join, position, orMatched);
    } else if (step.operator instanceof Operator.Project project) {
      position = project.hasWindow() ? -1 : widenedColumn(project.expressions().get(position));
    } else if (step.operator instanceof Operator.Aggregate aggregate) {
      List<Integer> keys = aggregate.keys().asList();
      position = position < keys.size() ? keys.get(position) : -1;
    } else if (step.operator instanceof Operator.Sort sort && sort.dropsRows()) {
      position = -1;
    }
    int source = position;
    return source < 0 ? List.of() : step.inputs.stream().map(i -> new Column(i, source)).toList();
  }

  private static List<Column> joinSources(
      Step step, Operator.Join join, int position, boolean orMatched) {
    Step probe = step.input();
    Step build = step.inputs.get(1);
    boolean inProbe = position < probe.width();
    if (inProbe ? join.type().generatesNullsOnLeft() : join.type().generatesNullsOnRight()) {
      return List.of();
    }
    Column own =
        inProbe ? new Column(probe, position) : new Column(build, position - probe.width());
    if (!orMatched && !dropsUnmatchedOnBothSides(join)) {
      return List.of(own);
    }
    // One key is enough, and keeps the number of paths from multiplying.
    return join.keys().stream()
        .filter(key -> own.position() == (inProbe ? key.probe() : key.build()))
        .findFirst()
        .map(key -> List.of(new Column(probe, key.probe()), new Column(build, key.build())))
        .orElse(List.of(own));
  }

  private static boolean dropsUnmatchedOnBothSides(Operator.Join join) {
    return join.type() == JoinRelType.INNER || join.type() == JoinRelType.SEMI;
  }

  private static int widenedColumn(RexNode expression) {
    if (expression.isA(SqlKind.CAST)) {
      RexNode operand = ((RexCall) expression).getOperands().get(0);
      return Types.widens(operand.getType(), expression.getType()) ? widenedColumn(operand) : -1;
    }
    return expression instanceof RexInputRef column ? column.getIndex() : -1;
  }
}
