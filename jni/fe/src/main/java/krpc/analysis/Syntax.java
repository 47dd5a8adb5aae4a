package krpc.analysis;

import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Locale;
import java.util.stream.Collectors;
import krpc.catalog.Names;
import org.apache.calcite.sql.SqlBinaryOperator;
import org.apache.calcite.sql.SqlCall;
import org.apache.calcite.sql.SqlCharStringLiteral;
import org.apache.calcite.sql.SqlDataTypeSpec;
import org.apache.calcite.sql.SqlIdentifier;
import org.apache.calcite.sql.SqlKind;
import org.apache.calcite.sql.SqlLiteral;
import org.apache.calcite.sql.SqlNode;
import org.apache.calcite.sql.SqlNumericLiteral;
import org.apache.calcite.sql.SqlUnresolvedFunction;

/** Questions about the parse tree. */
final class Syntax {
  private Syntax() {}

  /** The operands of {@code a OR b OR c}, for example, found without recursion. */
  static List<SqlNode> chain(SqlCall call) {
    List<SqlNode> operands = new ArrayList<>();
    SqlNode rest = call;
    while (rest instanceof SqlCall link && link.getOperator() == call.getOperator()) {
      operands.add(link.operand(1));
      rest = link.operand(0);
    }
    operands.add(rest);
    Collections.reverse(operands);
    return operands;
  }

  /** The name of a plain call of a function, or else nothing. */
  static String functionName(SqlNode node) {
    return node instanceof SqlCall call
            && call.getOperator() instanceof SqlUnresolvedFunction function
        ? String.join(".", function.getNameAsId().names)
        : "";
  }

  /** A name of one part, or else null. */
  static String simpleName(SqlNode node) {
    return node instanceof SqlIdentifier name && name.isSimple() ? name.getSimple() : null;
  }

  /** The value of a string literal, or else null. */
  static String string(SqlNode node) {
    return node instanceof SqlCharStringLiteral literal ? literal.getValueAs(String.class) : null;
  }

  /** The position, from 0, that a number in GROUP BY or ORDER BY stands for, or else -1. */
  static int ordinal(SqlNode node, int columns) {
    if (!(node instanceof SqlNumericLiteral number) || !number.isInteger()) {
      return -1;
    }
    double position = number.bigDecimalValue().doubleValue();
    if (position < 1 || position > columns) {
      throw new Refusal("a column's position must be from 1 to " + columns).at(node);
    }
    return (int) position - 1;
  }

  /** For saying what is not supported. */
  static String describe(SqlNode node) {
    return switch (node.getKind()) {
      case COLLECTION_TABLE -> "a table function";
      case ROW -> "a row value";
      case LITERAL_CHAIN -> "a string right after another";
      default -> node instanceof SqlCall call ? call.getOperator().getName() : node.getKind().sql;
    };
  }

  /** The type that a cast gives, in any of its spellings. */
  static String typeName(SqlCall cast) {
    SqlNode type = cast.operand(1);
    return simpleName(type instanceof SqlDataTypeSpec spec ? spec.getTypeName() : type);
  }

  /** Of a result column that has no alias. Only a bare column gives a name that needs no quotes. */
  static String columnName(SqlNode node) {
    if (node instanceof SqlIdentifier name) {
      return name.names.get(name.names.size() - 1);
    }
    StringBuilder name = new StringBuilder();
    for (int c : text(node).toLowerCase(Locale.ROOT).codePoints().toArray()) {
      if (name.length() + Character.charCount(c) > Names.MAX_LENGTH) {
        break;
      }
      name.appendCodePoint(Character.isISOControl(c) ? ' ' : c);
    }
    return name.toString().strip();
  }

  private static String text(SqlNode node) {
    if (node instanceof SqlIdentifier name) {
      return name.isStar() ? "*" : String.join(".", name.names);
    } else if (node instanceof SqlLiteral literal) {
      return string(node) != null ? "'" + string(node) + "'" : String.valueOf(literal.getValue());
    }
    if (!(node instanceof SqlCall call) || node.isA(SqlKind.QUERY)) {
      return node.isA(SqlKind.QUERY) ? "(subquery)" : "...";
    }
    return switch (call.getKind()) {
      case OVER, FILTER, IGNORE_NULLS, RESPECT_NULLS, SCALAR_QUERY -> text(call.operand(0));
      case CAST, SAFE_CAST, ITEM -> "cast(" + text(call.operand(0)) + " as " + typeName(call) + ")";
      case CASE, AND, OR -> call.getKind().name();
      default -> callText(call);
    };
  }

  private static String callText(SqlCall call) {
    String name = call.getOperator().getName();
    if (call.getOperator() instanceof SqlBinaryOperator) {
      return "(" + text(call.operand(0)) + " " + name + " " + text(call.operand(1)) + ")";
    }
    String arguments =
        call.getOperandList().stream().map(Syntax::text).collect(Collectors.joining(", "));
    return name
        + (call.getFunctionQuantifier() == null
            ? "("
            : "(" + call.getFunctionQuantifier().getValue() + " ")
        + arguments
        + ")";
  }
}
