package krpc.analysis;

import java.util.ArrayList;
import java.util.List;
import krpc.catalog.CatalogException;
import krpc.catalog.ColumnTypes;
import krpc.catalog.proto.ColumnPB;
import krpc.catalog.proto.ColumnTypePB;
import krpc.catalog.proto.GetPartialCatalogObjectResponsePB;
import krpc.catalog.proto.TablePB;
import org.apache.calcite.rel.type.RelDataType;
import org.apache.calcite.sql.SqlCall;
import org.apache.calcite.sql.SqlKind;
import org.apache.calcite.sql.SqlNode;
import org.apache.calcite.sql.parser.SqlParseException;
import org.apache.calcite.sql.parser.SqlParser;
import org.apache.calcite.sql.validate.SqlConformanceEnum;

/**
 * Turns a query's text into logical algebra. Any thread may call it.
 *
 * <p>Calcite parses, and its algebra is the result. Names and types are bound here and not by its
 * validator, whose coercions and rewrites give other answers than DuckDB's.
 */
public final class Analyzer {
  private static final SqlParser.Config PARSER =
      SqlParser.config().withConformance(SqlConformanceEnum.LENIENT);
  private static final String WARM_UP =
      """
      WITH w AS (SELECT k, sum(k * 1.5) AS s, count(*) AS n FROM t GROUP BY k HAVING avg(k) > 0)
      SELECT w.k, CASE WHEN s < 2 THEN 'a' ELSE upper('b') END, rank() OVER (ORDER BY n)
      FROM w LEFT JOIN t ON w.k = t.k
      WHERE n IN (1, 2) AND DATE '2000-01-01' + INTERVAL 1 DAY > '2000-01-01'
        AND EXISTS (SELECT * FROM t u WHERE u.k = n) AND s > (SELECT min(k) FROM t u WHERE u.k = n)
      UNION ALL VALUES (1, 'c', 2) ORDER BY 1 LIMIT 1\
      """;

  private Analyzer() {}

  /** {@code database} is that of tables that name none. */
  public static Query analyze(String sql, String database, Tables tables) throws CatalogException {
    return analyze(sql, database, tables, List.of());
  }

  private static Query analyze(
      String sql, String database, Tables tables, List<RelDataType> targets)
      throws CatalogException {
    try {
      Respelling text = new Respelling(sql);
      return bind(parse(text), text, new Session(database, tables), targets);
    } catch (Refusal refusal) {
      throw refusal.checked();
    } catch (StackOverflowError e) {
      throw Session.tooDeep().checked();
    }
  }

  /** The rows that an INSERT writes; see {@link Query#assignedTo}. */
  public static Query analyzeInsert(
      String sql, String database, Tables tables, TablePB table, List<String> namedColumns)
      throws CatalogException {
    return analyze(sql, database, tables, Query.targetTypes(table, namedColumns))
        .assignedTo(table, namedColumns);
  }

  /** Loads the classes that the first query would wait for. It gives a query to plan, too. */
  public static Query warmUp() {
    ColumnPB.Builder column =
        ColumnPB.newBuilder().setName("k").setType(ColumnTypes.of(ColumnTypePB.Kind.INT));
    TablePB.Builder table =
        TablePB.newBuilder().setFormat(TablePB.Format.PARQUET).addColumns(column);
    try {
      return analyze(
          WARM_UP,
          "default",
          name ->
              GetPartialCatalogObjectResponsePB.newBuilder().setTable(table.setName(name)).build());
    } catch (CatalogException e) {
      throw new IllegalStateException(e);
    }
  }

  private static SqlNode parse(Respelling text) {
    try {
      SqlNode query = SqlParser.create(text.text(), PARSER).parseQuery();
      if (!query.isA(SqlKind.QUERY)) {
        throw text.unexpected(text.origin(1));
      }
      return query;
    } catch (SqlParseException e) {
      if (e.getCause() instanceof StackOverflowError) {
        throw Session.tooDeep();
      }
      throw text.unexpected(SyntaxErrors.culprit(e, text));
    }
  }

  private static Query bind(
      SqlNode query, Respelling text, Session session, List<RelDataType> targets) {
    Relation result;
    try {
      QueryBinder binder = new QueryBinder(session);
      result =
          query.getKind() == SqlKind.VALUES
              ? session.within(query, () -> binder.values((SqlCall) query, targets))
              : binder.bind(query);
    } catch (Refusal refusal) {
      throw refusal.placedIn(text);
    }
    List<ColumnPB> columns = new ArrayList<>();
    for (String name : result.names()) {
      ColumnTypePB type = Types.toColumnType(Nodes.column(result.node(), columns.size()).getType());
      columns.add(ColumnPB.newBuilder().setName(name).setType(type).build());
    }
    return new Query(result.node(), List.copyOf(columns));
  }
}
