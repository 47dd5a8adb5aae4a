package krpc.optimizer;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;

import java.io.IOException;
import java.io.InputStream;
import java.nio.charset.StandardCharsets;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Stream;
import krpc.catalog.CatalogException;
import org.apache.calcite.rel.RelNode;
import org.apache.calcite.rel.core.TableScan;
import org.apache.calcite.util.ImmutableBitSet;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.DynamicTest;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestFactory;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class OptimizerTest {
  private static Shop shop;

  @BeforeAll
  static void makeTables(@TempDir Path folder) throws IOException {
    shop = new Shop(folder);
  }

  /** Each paragraph of the file has a rule, a query and its plan, on a line each. */
  @TestFactory
  Stream<DynamicTest> plans() throws IOException {
    try (InputStream file = getClass().getResourceAsStream("plans.txt")) {
      return Stream.of(new String(file.readAllBytes(), StandardCharsets.UTF_8).split("\n\n"))
          .map(paragraph -> paragraph.lines().toList())
          .map(
              lines ->
                  DynamicTest.dynamicTest(
                      lines.get(0), () -> assertEquals(lines.get(2), shop.outline(lines.get(1)))));
    }
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
          10000   | select * from sales where s_count = 7
          30000   | select * from sales where s_count in (1, 2, 3)
          100000  | select * from sales where s_id between 400000 and 500000
          100000  | select * from sales join items on s_item = i_id where i_kind = 1
          100     | select * from sales join items on s_item = i_id where i_id = 1
          1000000 | select * from sales join prices on s_item = p_item and s_buyer = p_buyer
          100000  | select * from sales where s_item in (select i_id from items where i_kind = 1)
          10000   | select distinct s_item from sales
          5       | select * from sales limit 5
          """)
  void estimatesRows(double rows, String sql) throws CatalogException {
    Optimized query = shop.optimize(sql);
    assertEquals(rows, query.rows(query.root()), 0.25 * rows);
  }

  @Test
  void whatAnOrImpliesCountsOnce() throws CatalogException {
    String branches = "i_kind = 1 and s_id < 100000 or i_kind = 2 and s_id > 900000";
    estimatesRows(20_000, "select * from sales join items on s_item = i_id where " + branches);
  }

  @Test
  void estimatesValuesAndBytes() throws CatalogException {
    Optimized query = shop.optimize("select s_count, s_item from sales where s_item <= 50");
    assertEquals(100, query.distinctValues(query.root(), ImmutableBitSet.of(0)), 2);
    assertEquals(50, query.distinctValues(query.root(), ImmutableBitSet.of(1)), 2);
    assertEquals(16, query.rowBytes(query.root()));
  }

  @Test
  void scansReadOnlyTheColumnsThatAreUsed() throws CatalogException {
    String sql = "select i_text from (select *, s_count + 1 from sales, items) where s_item = i_id";
    assertEquals(List.of("s_item", "i_id", "i_text"), scanned(shop.optimize(sql).root()));
    assertEquals(List.of("s_id"), scanned(shop.optimize("select count(*) from sales").root()));
  }

  @ParameterizedTest
  @ValueSource(ints = {JoinSearch.MAX_EXHAUSTIVE_INPUTS, JoinSearch.MAX_EXHAUSTIVE_INPUTS + 1, 70})
  void longChainsNeedNoCrossProduct(int tables) throws CatalogException {
    StringBuilder sql = new StringBuilder("select count(*) from items t0");
    for (int i = 1; i < tables; i++) {
      sql.append(" join items t%d on t%d.i_kind = t%d.i_id".formatted(i, i - 1, i));
    }
    String plan = shop.outline(sql.toString());
    assertEquals(tables, plan.split("inner").length, plan);
    assertFalse(plan.contains("TRUE"), plan);
  }

  private static List<String> scanned(RelNode rel) {
    if (rel.getInputs().stream().anyMatch(TableScan.class::isInstance)) {
      return rel.getRowType().getFieldNames();
    }
    return rel.getInputs().stream().flatMap(input -> scanned(input).stream()).toList();
  }
}
