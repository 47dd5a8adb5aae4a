package krpc.plan;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.regex.Pattern;
import krpc.analysis.DuckSql;
import krpc.analysis.Scope;
import org.apache.calcite.rel.RelNode;
import org.apache.calcite.rel.core.AggregateCall;
import org.apache.calcite.rex.RexFieldAccess;
import org.apache.calcite.rex.RexNode;

/** Names each step's columns for a reader: by the table's name, or by how they are computed. */
final class ColumnNames {
  private static final int MAX_NAME = 80;
  private static final Pattern TYPED_NUMBER =
      Pattern.compile("CAST\\('?(-?\\d[-.\\dE]*)'? AS (?!VARCHAR)[A-Z]+(\\(\\d+,\\d+\\))?\\)");

  private final Map<Step, List<String>> known = new HashMap<>();

  /** One line of at most about so many characters, whatever the query's strings hold. */
  static String shortened(String text, int most) {
    String line = text.replaceAll("[\\p{Cc}\\p{Zl}\\p{Zp}]", "?");
    return line.codePointCount(0, line.length()) <= most
        ? line
        : line.substring(0, line.offsetByCodePoints(0, most)) + "...";
  }

  List<String> of(Step step) {
    List<String> names = known.get(step);
    if (names == null) {
      names = derive(step).stream().map(name -> shortened(name, MAX_NAME)).toList();
      known.put(step, names);
    }
    return names;
  }

  /** The columns that the step's expressions refer to. */
  List<String> ofInputs(Step step) {
    return step.inputs.stream().flatMap(input -> of(input).stream()).toList();
  }

  String expression(Step step, RexNode expression) {
    return TYPED_NUMBER.matcher(DuckSql.expression(expression, scope(step))).replaceAll("$1");
  }

  String call(Step step, AggregateCall call) {
    String text = DuckSql.aggregate(call, scope(step));
    // The cast that keeps a sum from being a HUGEINT is not the user's.
    return text.startsWith("CAST(")
        ? text.substring("CAST(".length(), text.lastIndexOf(" AS "))
        : text;
  }

  private List<String> derive(Step step) {
    List<String> names = new ArrayList<>();
    if (step.operator instanceof Operator.Scan scan) {
      scan.columns().forEach(i -> names.add(scan.table().table().getColumns(i).getName()));
    } else if (step.operator instanceof Operator.Values) {
      step.types.forEach(type -> names.add("column" + (names.size() + 1)));
    } else if (step.operator instanceof Operator.Project project && project.finishes() != null) {
      names.addAll(of(project.finishes()));
    } else if (step.operator instanceof Operator.Project project) {
      project.expressions().forEach(expression -> names.add(expression(step, expression)));
    } else if (step.operator instanceof Operator.Aggregate aggregate) {
      aggregate.keys().forEachInt(key -> names.add(of(step.input()).get(key)));
      boolean merges = aggregate.phase() == Operator.Aggregate.Phase.FINAL;
      for (AggregateCall call : aggregate.calls()) {
        names.add(merges ? of(step.input()).get(call.getArgList().get(0)) : call(step, call));
      }
    } else {
      names.addAll(ofInputs(step).subList(0, step.width()));
    }
    return names;
  }

  private Scope scope(Step step) {
    List<String> columns = ofInputs(step);
    return new Scope() {
      @Override
      public String column(int index) {
        return columns.get(index);
      }

      @Override
      public String correlated(RexFieldAccess access) {
        return "outer.column" + (access.getField().getIndex() + 1);
      }

      @Override
      public String query(RelNode query) {
        return "sub-query "
            + (step.children().indexOf(step.subQuery(query)) - step.inputs.size() + 1);
      }
    };
  }
}
