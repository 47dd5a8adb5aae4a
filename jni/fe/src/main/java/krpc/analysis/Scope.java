package krpc.analysis;

import org.apache.calcite.rel.RelNode;
import org.apache.calcite.rex.RexFieldAccess;

/** What {@link DuckSql} needs to know of the SELECT that an expression is printed in. */
public interface Scope {
  /** A column of the input, as text that needs no parentheses. */
  String column(int index);

  /** A column of an enclosing query. */
  String correlated(RexFieldAccess access);

  /** A sub-query, with no parentheses around it. */
  String query(RelNode query);
}
