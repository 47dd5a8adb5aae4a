package krpc.plan;

import java.math.BigInteger;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import krpc.catalog.proto.DataStreamSinkPB.Partitioning;
import krpc.catalog.proto.FragmentPB.Placement;
import krpc.catalog.proto.SortKeyPB;
import org.apache.calcite.rex.RexInputRef;
import org.apache.calcite.rex.RexNode;
import org.apache.calcite.rex.RexUtil;

/** Puts a step on top of another, unless it would change nothing. */
final class Steps {
  /** A step, and the positions of some of its columns. */
  record Keyed(Step step, List<Integer> columns) {}

  private Steps() {}

  static Step project(Step input, List<RexNode> expressions, Step.Size size) {
    return new Step(
        new Operator.Project(expressions, Set.of()),
        List.of(input),
        RexUtil.types(expressions),
        input.distribution.projected(expressions),
        size);
  }

  /** Appends those of the expressions that are not columns already. */
  static Keyed withColumns(Step input, List<RexNode> expressions) {
    List<RexNode> columns = input.columns();
    List<Integer> positions = new ArrayList<>();
    for (RexNode expression : expressions) {
      if (expression instanceof RexInputRef column) {
        positions.add(column.getIndex());
      } else {
        positions.add(columns.size());
        columns.add(expression);
      }
    }
    boolean same = columns.size() == input.width();
    return new Keyed(same ? input : project(input, columns, input.size), positions);
  }

  /** Sorts and limits the rows of each instance. */
  static Step sort(Step input, Operator.Sort sort, double rows) {
    if (sort.keys().isEmpty() && !sort.dropsRows()) {
      return input;
    }
    Step.Size size = input.size.withRows(Math.min(rows, input.size.rows()));
    return new Step(sort, List.of(input), input.types, input.distribution, size);
  }

  static Step limit(Step input, long rows) {
    return sort(
        input, new Operator.Sort(List.of(), BigInteger.ZERO, BigInteger.valueOf(rows)), rows);
  }

  static Step gather(Step input) {
    return merge(input, List.of());
  }

  static Step merge(Step input, List<SortKeyPB> keys) {
    return input.isSingle()
        ? input
        : exchange(
            input,
            new Operator.Exchange(Partitioning.BROADCAST, List.of(), keys),
            Distribution.SINGLE);
  }

  static Step hash(Step input, List<Integer> columns) {
    return input.distribution.isHashedOn(columns)
        ? input
        : exchange(
            input,
            new Operator.Exchange(Partitioning.HASH, columns, List.of()),
            Distribution.hashed(columns));
  }

  /** Keeps all of the rows for every instance of a consumer. */
  static Step buildAll(Step input, Distribution consumer, boolean hashed) {
    // The builder of a SINGLE consumer has one instance, so it can do a SINGLE fragment's work.
    Step body =
        consumer.isSingle() && input.isSingle()
            ? input
            : exchange(
                input,
                new Operator.Exchange(Partitioning.BROADCAST, List.of(), List.of()),
                Distribution.arbitrary(Placement.EACH_HOST));
    return build(body, new Operator.Build(Placement.EACH_HOST, hashed, false));
  }

  /** Keeps for each instance of a consumer the rows whose columns hash to it. */
  static Step buildShare(Step input, List<Integer> columns) {
    return build(hash(input, columns), new Operator.Build(Placement.EACH_INSTANCE, true, false));
  }

  /**
   * Keeps the rows where they are made, for any number of fragments. Those must all have the same
   * instances, which the fragments that scan do not.
   */
  static Step share(Step input) {
    return new Step(
        new Operator.Build(Placement.EACH_INSTANCE, false, true),
        List.of(input),
        input.types,
        input.isSingle()
            ? input.distribution
            : new Distribution(Placement.PARTITIONED, input.distribution.keys()),
        input.size);
  }

  /**
   * Rows that would only pass through a fragment, in no order, can go straight from its senders.
   */
  static List<Step> senders(Step rows) {
    boolean passing = rows.operator instanceof Operator.Exchange e && e.mergeKeys().isEmpty();
    return passing ? rows.inputs : List.of(rows);
  }

  private static Step build(Step body, Operator.Build build) {
    return new Step(build, List.of(body), body.types, body.distribution, body.size);
  }

  private static Step exchange(Step input, Operator.Exchange exchange, Distribution distribution) {
    List<Step> senders = exchange.mergeKeys().isEmpty() ? senders(input) : List.of(input);
    return new Step(exchange, senders, input.types, distribution, input.size);
  }
}
