package krpc.plan;

import java.util.ArrayList;
import java.util.List;
import java.util.StringJoiner;

/**
 * A SELECT that can still take the clauses after its last one.
 *
 * @param from all that follows FROM
 * @param computed whether any column is more than a name, so that repeating it could repeat work or
 *     change the meaning
 */
record Select(List<String> columns, String from, Clause last, boolean computed) {
  enum Clause {
    TABLE,
    JOIN,
    WHERE,
    GROUP,
    ORDER,
    LIMIT
  }

  /** All of a table, or of a query in parentheses. */
  static Select of(String source, String alias, int width) {
    List<String> columns = new ArrayList<>();
    for (int i = 0; i < width; i++) {
      columns.add(alias + ".c" + i);
    }
    return new Select(columns, source + " AS " + alias, Clause.TABLE, false);
  }

  Select with(Clause clause, String text) {
    return new Select(columns, text.isEmpty() ? from : from + " " + text, clause, computed);
  }

  Select giving(List<String> newColumns, boolean newComputed) {
    return new Select(newColumns, from, last, newComputed);
  }

  String sql() {
    StringJoiner list = new StringJoiner(", ");
    for (int i = 0; i < columns.size(); i++) {
      list.add(columns.get(i) + " AS c" + i);
    }
    return "SELECT " + list + " FROM " + from;
  }
}
