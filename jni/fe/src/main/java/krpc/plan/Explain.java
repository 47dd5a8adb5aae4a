package krpc.plan;

import static java.util.stream.Collectors.joining;

import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Objects;
import krpc.catalog.proto.ColumnPB;
import krpc.catalog.proto.DataStreamSinkPB.Partitioning;
import krpc.catalog.proto.FragmentPB.Placement;
import krpc.catalog.proto.QueryPlanPB;
import krpc.catalog.proto.SortKeyPB;
import krpc.catalog.proto.TableNamePB;
import org.apache.calcite.rex.RexInputRef;

/** Describes a plan for a reader. */
final class Explain {
  private static final int MAX_LINE = 400;
  private static final String INDENT = "  ";

  private final QueryPlanPB plan;
  private final List<Fragment> fragments;
  private final List<RuntimeFilter> filters;
  private final ColumnNames names = new ColumnNames();
  private final List<String> lines = new ArrayList<>();

  Explain(QueryPlanPB plan, List<Fragment> fragments, List<RuntimeFilter> filters) {
    this.plan = plan;
    this.fragments = fragments;
    this.filters = filters;
  }

  /** A few words on what the fragment does, in the order that it does it. */
  static String summary(Fragment fragment) {
    String words =
        fragment.root().fragmentSteps().stream()
            .filter(step -> !(step.operator instanceof Operator.Build))
            .map(Explain::title)
            .filter(Objects::nonNull)
            .filter(title -> !title.equals("compute"))
            .distinct()
            .collect(joining(", "));
    return ColumnNames.shortened(words, MAX_LINE);
  }

  List<String> lines() {
    for (Fragment fragment : fragments) {
      lines.add("fragment " + fragment.id() + ": " + placement(fragment));
      add(1, sink(fragment), "");
      for (int id = 0; id < filters.size(); id++) {
        RuntimeFilter filter = filters.get(id);
        if (filter.build() == fragment.receiver()) {
          add(
              1,
              "makes " + filter(id) + " from " + names.of(filter.build()).get(filter.column()),
              "");
        }
      }
      describe(fragment.root(), 1);
    }
    return lines;
  }

  private static String placement(Fragment fragment) {
    return switch (fragment.placement()) {
      case SCAN -> "instances share the scan ranges";
      case PARTITIONED -> "partitioned";
      case EACH_HOST -> "on each host of fragment " + fragment.consumer();
      case EACH_INSTANCE -> "beside each instance of fragment " + fragment.consumer();
      default -> "one instance";
    };
  }

  private String sink(Fragment fragment) {
    if (fragment.receiver() == null) {
      String columns = plan.getColumnsList().stream().map(ColumnPB::getName).collect(joining(", "));
      return (plan.hasWrite() ? "table sink: " : "plan root sink: ") + columns;
    }
    String consumer = " fragment " + fragment.consumer();
    if (fragment.receiver().operator instanceof Operator.Build build) {
      return (build.hashed() ? "hash" : "nested loop") + " join builder for" + consumer;
    }
    Operator.Exchange exchange = (Operator.Exchange) fragment.receiver().operator;
    String how = "round robin";
    if (exchange.partitioning() == Partitioning.HASH) {
      List<String> columns = names.of(fragment.root());
      how = "hash on " + exchange.hashColumns().stream().map(columns::get).collect(joining(", "));
    } else if (exchange.partitioning() == Partitioning.BROADCAST) {
      how = fragment.receiver().isSingle() ? "gather" : "broadcast";
    }
    return "data stream sink to" + consumer + ": " + how;
  }

  private void describe(Step step, int depth) {
    String title = title(step);
    if (title == null) {
      describe(step.input(), depth);
      return;
    }
    add(depth, title + details(step), String.format(Locale.ROOT, " [rows=%.0f]", step.size.rows()));
    for (int id = 0; id < filters.size(); id++) {
      for (RuntimeFilter.Target target : filters.get(id).targets()) {
        if (target.scan() == step) {
          add(
              depth + 1,
              "applies " + filter(id) + " to " + names.of(step).get(target.column()),
              "");
        }
      }
    }
    if (step.isBoundary()) {
      return;
    }
    step.inputs.forEach(input -> describe(input, depth + 1));
    for (int i = 0; i < step.subQueries.size(); i++) {
      String where = step.isSingle() ? "gathered in one instance" : "in every instance";
      add(
          depth + 1,
          "sub-query " + (i + 1) + " runs " + where + ", as no join is sure to give its result",
          "");
      describe(step.subQueries.get(i).body(), depth + 2);
    }
  }

