package krpc.analysis;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import java.util.stream.Collectors;
import org.apache.calcite.rel.type.RelDataType;
import org.apache.calcite.rex.RexNode;

/** What a function takes. It casts each argument, so that DuckDB has one overload to choose. */
record Parameters(List<Kind> kinds, int required) {
  enum Kind {
    ANY,
    BOOLEAN,
    STRING,
    INT,
    BIGINT,
    DOUBLE,
    NUMBER,
    /** A number or a boolean. */
    SUMMAND,
    /** A number. An integer becomes a DOUBLE. */
    FRACTION,
    /** A date or a timestamp. */
    TIME,
    TIMESTAMP,
    /** What can be cast to the first argument's type. */
    FIRST
  }

  /** From text such as "string bigint?", in which a question mark means optional. */
  static Parameters of(String text) {
    List<String> words = text.isEmpty() ? List.of() : Arrays.asList(text.split(" "));
    return new Parameters(
        words.stream()
            .map(word -> Kind.valueOf(word.replace("?", "").toUpperCase(Locale.ROOT)))
            .toList(),
        (int) words.stream().filter(word -> !word.endsWith("?")).count());
  }

  static Refusal mismatch(String function, List<RexNode> arguments) {
    String types =
        arguments.stream()
            .map(value -> Types.name(value.getType()))
            .collect(Collectors.joining(", "));
    return new Refusal(function + " cannot take (" + types + ")");
  }

  List<RexNode> accept(String function, List<RexNode> arguments) {
    if (arguments.size() < required || arguments.size() > kinds.size()) {
      String count = required == kinds.size() ? "" + required : required + " to " + kinds.size();
      throw new Refusal(
          "%s takes %s argument%s, not %s"
              .formatted(function, count, count.equals("1") ? "" : "s", arguments.size()));
    }
    List<RexNode> accepted = new ArrayList<>();
    for (RexNode argument : arguments) {
      Kind kind = kinds.get(accepted.size());
      RelDataType type =
          kind == Kind.FIRST ? accepted.get(0).getType() : typeFor(kind, argument.getType());
      if (!takes(kind, argument) || !Coercion.canCast(argument.getType(), type)) {
        throw mismatch(function, arguments);
      }
      accepted.add(Algebra.cast(argument, type));
    }
    return accepted;
  }

  private static boolean takes(Kind kind, RexNode argument) {
    RelDataType type = argument.getType();
    return Types.isNull(type)
        || switch (kind) {
          case ANY, FIRST -> true;
          case BOOLEAN -> Types.same(type, Types.BOOLEAN);
          case STRING -> Types.isString(type);
          case INT, BIGINT -> Types.isInteger(type);
          case DOUBLE, NUMBER, FRACTION -> Types.isNumber(type);
          case SUMMAND -> Types.isNumber(type) || Types.same(type, Types.BOOLEAN);
          case TIME, TIMESTAMP -> Types.isTemporal(type) || Literals.stringValue(argument) != null;
        };
  }

  private static RelDataType typeFor(Kind kind, RelDataType type) {
    return switch (kind) {
      case ANY, FIRST -> Types.isNull(type) ? Types.INTEGER : type;
      case BOOLEAN -> Types.BOOLEAN;
      case STRING -> Types.STRING;
      case INT -> Types.INTEGER;
      case BIGINT -> Types.BIGINT;
      case DOUBLE -> Types.DOUBLE;
      case NUMBER, SUMMAND -> Types.isNumber(type) ? type : Types.BIGINT;
      case FRACTION -> Types.isWhole(type) || Types.isNull(type) ? Types.DOUBLE : type;
      case TIME -> Types.isTemporal(type) ? type : Types.TIMESTAMP;
      case TIMESTAMP -> Types.TIMESTAMP;
    };
  }
}
