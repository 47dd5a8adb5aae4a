package krpc.plan;

import java.util.ArrayList;
import java.util.List;
import org.apache.calcite.rel.RelNode;
import org.apache.calcite.rel.type.RelDataType;
import org.apache.calcite.rex.RexInputRef;
import org.apache.calcite.rex.RexNode;

/** A node of the distributed plan. Immutable, and equal only to itself. */
final class Step {
  record Size(double rows, double rowBytes) {
    double bytes() {
      return rows * rowBytes;
    }

    Size withRows(double newRows) {
      return new Size(newRows, rowBytes);
    }
  }

  /** A sub-query of the operator's expressions, and the step that is printed in its place. */
  record SubQuery(RelNode source, Step body) {}

  final Operator operator;
  final List<Step> inputs;
  final List<RelDataType> types;
  final Distribution distribution;

  /** Of all instances together. */
  final Size size;

  final List<SubQuery> subQueries;

  Step(
      Operator operator,
      List<Step> inputs,
      List<RelDataType> types,
      Distribution distribution,
      Size size) {
    this(operator, inputs, types, distribution, size, List.of());
  }

  Step(
      Operator operator,
      List<Step> inputs,
      List<RelDataType> types,
      Distribution distribution,
      Size size,
      List<SubQuery> subQueries) {
    this.operator = operator;
    this.inputs = inputs;
    this.types = types;
    this.distribution = distribution;
    this.size = size;
    this.subQueries = subQueries;
  }

  Step input() {
    return inputs.get(0);
  }

  int width() {
    return types.size();
  }

  RexNode column(int position) {
    return new RexInputRef(position, types.get(position));
  }

  /** A new list of references to the columns. */
  List<RexNode> columns() {
    List<RexNode> columns = new ArrayList<>();
    for (int i = 0; i < width(); i++) {
      columns.add(column(i));
    }
    return columns;
  }

  boolean isSingle() {
    return distribution.isSingle();
  }

  /** Whether its inputs are other fragments. */
  boolean isBoundary() {
    return operator instanceof Operator.Exchange || operator instanceof Operator.Build;
  }

  Step subQuery(RelNode source) {
    return subQueries.stream().filter(q -> q.source() == source).findFirst().orElseThrow().body();
  }

  List<Step> children() {
    List<Step> children = new ArrayList<>(inputs);
    subQueries.forEach(subQuery -> children.add(subQuery.body()));
    return children;
  }

  /** This step and those below it in its fragment, each after its children. */
  List<Step> fragmentSteps() {
    List<Step> steps = new ArrayList<>();
    addFragmentSteps(steps);
    return steps;
  }

  boolean readsExchange() {
    return fragmentSteps().stream().anyMatch(step -> step.operator instanceof Operator.Exchange);
  }

  private void addFragmentSteps(List<Step> steps) {
    if (!isBoundary()) {
      children().forEach(child -> child.addFragmentSteps(steps));
    }
    steps.add(this);
  }
}
