package krpc.optimizer;

import java.util.IdentityHashMap;
import java.util.List;
import java.util.Map;
import krpc.analysis.CatalogTable;
import krpc.catalog.proto.ScanRangePB;
import krpc.optimizer.Exporter.Exported;
import krpc.optimizer.Node.Select;
import org.apache.calcite.rel.RelNode;
import org.apache.calcite.rex.RexNode;
import org.apache.calcite.sql.type.SqlTypeUtil;
import org.apache.calcite.util.ImmutableBitSet;

/**
 * An optimized query, with estimates for its nodes and for any that are built on them. Not
 * thread-safe.
 */
public final class Optimized {
  private static final double STRING_OFFSET_BYTES = 4;

  private final Footers footers;
  private final Columns columns;
  private final Estimator estimator;
  private final Map<CatalogTable, TableStatistics> tables = new IdentityHashMap<>();
  private final Map<RelNode, Exported> nodes = new IdentityHashMap<>();
  private final RelNode root;

  Optimized(RelNode query, Footers footers) {
    this.footers = footers;
    this.columns = new Columns();
    this.estimator = new Estimator(this::statistics);
    this.root = optimize(query, Map.of());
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
    return estimator.rows(find(rel).node());
  }

  /** How many different combinations the fields at these positions have: at least 1. */
  public double distinctValues(RelNode rel, ImmutableBitSet fields) {
    Exported exported = find(rel);
    return estimate(exported)
        .distinct(fields.asList().stream().map(exported.columns()::get).toList());
  }

  /** A row's mean size in memory. */
  public double rowBytes(RelNode rel) {
    Exported exported = find(rel);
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
    Select select = new Importer(columns).convert(query);
    Node node = new Pushdown(columns).push(select.node());
    node = new Pruning(columns).prune(new Select(node, select.outputs())).node();
    node = new JoinOrder(columns, estimator).order(node);
    return new Exporter(this, columns, query.getCluster(), outerFields)
        .export(new Select(node, select.outputs()));
  }

  void remember(Exported exported) {
    nodes.put(exported.rel(), exported);
  }

  private Exported find(RelNode rel) {
    return nodes.computeIfAbsent(
        rel,
        unknown -> {
          Select select = new Importer(columns).convert(unknown);
          return new Exported(unknown, select.node(), select.outputs());
        });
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
