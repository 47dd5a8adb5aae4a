package krpc.optimizer;

import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.stream.Collectors;
import krpc.analysis.Analyzer;
import krpc.analysis.DuckSql;
import krpc.analysis.Scope;
import krpc.catalog.CatalogException;
import krpc.catalog.proto.ColumnPB;
import krpc.catalog.proto.ColumnTypePB;
import krpc.catalog.proto.GetPartialCatalogObjectResponsePB;
import krpc.catalog.proto.TableNamePB;
import krpc.catalog.proto.TablePB;
import krpc.optimizer.ParquetFile.Chunk;
import org.apache.calcite.rel.RelNode;
import org.apache.calcite.rel.core.Aggregate;
import org.apache.calcite.rel.core.Filter;
import org.apache.calcite.rel.core.Join;
import org.apache.calcite.rel.core.Project;
import org.apache.calcite.rel.core.TableScan;
import org.apache.calcite.rex.RexFieldAccess;
import org.apache.calcite.rex.RexInputRef;
import org.apache.calcite.rex.RexNode;

/**
 * Tables of very different sizes, and a short form of the plans over them. Each table also has a
 * string and a DOUBLE, such as {@code s_text} and {@code s_real}.
 */
final class Shop {
  private final Map<String, GetPartialCatalogObjectResponsePB> tables = new HashMap<>();
  private final Optimizer optimizer = new Optimizer();
  private final Path folder;

  Shop(Path folder) throws IOException {
    this.folder = folder;
    add(
        "sales",
        1_000_000,
        List.of("s_id", "s_item", "s_buyer", "s_count"),
        1_000_000,
        10_000,
        50_000,
        100);
    add("buyers", 50_000, List.of("b_id", "b_age"), 50_000, 100);
    add("items", 10_000, List.of("i_id", "i_kind"), 10_000, 10);
    add("kinds", 10, List.of("k_id", "k_rank"), 10, 10);
    add("prices", 40_000, List.of("p_item", "p_buyer"), 10_000, 20_000);
  }

  Optimized optimize(String sql) throws CatalogException {
    return optimizer.optimize(
        Analyzer.analyze(sql, "shop", name -> tables.get(name.getTable())).root());
  }

  /** Such as {@code inner[a = b](t[c > 1], u)}, where brackets hold conditions. */
  String outline(String sql) throws CatalogException {
    return outline(optimize(sql).root());
  }

  private static String outline(RelNode rel) {
    String inputs = rel.getInputs().stream().map(Shop::outline).collect(Collectors.joining(", "));
    if (rel instanceof TableScan) {
      return rel.getTable().getQualifiedName().get(1);
    }
    if (rel instanceof Project project) {
      boolean plain = project.getProjects().stream().allMatch(RexInputRef.class::isInstance);
      return plain ? inputs : "compute(" + inputs + ")";
    }
    if (rel instanceof Filter filter) {
      return inputs + "[" + text(filter.getCondition(), rel) + "]";
    }
    if (rel instanceof Join join) {
      return join.getJoinType().lowerName
          + "["
          + text(join.getCondition(), rel)
          + "]("
          + inputs
          + ")";
    }
    String name = rel instanceof Aggregate ? "group" : rel.getRelTypeName().replace("Logical", "");
    return name.toLowerCase(Locale.ROOT) + "(" + inputs + ")";
  }

  private static String text(RexNode condition, RelNode owner) {
    List<String> names = new ArrayList<>();
    owner.getInputs().forEach(input -> names.addAll(input.getRowType().getFieldNames()));
    Scope scope =
        new Scope() {
          @Override
          public String column(int index) {
            return names.get(index).contains("$") ? "?" : names.get(index);
          }

          @Override
          public String correlated(RexFieldAccess access) {
            return "outer." + access.getField().getName();
          }

          @Override
          public String query(RelNode query) {
            return outline(query);
          }
        };
    return DuckSql.expression(condition, scope)
        .replaceAll("CAST\\((\\d+) AS \\w+\\)", "$1")
        .replaceAll("\\(([\\w?.]+ [=<>]+ [\\w?.]+)\\)", "$1")
        .replaceAll("^\\((.*)\\)$", "$1");
  }

  /** Each column's values run from 1 to its greatest. */
  private void add(String name, long rows, List<String> columns, long... greatest)
      throws IOException {
    TablePB.Builder table =
        TablePB.newBuilder()
            .setName(TableNamePB.newBuilder().setDatabase("shop").setTable(name))
            .setFormat(TablePB.Format.PARQUET);
    Chunk[] chunks = new Chunk[columns.size()];
    for (int i = 0; i < chunks.length; i++) {
      table.addColumns(column(columns.get(i), ColumnTypePB.Kind.BIGINT));
      chunks[i] = Chunk.between(1, greatest[i]);
    }
    table.addColumns(column(name.charAt(0) + "_text", ColumnTypePB.Kind.STRING));
    table.addColumns(column(name.charAt(0) + "_real", ColumnTypePB.Kind.DOUBLE));
    tables.put(
        name,
        GetPartialCatalogObjectResponsePB.newBuilder()
            .setTable(table)
            .addFiles(
                new ParquetFile(columns).rowGroup(rows, 9, chunks).write(folder.resolve(name)))
            .build());
  }

  private static ColumnPB column(String name, ColumnTypePB.Kind kind) {
    return ColumnPB.newBuilder()
        .setName(name)
        .setType(ColumnTypePB.newBuilder().setKind(kind))
        .build();
  }
}
