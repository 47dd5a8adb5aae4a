package krpc.optimizer;

import java.util.Comparator;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import krpc.analysis.CatalogTable;
import krpc.analysis.Nodes;
import krpc.analysis.SharedQuery;
import krpc.catalog.proto.ScanRangePB;
import krpc.optimizer.Exporter.Exported;
import krpc.optimizer.Node.Select;
import org.apache.calcite.rel.RelNode;
import org.apache.calcite.rex.RexNode;
import org.apache.calcite.sql.type.SqlTypeUtil;
import org.apache.calcite.util.ImmutableBitSet;

/** An optimized query, with estimates for its nodes. Not thread-safe. */
public final class Optimized {
  /** A shared query, optimized to give only the {@code columns} that some use reads. */
  public record Kept(RelNode root, List<Integer> columns) {}

  private static final double STRING_OFFSET_BYTES = 4;

  private final Footers footers;
  private final Columns columns;
  private final Estimator estimator;
  private final Map<CatalogTable, TableStatistics> tables = new IdentityHashMap<>();
  private final Map<RelNode, Exported> nodes = new IdentityHashMap<>();
  private final Map<SharedQuery, Select> estimated = new IdentityHashMap<>();
  private final Map<SharedQuery, Kept> kept = new IdentityHashMap<>();
  private final TreeMap<SharedQuery, ImmutableBitSet> toKeep =
      new TreeMap<>(Comparator.comparingInt(shared -> shared.number));
  private final RelNode root;

  Optimized(RelNode query, Footers footers) {
    this.footers = footers;
    this.columns = new Columns();
    this.estimator =
        new Estimator(
            this::statistics, shared -> estimated.computeIfAbsent(shared, s -> rewrite(s.query)));
    this.root = optimize(query, Map.of());
    // By a query's turn, all of its readers have said what they read.
    while (!toKeep.isEmpty()) {
      SharedQuery shared = toKeep.lastKey();
      List<Integer> read = toKeep.remove(shared).asList();
      List<RexNode> fields = read.stream().map(i -> Nodes.column(shared.query, i)).toList();
      kept.put(shared, new Kept(optimize(Nodes.project(shared.query, fields), Map.of()), read));
    }
  }

  public Kept kept(SharedQuery query) {
    return kept.get(query);
  }

  /**
   * The same columns in the same order, though not under the same names. A Project of plain columns
   * is over each scan, and each join's right input is the one to build.
   */
  public RelNode root() {
    return root;
  }

  /** At least 1. */
  public double rows(RelNode rel) {
    return estimator.rows(nodes.get(rel).node());
  }

  /** How many different combinations the fields at these positions have: at least 1. */
  public double distinctValues(RelNode rel, ImmutableBitSet fields) {
    Exported exported = nodes.get(rel);
    return estimate(exported)
        .distinct(fields.asList().stream().map(exported.columns()::get).toList());
  }

  /** A row's mean size in memory. */
  public double rowBytes(RelNode rel) {
    Exported exported = nodes.get(rel);
    Estimator.Estimate estimate = estimate(exported);
    double bytes = 0;
    for (int column : exported.columns()) {
      double length = estimate.columns().get(column).bytes();
      boolean measured = SqlTypeUtil.isCharacter(columns.type(column)) && !Double.isNaN(length);
      bytes += measured ? length + STRING_OFFSET_BYTES : columns.bytes(column);
    }
    return bytes;
  }

  /** Every row of the table is in exactly one. */
  public List<ScanRangePB> ranges(CatalogTable table) {
    return statistics(table).ranges();
  }

  /** Also for a sub-query, given where the fields of the queries around it now are. */
  RelNode optimize(RelNode query, Map<SubQuery.OuterField, RexNode> outerFields) {
    return new Exporter(this, columns, query.getCluster(), outerFields).export(rewrite(query));
  }

  private Select rewrite(RelNode query) {
    Select select = new Importer(columns).convert(query);
    Node node = new Pushdown(columns).push(select.node());
    node = new Pruning(columns).prune(new Select(node, select.outputs())).node();
    return new Select(new JoinOrder(columns, estimator).order(node), select.outputs());
  }

  void remember(Exported exported) {
    nodes.put(exported.rel(), exported);
  }

  void noteRead(RelNode source, ImmutableBitSet fields) {
    if (SharedQuery.of(source) != null) {
      toKeep.merge(SharedQuery.of(source), fields, ImmutableBitSet::union);
    }
  }

  /** With all its columns: a scan gives those that were pruned too. */
  private Estimator.Estimate estimate(Exported exported) {
    return estimator.of(
        exported.node() instanceof Node.Source source
            ? new Node.Source(source.rel(), source.first(), ImmutableBitSet.of(exported.columns()))
            : exported.node());
  }

  private TableStatistics statistics(CatalogTable table) {
    return tables.computeIfAbsent(table, t -> new TableStatistics(t.table(), t.files(), footers));
  }
}
