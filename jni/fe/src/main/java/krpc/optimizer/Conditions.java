package krpc.optimizer;

import static krpc.optimizer.Expressions.operand;

import java.util.ArrayList;
import java.util.Collection;
import java.util.HashSet;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import krpc.analysis.Algebra;
import krpc.analysis.Nodes;
import org.apache.calcite.rex.RexCall;
import org.apache.calcite.rex.RexInputRef;
import org.apache.calcite.rex.RexLiteral;
import org.apache.calcite.rex.RexNode;
import org.apache.calcite.sql.SqlKind;
import org.apache.calcite.util.ImmutableBitSet;

/** What follows from a condition being true. */
final class Conditions {
  private Conditions() {}

  /** Without repeats, except of those that may give another answer the second time. */
  static List<RexNode> distinct(Collection<RexNode> conditions) {
    Set<RexNode> seen = new HashSet<>();
    return conditions.stream().filter(c -> seen.add(c) || Expressions.isPinned(c)).toList();
  }

  /** Its ANDed terms, with those that all the branches of an OR share taken out of it. */
  static List<RexNode> split(RexNode condition) {
    List<RexNode> terms = new ArrayList<>();
    for (RexNode term : flatten(SqlKind.AND, condition)) {
      if (term.isA(SqlKind.OR)) {
        factor(term, terms);
      } else if (!(term instanceof RexLiteral && term.isAlwaysTrue())) {
        terms.add(term);
      }
    }
    return terms;
  }

  /** What the ORs among {@code conditions} say about {@code side} alone. */
  static List<RexNode> impliedByOrs(List<RexNode> conditions, ImmutableBitSet side) {
    List<RexNode> implied = new ArrayList<>();
    for (RexNode condition : conditions) {
      if (condition.isA(SqlKind.OR)) {
        implied.addAll(split(weaken(condition, side)));
      }
    }
    return implied;
  }

  /** The columns that are not NULL wherever all the conditions are true. */
  static ImmutableBitSet notNull(List<RexNode> conditions) {
    return ImmutableBitSet.union(conditions.stream().map(Conditions::notNull).toList());
  }

  private static ImmutableBitSet notNull(RexNode condition) {
    return switch (condition.getKind()) {
      case AND -> notNull(((RexCall) condition).operands);
      case OR ->
          ((RexCall) condition)
              .operands.stream()
                  .map(Conditions::notNull)
                  .reduce(ImmutableBitSet::intersect)
                  .orElseThrow();
      case IS_TRUE -> notNull(operand(condition, 0));
      case IS_NOT_NULL -> nullWith(operand(condition, 0));
      default -> nullWith(condition);
    };
  }

  /** Columns any of which makes the expression NULL by being NULL. */
  static ImmutableBitSet nullWith(RexNode expression) {
    return switch (expression.getKind()) {
      case INPUT_REF -> ImmutableBitSet.of(((RexInputRef) expression).getIndex());

      case NOT,
          CAST,
          LIKE,
          PLUS,
          MINUS,
          TIMES,
          DIVIDE,
          MINUS_PREFIX,
          EQUALS,
          NOT_EQUALS,
          LESS_THAN,
          LESS_THAN_OR_EQUAL,
          GREATER_THAN,
          GREATER_THAN_OR_EQUAL ->
          ImmutableBitSet.union(
              ((RexCall) expression).operands.stream().map(Conditions::nullWith).toList());
      default -> ImmutableBitSet.of();
    };
  }

  private static void factor(RexNode or, List<RexNode> terms) {
    List<List<RexNode>> branches =
        flatten(SqlKind.OR, or).stream().map(b -> flatten(SqlKind.AND, b)).toList();
    Set<RexNode> shared = new LinkedHashSet<>(branches.get(0));
    branches.forEach(shared::retainAll);
    // A term that can fail stays behind its branch's guards, unless a join needs it.
    shared.removeIf(
        t -> Expressions.isPinned(t) || !Expressions.isSafe(t) && !Expressions.isKeyEquality(t));
    if (shared.isEmpty()) {
      terms.add(or);
      return;
    }
    List<List<RexNode>> rests =
        branches.stream().map(b -> b.stream().filter(t -> !shared.contains(t)).toList()).toList();
    if (rests.stream().noneMatch(List::isEmpty)) {
      terms.add(Nodes.or(rests.stream().map(Nodes::and).toList()));
    }
    terms.addAll(shared);
  }

  /** A safe condition on {@code side} that is true wherever this one is. */
  private static RexNode weaken(RexNode condition, ImmutableBitSet side) {
    if (side.contains(Expressions.columns(condition)) && Expressions.isSafe(condition)) {
      return condition;
    }
    if (condition.isA(SqlKind.AND)) {
      return Nodes.and(
          ((RexCall) condition)
              .operands.stream()
                  .map(term -> weaken(term, side))
                  .filter(term -> !(term instanceof RexLiteral && term.isAlwaysTrue()))
                  .toList());
    }
    if (condition.isA(SqlKind.OR)) {
      List<RexNode> branches =
          ((RexCall) condition).operands.stream().map(branch -> weaken(branch, side)).toList();
      if (branches.stream().noneMatch(b -> b instanceof RexLiteral && b.isAlwaysTrue())) {
        return Nodes.or(branches);
      }
    }
    return Algebra.REX.makeLiteral(true);
  }

  private static List<RexNode> flatten(SqlKind kind, RexNode term) {
    return term.isA(kind)
        ? ((RexCall) term).operands.stream().flatMap(part -> flatten(kind, part).stream()).toList()
        : List.of(term);
  }
}
