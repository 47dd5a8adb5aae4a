package krpc.analysis;

import java.util.ArrayList;
import java.util.List;
import org.apache.calcite.rel.RelNode;
import org.apache.calcite.sql.SqlIdentifier;
import org.apache.calcite.sql.SqlNode;

/** A bound query and the names of its columns. */
record Relation(RelNode node, List<String> names) {
  /** Names the first columns anew. */
  Relation renamed(List<SqlNode> aliases) {
    if (aliases.size() > names.size()) {
      throw new Refusal("%s names are given to %s columns".formatted(aliases.size(), names.size()))
          .at(aliases.get(0));
    }
    List<String> result = new ArrayList<>(names);
    for (int i = 0; i < aliases.size(); i++) {
      result.set(i, ((SqlIdentifier) aliases.get(i)).getSimple());
    }
    return new Relation(node, result);
  }
}