  /** Null for a step that only moves columns about. */
  private static String title(Step step) {
    Operator operator = step.operator;
    if (operator instanceof Operator.Scan scan) {
      TableNamePB name = scan.table().table().getName();
      return "scan " + name.getDatabase() + "." + name.getTable();
    } else if (operator instanceof Operator.Project project) {
      if (project.finishes() != null
          || project.expressions().stream().allMatch(RexInputRef.class::isInstance)) {
        return null;
      }
      return project.hasWindow() ? "window" : "compute";
    } else if (operator instanceof Operator.Join join) {
      return lower(join.type()) + " join";
    } else if (operator instanceof Operator.Aggregate aggregate) {
      boolean whole = aggregate.phase() == Operator.Aggregate.Phase.WHOLE;
      return (whole ? "" : lower(aggregate.phase()) + " ") + "aggregate";
    } else if (operator instanceof Operator.Sort sort) {
      return sort.keys().isEmpty() ? "limit" : sort.limit() == null ? "sort" : "top-n";
    } else if (operator instanceof Operator.SetOperation operation) {
      return lower(operation.kind()) + (operation.all() ? " all" : "");
    } else if (operator instanceof Operator.Exchange exchange) {
      return exchange.mergeKeys().isEmpty() ? "exchange" : "merging exchange";
    } else if (operator instanceof Operator.Build build) {
      boolean broadcast = build.placement() == Placement.EACH_HOST;
      return (build.shared() ? "shared" : broadcast ? "broadcast" : "partitioned") + " build";
    }
    return operator instanceof Operator.Values ? "values" : "where";
  }

  private String details(Step step) {
    Operator operator = step.operator;
    if (operator instanceof Operator.Scan scan) {
      int ranges = scan.ranges().size();
      return " in "
          + ranges
          + (ranges == 1 ? " range: " : " ranges: ")
          + String.join(", ", names.of(step));
    } else if (operator instanceof Operator.Filter filter) {
      return " " + names.expression(step, filter.condition());
    } else if (operator instanceof Operator.Project project) {
      return project.expressions().stream()
          .filter(expression -> !(expression instanceof RexInputRef))
          .map(expression -> names.expression(step, expression))
          .collect(joining(", ", " ", ""));
    } else if (operator instanceof Operator.Join join) {
      return " on " + names.expression(step, join.condition());
    } else if (operator instanceof Operator.Aggregate aggregate) {
      List<String> keys = names.of(step).subList(0, aggregate.keys().cardinality());
      List<String> calls = names.of(step).subList(keys.size(), step.width());
      return (calls.isEmpty() ? "" : " " + String.join(", ", calls))
          + (keys.isEmpty() ? "" : " by " + String.join(", ", keys));
    } else if (operator instanceof Operator.Sort sort) {
      return (sort.limit() == null ? "" : " " + sort.limit())
          + (sort.offset().signum() == 0 ? "" : " offset " + sort.offset())
          + order(step, sort.keys());
    } else if (step.isBoundary()) {
      return " from fragment"
          + (step.inputs.size() == 1 ? " " : "s ")
          + fragments.stream()
              .filter(fragment -> fragment.receiver() == step)
              .map(fragment -> String.valueOf(fragment.id()))
              .collect(joining(", "))
          + (operator instanceof Operator.Exchange e ? order(step, e.mergeKeys()) : "");
    }
    return "";
  }

  private String order(Step step, List<SortKeyPB> keys) {
    String list =
        keys.stream().map(key -> SqlPrinter.sortKey(key, names.of(step))).collect(joining(", "));
    return keys.isEmpty() ? "" : " by " + list.replace(" NULLS LAST", "");
  }

  private String filter(int id) {
    return "runtime filter " + id + " (" + lower(filters.get(id).kind()).replace('_', '/') + ")";
  }

  private void add(int depth, String text, String end) {
    lines.add(INDENT.repeat(depth) + ColumnNames.shortened(text, MAX_LINE) + end);
  }

  private static String lower(Enum<?> value) {
    return value.name().toLowerCase(Locale.ROOT);
  }
}
