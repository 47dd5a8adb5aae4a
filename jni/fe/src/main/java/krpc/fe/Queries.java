package krpc.fe;

import java.util.List;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.Function;
import krpc.analysis.Analyzer;
import krpc.analysis.Query;
import krpc.analysis.Tables;
import krpc.catalog.CatalogException;
import krpc.catalog.Names;
import krpc.catalog.proto.ExecRequestPB;
import krpc.catalog.proto.StatementPB;
import krpc.catalog.proto.TableNamePB;
import krpc.catalog.proto.TablePB;
import krpc.catalog.proto.TextResultPB;
import krpc.catalog.proto.WritePB;
import krpc.common.Common.StatusPB.Code;
import krpc.plan.Plan;
import krpc.plan.Planner;
import krpc.sql.Statement;

/** Takes the statements that hold a query through the analyzer and the planner. */
final class Queries {
  private static final AtomicBoolean WARMED = new AtomicBoolean();

  private final MetadataCache cache;
  private final Writes writes;
  private final Planner planner = new Planner();

  Queries(MetadataCache cache) {
    this.cache = cache;
    writes = new Writes(cache);
  }

  /** Starts to load Calcite, once in a JVM, which would otherwise delay the first query. */
  static void warmUp() {
    if (!WARMED.getAndSet(true)) {
      Thread thread = new Thread(Analyzer::warmUp, "krpc-warm-up");
      thread.setDaemon(true);
      thread.setContextClassLoader(Queries.class.getClassLoader());
      thread.start();
    }
  }

  static TextResultPB.Builder oneColumn(String name, List<String> values) {
    TextResultPB.Builder result = TextResultPB.newBuilder().addColumns(name);
    values.forEach(value -> result.addRowsBuilder().addValues(value));
    return result;
  }

  ExecRequestPB.Builder run(Statement.Planned statement, StatementPB session)
      throws CatalogException {
    return answer(statement, session, plan -> ExecRequestPB.newBuilder().setQuery(plan.message()));
  }

  ExecRequestPB.Builder explain(Statement.Explain explain, StatementPB session)
      throws CatalogException {
    return answer(
        explain.statement(),
        session,
        plan ->
            explain.analyze()
                ? ExecRequestPB.newBuilder().setExplainAnalyze(plan.message())
                : ExecRequestPB.newBuilder().setResult(oneColumn("plan", plan.explain())));
  }

  private ExecRequestPB.Builder answer(
      Statement.Planned statement, StatementPB session, Function<Plan, ExecRequestPB.Builder> use)
      throws CatalogException {
    if (statement instanceof Statement.CreateAs as) {
      TableNamePB name = as.create().getTable().getName();
      if (writes.exists(name)) {
        String words = "table " + Names.text(name) + " already exists";
        if (!as.create().getIfNotExists()) {
          throw new CatalogException(Code.ALREADY_PRESENT, words);
        }
        return ExecRequestPB.newBuilder().setResult(oneColumn("summary", List.of(words)));
      }
    }
    return use.apply(plan(statement, session));
  }

  private Plan plan(Statement.Planned statement, StatementPB session) throws CatalogException {
    Tables tables = cache::tableAndFiles;
    if (statement instanceof Statement.Insert insert) {
      TablePB table = writes.target(insert.table());
      Query rows =
          Analyzer.analyzeInsert(
              insert.query(), session.getDatabase(), tables, table, insert.columns());
      return planner.plan(rows, session.getPlanOptions(), Writes.insert(table));
    }
    Query query = Analyzer.analyze(statement.query(), session.getDatabase(), tables);
    WritePB write = null;
    if (statement instanceof Statement.CreateAs as) {
      write = writes.create(as.create(), query.columns());
      query = new Query(query.root(), write.getCommit().getCreate().getTable().getColumnsList());
    }
    return planner.plan(query, session.getPlanOptions(), write);
  }
}
