package krpc.analysis;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.util.ArrayList;
import java.util.List;
import krpc.catalog.CatalogException;
import krpc.catalog.ColumnTypes;
import krpc.catalog.Names;
import krpc.catalog.proto.ColumnPB;
import krpc.catalog.proto.ColumnTypePB;
import krpc.catalog.proto.ColumnTypePB.Kind;
import krpc.catalog.proto.GetPartialCatalogObjectResponsePB;
import krpc.catalog.proto.TablePB;
import org.apache.calcite.plan.RelOptUtil;
import org.apache.calcite.rel.RelNode;
import org.apache.calcite.rel.core.Join;
import org.apache.calcite.rel.core.Project;
import org.apache.calcite.rex.RexFieldAccess;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class AnalyzerTest {
  private static final TablePB TABLE =
      TablePB.newBuilder()
          .setName(Names.table("db", "t"))
          .setFormat(TablePB.Format.PARQUET)
          .addColumns(column("k", ColumnTypes.of(Kind.INT)))
          .addColumns(column("value", ColumnTypes.decimal(15, 2)))
          .addColumns(column("date", ColumnTypes.of(Kind.DATE)))
          .addColumns(column("user", ColumnTypes.varchar(3)))
          .build();

  private static final Scope NAMES =
      new Scope() {
        @Override
        public String column(int index) {
          return TABLE.getColumns(index).getName();
        }

        @Override
        public String correlated(RexFieldAccess access) {
          throw new AssertionError(access);
        }

        @Override
        public String query(RelNode query) {
          throw new AssertionError(query);
        }
      };

  @ParameterizedTest
  @CsvSource(
      delimiter = '#',
      quoteCharacter = '~',
      textBlock =
          """
          7 / 2 # double
          7 // 2 # int
          avg(k) # double
          sum(k) # decimal(38,0)
          sum(value) # decimal(38,2)
          1 - value # decimal(16,2)
          value * (1 - value) * (1 + value) # decimal(18,6)
          value * k::bigint # decimal(34,2)
          round(value, +1) # decimal(15,1)
          k::tinyint + 1 # tinyint
          k::tinyint + 300 # int
          k::float * value # float
          date - INTERVAL '120' DAY # timestamp
          date - date # bigint
          CASE WHEN k > 0 THEN 'a' ELSE 'bbb' END # string
          NULL # int
          k::decimal # decimal(18,3)
          coalesce(k::decimal(38,0), value) # decimal(38,2)
          k::decimal(38,0) % value # decimal(38,2)
          0.12345678901234567890123456789012345678 # decimal(38,38)
          123456789012345678901234567890123456789e0 # double
          """)
  void typesAreDuckDbs(String expression, String type) throws CatalogException {
    Query query = analyze("SELECT " + expression + " FROM t");
    assertEquals(type, ColumnTypes.toText(query.columns().get(0).getType()));
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '#',
      quoteCharacter = '~',
      textBlock =
          """
          1 + value::int # (1 + CAST(value AS INTEGER))
          2 * k // 3 # divide((2 * k), 3)
          `K` != T."Value" # (CAST(k AS DECIMAL(15,2)) <> value)
          k IN (1, 2) # (k IN (1, 2))
          date < DATE '2020-01-31' + INTERVAL 1 MONTH # (date < DATE '2020-02-29')
          date - INTERVAL '3 days' # (CAST(date AS TIMESTAMP) + to_days(CAST(-3 AS INTEGER)))
          user = 'é😀''; --\\' # (user = 'é😀''; --\\')
          CAST('abcd' AS VARCHAR(2)) # CAST('abcd' AS VARCHAR)
          CAST(2.5 AS INT) # CAST(CAST(2.5 AS DECIMAL(2,1)) AS INTEGER)
          value - NULL # CAST((value - CAST(NULL AS DECIMAL(15,2))) AS DECIMAL(16,2))
          substring(user FOR 2) # substring(user, CAST(1 AS BIGINT), CAST(2 AS BIGINT))
          """)
  void printsForDuckDb(String expression, String printed) throws CatalogException {
    assertEquals(List.of(printed), printed(analyze("SELECT " + expression + " FROM t")));
  }

  @Test
  void nulStaysInsideItsLiteral() throws CatalogException {
    assertEquals(
        List.of("upper(concat('a', chr(0), 'b'))"), printed(analyze("SELECT upper('a\0b')")));
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '#',
      textBlock =
          """
          EXISTS (SELECT * FROM t u WHERE u.k = t.k AND u.value <> t.value) # [SEMI]
          NOT EXISTS (SELECT * FROM t u WHERE u.k = t.k) # [ANTI]
          k IN (SELECT k FROM t GROUP BY k HAVING sum(value) > 1) # [SEMI]
          k NOT IN (SELECT k FROM t) # [ANTI, ANTI]
          value > ALL (SELECT value FROM t u WHERE u.k = t.k) # [ANTI]
          value > (SELECT avg(value) FROM t) # [INNER]
          value > (SELECT avg(value) FROM t u WHERE u.k = t.k) # [INNER]
          0 = (SELECT count(*) FROM t u WHERE u.k = t.k) # [LEFT]
          value > (SELECT avg(value) FROM t u WHERE u.k < t.k) # []
          value > (SELECT value FROM t) # []
          k = 1 OR k IN (SELECT k FROM t) # []
          """)
  void subQueriesBecomeJoinsOnlyWhereThatIsRight(String condition, String joins)
      throws CatalogException {
    assertEquals(joins, joins(analyze("SELECT k FROM t WHERE " + condition).root()).toString());
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '#',
      textBlock =
          """
SELECT nope FROM t # 8: there is no column "nope"
SELECT k FROM t, t u # 8: column "k" is ambiguous
SELECT date FROM t GROUP BY k # 8: column "date" must be in GROUP BY or in an aggregate
SELECT k FROM t WHERE sum(k) > 1 # 23: an aggregate is not allowed in WHERE
SELECT k FROM t WHERE k = = 1 # 27: syntax error at "="
SELECT k FROM t WHERE # 22: syntax error at the end of the statement
SELECT random() # 8: the function "random" is not supported
SELECT upper(k) FROM t # 8: upper cannot take (int)
SELECT CAST(1 AS time) # 8: the type "time" is not supported
SELECT 1 FROM t ANTI JOIN t u ON true # 17: ANTI JOIN is not supported
SELECT 1 IS DISTINCT FROM 2 = 3 # 29: a comparison after IS DISTINCT FROM needs parentheses
SELECT 1 WHERE nope # 16: there is no column "nope"
SELECT abs(abs(k) FROM t # 19: syntax error at "FROM"
SELECT k FROM t ORDER BY 'k' # 26: ORDER BY a constant sorts nothing; a name takes double quotes
SELECT k FROM (SELECT k::text FROM t) # 8: there is no column "k"
SELECT /* /* */ nope */ nor # 25: there is no column "nor"
SELECT 1 FROM other # 15: no such table
""")
  void errorsNameTheirPlaceAndCause(String sql, String error) {
    assertEquals("line 2, column " + error, refusal("-- a comment\r\n" + sql));
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '#',
      quoteCharacter = '~',
      textBlock =
          """
SELECT sum(k ORDER BY date) FROM t # ORDER BY inside an aggregate
WITH w AS MATERIALIZED (SELECT 1) SELECT 1 # AS MATERIALIZED
WITH w AS NOT MATERIALIZED (SELECT 1) SELECT 1 # AS MATERIALIZED
SELECT 1 UNION BY NAME SELECT 1 # UNION BY NAME
SELECT 1 UNION ALL BY NAME SELECT 1 # UNION BY NAME
SELECT [1] # a list or subscript
SELECT {a: 1} # a struct or map
SELECT $1 # a parameter, or a string in dollar signs,
~SELECT #1 FROM t~ # ~a column by #position~
SELECT f(lambda x: x) # a lambda
SELECT f(a := 1) # a named argument
SELECT a: 1 # an alias before a colon
SELECT 2 ** 3 # the operator "**"
FROM t # a query that starts with FROM
SELECT * FROM (FROM t) # a query that starts with FROM
SELECT * FROM (DESCRIBE TABLE t) # a statement inside a query
SELECT * REPLACE (1 AS k) FROM t # * with REPLACE, RENAME or a pattern
SELECT concat(*COLUMNS(*)) FROM t # COLUMNS
SELECT k FROM t USING SAMPLE 1 # sampling
SELECT k FROM t LIMIT (SELECT 1) # an expression in LIMIT or OFFSET
SELECT k FROM t LIMIT 10% # an expression in LIMIT or OFFSET
SELECT * FROM VALUES (1) v # VALUES without parentheses around it
SELECT k, FROM t # a trailing comma
SELECT sum(k) FILTER (k > 1) FROM t # FILTER without WHERE
SELECT k FROM t ORDER BY * # * in GROUP BY or ORDER BY
SELECT k IS UNKNOWN FROM t # IS UNKNOWN
SELECT sum(k) OVER (ORDER BY k GROUPS 1 PRECEDING) FROM t # a GROUPS frame
SELECT date AT TIME ZONE 'UTC' FROM t # AT TIME ZONE
SELECT user LIKE 'a' ESCAPE user FROM t # ESCAPE with an expression
SELECT * FROM 't.csv' # a file in FROM
SELECT 1_000 # a number with letters or underscores
SELECT k'ff' FROM t # a string after "k"
SELECT k::map(int, int) FROM t # the type "map(int...)"
SELECT (SELECT j FROM t u, (SELECT k AS j)) FROM t # a LATERAL use of the column "k"
SELECT (SELECT 1 AS k WHERE (SELECT k) = 1) FROM t # the alias "k" inside a sub-query
SELECT k FROM t GROUP BY ROLLUP (k, t.k) # a key that the grouping sets write in two ways
""")
  void whatOnlyDuckDbTakesIsRefusedByName(String sql, String name) {
    assertEquals(name + " is not supported", refusal(sql).split(": ", 2)[1]);
  }

  @Test
  void workIsBounded() {
    assertTrue(refusal("SELECT " + "(".repeat(5000) + "1").contains("nest more than"));
    assertTrue(refusal("SELECT " + "9".repeat(39)).contains("more than 38 digits"));
    assertTrue(refusal("SELECT 0." + "9".repeat(39)).contains("more than 38 digits"));
    assertTrue(refusal("SELECT 1" + " + 1".repeat(300)).contains("nests too deeply"));
    assertTrue(
        refusal("SELECT " + "nullif(".repeat(40) + "1" + ", 1)".repeat(40)).contains("too large"));
    StringBuilder doubling = new StringBuilder("WITH w0 AS (SELECT k)");
    for (int i = 0; i < 30; i++) {
      doubling.append(", w%s AS (SELECT 1 FROM w%s a, w%s b)".formatted(i + 1, i, i));
    }
    assertTrue(refusal("SELECT (" + doubling + " SELECT * FROM w30) FROM t").contains("too large"));
  }

  @Test
  void namesTheResult() throws CatalogException {
    Query query =
        analyze(
            "SELECT K, Sum(value), count(*), k + 1 AS Year FROM db.t GROUP BY 1 ORDER BY"
                + " min(date)");
    assertEquals(
        List.of("k", "sum(value)", "count(*)", "year"),
        query.columns().stream().map(ColumnPB::getName).toList());
    assertEquals(4, Nodes.width(query.root()));
  }

  @Test
  void havingPrefersAliasesToColumnsThatAreNoKeys() throws CatalogException {
    String start = "SELECT k + 1 AS k FROM t GROUP BY k + 1 HAVING ";
    assertEquals(
        RelOptUtil.toString(analyze(start + "t.k + 1 + 1 > 2").root()),
        RelOptUtil.toString(analyze(start + "k + 1 > 2").root()));
  }

  @Test
  void ordersSetOperationsInParentheses() throws CatalogException {
    Query query = analyze("SELECT * FROM ((SELECT k FROM t) UNION (SELECT 1) ORDER BY 1 DESC)");
    assertTrue(RelOptUtil.toString(query.root()).contains("DESC-nulls-last"));
  }

  @Test
  void insertReordersCastsAndFills() throws CatalogException {
    Query query = analyze("SELECT k, value FROM t");
    assertEquals(
        List.of(
            "CAST(value AS INTEGER)",
            "CAST(k AS DECIMAL(15,2))",
            "CAST(NULL AS DATE)",
            "CAST(NULL AS VARCHAR)"),
        printed(query.assignedTo(TABLE, List.of("Value", "k"))));
    assertEquals(
        "INSERT needs 4 columns, but the query gives 2",
        assertThrows(CatalogException.class, () -> query.assignedTo(TABLE, List.of()))
            .getMessage());
    assertThrows(CatalogException.class, () -> query.assignedTo(TABLE, List.of("date", "k")));
    assertThrows(CatalogException.class, () -> query.assignedTo(TABLE, List.of("k", "k")));
  }

  @Test
  void warmsUp() {
    assertEquals(3, Analyzer.warmUp().columns().size());
  }

  private static ColumnPB column(String name, ColumnTypePB type) {
    return ColumnPB.newBuilder().setName(name).setType(type).build();
  }

  private static Query analyze(String sql) throws CatalogException {
    return Analyzer.analyze(
        sql,
        "db",
        name -> {
          if (!name.equals(TABLE.getName())) {
            throw CatalogException.notFound("no such table");
          }
          return GetPartialCatalogObjectResponsePB.newBuilder().setTable(TABLE).build();
        });
  }

  private static String refusal(String sql) {
    return assertThrows(CatalogException.class, () -> analyze(sql)).getMessage();
  }

  private static List<String> printed(Query query) {
    return ((Project) query.root())
        .getProjects().stream().map(value -> DuckSql.expression(value, NAMES)).toList();
  }

  private static List<String> joins(RelNode node) {
    List<String> kinds = new ArrayList<>();
    if (node instanceof Join join) {
      kinds.add(join.getJoinType().name());
    }
    node.getInputs().forEach(input -> kinds.addAll(joins(input)));
    return kinds;
  }
}
