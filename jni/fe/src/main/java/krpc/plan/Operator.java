package krpc.plan;

import java.math.BigInteger;
import java.util.List;
import java.util.Set;
import krpc.analysis.CatalogTable;
import krpc.catalog.proto.DataStreamSinkPB.Partitioning;
import krpc.catalog.proto.FragmentPB.Placement;
import krpc.catalog.proto.ScanRangePB;
import krpc.catalog.proto.SortKeyPB;
import krpc.catalog.proto.TablePB;
import org.apache.calcite.rel.core.AggregateCall;
import org.apache.calcite.rel.core.CorrelationId;
import org.apache.calcite.rel.core.JoinRelType;
import org.apache.calcite.rex.RexLiteral;
import org.apache.calcite.rex.RexNode;
import org.apache.calcite.rex.RexOver;
import org.apache.calcite.sql.SqlKind;
import org.apache.calcite.util.ImmutableBitSet;

/** What a {@link Step} does. `variables` are the names by which sub-queries know its input row. */
sealed interface Operator {
  /** For each column, its position in the table and about how many values it has there. */
  record Scan(
      CatalogTable table, List<Integer> columns, List<Double> values, List<ScanRangePB> ranges)
      implements Operator {
    boolean hasFooters() {
      return table.table().getFormat() == TablePB.Format.PARQUET;
    }
  }

  record Values(List<? extends List<RexLiteral>> rows) implements Operator {}

  record Filter(RexNode condition, Set<CorrelationId> variables) implements Operator {}

  /** If it only finishes an aggregate's last phase, `finishes` is that aggregate in one phase. */
  record Project(List<RexNode> expressions, Set<CorrelationId> variables, Step finishes)
      implements Operator {
    Project(List<RexNode> expressions, Set<CorrelationId> variables) {
      this(expressions, variables, null);
    }

    boolean hasWindow() {
      return RexOver.containsOver(expressions, null);
    }
  }

  /** The keys repeat some of what the condition says. */
  record Join(JoinRelType type, RexNode condition, List<Key> keys, Set<CorrelationId> variables)
      implements Operator {
    /** A column of each input, of one type, and about how many values the build side's has. */
    record Key(int probe, int build, boolean nullsMatch, double buildValues) {}
  }

  record Aggregate(ImmutableBitSet keys, List<AggregateCall> calls, Phase phase)
      implements Operator {
    enum Phase {
      WHOLE,
      PARTIAL,
      FINAL
    }
  }

  /** There may be no keys, and the limit may be null. */
  record Sort(List<SortKeyPB> keys, BigInteger offset, BigInteger limit) implements Operator {
    boolean dropsRows() {
      return limit != null || offset.signum() > 0;
    }
  }

  record SetOperation(SqlKind kind, boolean all) implements Operator {}

  /** Each input is a fragment that sends its rows here. */
  record Exchange(Partitioning partitioning, List<Integer> hashColumns, List<SortKeyPB> mergeKeys)
      implements Operator {}

  /** The input is a join builder fragment. A `shared` one is an input of several steps. */
  record Build(Placement placement, boolean hashed, boolean shared) implements Operator {}
}
