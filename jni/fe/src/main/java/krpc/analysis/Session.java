package krpc.analysis;

import java.time.LocalDateTime;
import java.time.ZoneOffset;
import java.time.temporal.ChronoUnit;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Supplier;
import krpc.catalog.CatalogException;
import krpc.catalog.Names;
import krpc.catalog.proto.GetPartialCatalogObjectResponsePB;
import krpc.catalog.proto.TableNamePB;
import krpc.catalog.proto.TablePB;
import org.apache.calcite.plan.RelOptCluster;
import org.apache.calcite.rel.RelNode;
import org.apache.calcite.rel.core.TableScan;
import org.apache.calcite.rel.core.Values;
import org.apache.calcite.sql.SqlNode;

/** What the analysis of one query shares: its tables, its time, and the bounds on its work. */
final class Session {
  static final int MAX_TERMS = 500_000;
  private static final int MAX_DEPTH = 200;
  private static final int MAX_RELATIONS = 1000;

  final RelOptCluster cluster = Algebra.newCluster();
  final LocalDateTime now = LocalDateTime.now(ZoneOffset.UTC).truncatedTo(ChronoUnit.MICROS);

  private final String database;
  private final Tables tables;
  private final Map<TableNamePB, CatalogTable> known = new HashMap<>();
  private int depth;
  private int terms;
  private int relations;
  private int copies;
  private int sharedQueries;

  Session(String database, Tables tables) {
    this.database = database;
    this.tables = tables;
  }

  static Refusal tooDeep() {
    return new Refusal("the query nests too deeply");
  }

  static Refusal tooLarge() {
    return new Refusal("the query is too large, with its WITH queries and aliases written out");
  }

  /** Binds one node. A refusal that has no place yet gets the node's. */
  <T> T within(SqlNode node, Supplier<T> work) {
    try {
      if (++depth > MAX_DEPTH) {
        throw tooDeep();
      }
      if (++terms > MAX_TERMS) {
        throw tooLarge();
      }
      return work.get();
    } catch (Refusal refusal) {
      throw refusal.at(node);
    } finally {
      depth--;
    }
  }

  void countRelation() {
    if (++relations > MAX_RELATIONS) {
      throw tooLarge();
    }
  }

  /**
   * Prepares a query for several uses, each of which must be a {@link #copy}. What only reads a
   * table costs less to read again than to keep, and what uses an outer row cannot be kept.
   */
  RelNode share(RelNode node) {
    if (onlyReads(node)) {
      return node;
    }
    return Correlations.free(node).isEmpty()
        ? Nodes.scan(cluster, new SharedQuery(node, sharedQueries++))
        : node.copy(node.getTraitSet(), node.getInputs().stream().map(this::share).toList());
  }

  private static boolean onlyReads(RelNode node) {
    return node.getInputs().isEmpty()
        ? SharedQuery.of(node) == null
        : Correlations.isRowByRow(node) && onlyReads(node.getInput(0));
  }

  /** The same tree in new nodes, since later stages tell nodes apart by identity. */
  RelNode copy(RelNode node) {
    if (!node.getInputs().isEmpty()) {
      return node.copy(node.getTraitSet(), node.getInputs().stream().map(this::copy).toList());
    }
    if (++copies > MAX_RELATIONS) {
      throw tooLarge();
    }
    if (SharedQuery.of(node) != null) {
      SharedQuery.of(node).uses++;
    }
    return node instanceof TableScan
        ? Nodes.scan(cluster, node.getTable())
        : Nodes.values(cluster, node.getRowType(), ((Values) node).tuples);
  }

  CatalogTable table(List<String> path) {
    if (path.size() > 2) {
      throw new Refusal("a table's name has at most two parts");
    }
    TableNamePB name =
        Names.table(path.size() == 2 ? path.get(0) : database, path.get(path.size() - 1));
    return known.computeIfAbsent(name, this::load);
  }

  private CatalogTable load(TableNamePB name) {
    GetPartialCatalogObjectResponsePB answer;
    try {
      Names.checkPlain("database", name.getDatabase());
      Names.checkPlain("table", name.getTable());
      answer = tables.get(name);
    } catch (CatalogException e) {
      throw new Refusal(e.code(), e.getMessage());
    }
    TablePB table = answer.getTable();
    if (table.getFormat() != TablePB.Format.PARQUET && table.getFormat() != TablePB.Format.CSV) {
      throw new Refusal(
          "table %s.%s cannot be read: it is not plain Parquet or CSV files"
              .formatted(name.getDatabase(), name.getTable()));
    }
    return new CatalogTable(table, answer.getFilesList());
  }
}
