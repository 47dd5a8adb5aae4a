package krpc.analysis;

import java.math.BigDecimal;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import krpc.catalog.Names;
import org.apache.calcite.rel.type.RelDataType;
import org.apache.calcite.rex.RexNode;
import org.apache.calcite.sql.SqlKind;
import org.apache.calcite.sql.fun.SqlStdOperatorTable;

/** The scalar functions that queries may call. Each gives the same answer on every host. */
final class Functions {
  private record Entry(Parameters parameters, Body body) {}

  @FunctionalInterface
  private interface Body {
    RexNode call(String name, List<RexNode> arguments);
  }

  private static final String DATE_PARTS =
      "year quarter month week day hour minute second millisecond microsecond decade century"
          + " dayofweek dayofmonth dayofyear isodow isoyear";
  private static final Set<String> EXTRACTED = Set.of((DATE_PARTS + " dow doy").split(" "));
  private static final Map<String, Entry> ENTRIES = new HashMap<>();

  static {
    add("upper lower reverse md5", "string", Types.STRING);
    add("trim ltrim rtrim", "string string?", Types.STRING);
    add("substring substr", "string bigint bigint?", Types.STRING);
    add("left right repeat", "string bigint", Types.STRING);
    add("lpad rpad", "string int string", Types.STRING);
    add("replace translate", "string string string", Types.STRING);
    add("split_part", "string string bigint", Types.STRING);
    add("regexp_replace", "string string string string?", Types.STRING);
    add("regexp_extract", "string string int?", Types.STRING);
    add("chr", "int", Types.STRING);
    add("length char_length character_length strlen", "string", Types.BIGINT);
    add("strpos instr", "string string", Types.BIGINT);
    add("ascii", "string", Types.INTEGER);
    add("contains starts_with ends_with", "string string", Types.BOOLEAN);
    add("regexp_matches regexp_full_match", "string string string?", Types.BOOLEAN);
    add(
        "position",
        "string string",
        (name, values) ->
            DuckFunction.call("strpos", Types.BIGINT, List.of(values.get(1), values.get(0))));

    add(
        "sqrt cbrt exp ln log log2 log10 sin cos tan asin acos atan degrees radians",
        "double",
        Types.DOUBLE);
    add("power pow atan2", "double double", Types.DOUBLE);
    add("pi", "", Types.DOUBLE);
    add("isnan isinf isfinite", "double", Types.BOOLEAN);
    add("sign", "number", Types.TINYINT);
    add(
        "abs",
        "number",
        (name, values) -> DuckFunction.call(name, values.get(0).getType(), values));
    add("floor ceil ceiling", "fraction", Functions::round);
    add("round trunc", "number int?", Functions::round);
    add(
        "mod",
        "number number",
        (name, values) -> Arithmetic.apply(SqlKind.MOD, values.get(0), values.get(1)));

    add(DATE_PARTS, "time", Types.BIGINT);
    add("epoch", "time", Types.DOUBLE);
    add("dayname monthname", "time", Types.STRING);
    add("last_day", "time", Types.DATE);
    add("make_date", "bigint bigint bigint", Types.DATE);
    add("strftime", "time string", Types.STRING);
    // DuckDB rewrites a comparison with a bare date_trunc, and <> then keeps the NULLs.
    add(
        "date_trunc",
        "string timestamp",
        (name, values) -> call("least", List.of(DuckFunction.call(name, Types.TIMESTAMP, values))));
    add("date_diff datediff", "string timestamp timestamp", Types.BIGINT);
    add("extract date_part", "string time", Functions::extract);
  }

  private Functions() {}

  private static void add(String names, String parameters, RelDataType type) {
    add(names, parameters, (name, arguments) -> DuckFunction.call(name, type, arguments));
  }

  private static void add(String names, String parameters, Body body) {
    for (String name : names.split(" ")) {
      ENTRIES.put(name, new Entry(Parameters.of(parameters), body));
    }
  }

  static RexNode call(String name, List<RexNode> arguments) {
    return switch (name) {
      case "coalesce" -> coalesce(counted(name, arguments, 1, Integer.MAX_VALUE));
      case "ifnull" -> coalesce(counted(name, arguments, 2, 2));
      case "nullif" -> nullIf(counted(name, arguments, 2, 2).get(0), arguments.get(1));
      case "date" -> Casts.cast(counted(name, arguments, 1, 1).get(0), name, false);
      case "if" ->
          caseOf(
              counted(name, arguments, 3, 3).subList(0, 1),
              arguments.subList(1, 2),
              arguments.get(2));
      case "greatest", "least" -> {
        RelDataType type = Coercion.common(counted(name, arguments, 1, Integer.MAX_VALUE));
        yield DuckFunction.call(name, type, Coercion.castAll(arguments, type));
      }
      case "concat", "concat_ws" -> {
        counted(name, arguments, name.equals("concat") ? 1 : 2, Integer.MAX_VALUE);
        yield DuckFunction.call(name, Types.STRING, Coercion.castAll(arguments, Types.STRING));
      }
      default -> {
        Entry entry = ENTRIES.get(name);
        if (entry == null) {
          throw Refusal.unsupported("the function " + Names.quoted(name));
        }
        yield entry.body.call(name, entry.parameters.accept(name, arguments));
      }
    };
  }

  static RexNode coalesce(List<RexNode> values) {
    RelDataType type = Coercion.common(values);
    return values.size() == 1
        ? values.get(0)
        : Algebra.REX.makeCall(type, SqlStdOperatorTable.COALESCE, Coercion.castAll(values, type));
  }

  static RexNode caseOf(List<RexNode> conditions, List<RexNode> results, RexNode otherwise) {
    List<RexNode> all = new ArrayList<>(List.of(otherwise));
    all.addAll(results);
    RelDataType type = Coercion.common(all);
    List<RexNode> operands = new ArrayList<>();
    for (int i = 0; i < conditions.size(); i++) {
      operands.add(Coercion.toBoolean(conditions.get(i)));
      operands.add(Algebra.cast(results.get(i), type));
    }
    operands.add(Algebra.cast(otherwise, type));
    return Algebra.REX.makeCall(type, SqlStdOperatorTable.CASE, operands);
  }

  private static RexNode nullIf(RexNode value, RexNode other) {
    RexNode equal = Coercion.compare(SqlStdOperatorTable.EQUALS, value, other);
    return caseOf(List.of(equal), List.of(Literals.nullOf(Types.NULL)), value);
  }

  private static List<RexNode> counted(String name, List<RexNode> arguments, int least, int most) {
    if (arguments.size() < least || arguments.size() > most) {
      throw Parameters.mismatch(name, arguments);
    }
    return arguments;
  }

  private static RexNode round(String name, List<RexNode> arguments) {
    RelDataType type = arguments.get(0).getType();
    if (Types.isDecimal(type)) {
      BigDecimal digits =
          arguments.size() == 1 ? BigDecimal.ZERO : Literals.exactValue(arguments.get(1));
      if (digits == null) {
        throw new Refusal(name + " of a decimal needs a literal number of digits");
      }
      type =
          Types.decimal(
              type.getPrecision(), Math.max(0, Math.min(digits.intValue(), type.getScale())));
    }
    return DuckFunction.call(name, type, arguments);
  }

  private static RexNode extract(String name, List<RexNode> arguments) {
    String written = Literals.stringValue(arguments.get(0));
    if (written == null) {
      throw new Refusal(name + " needs a literal name of a part");
    }
    String part = written.toLowerCase(Locale.ROOT).replaceFirst("s$", "");
    if (part.equals("epoch")) {
      return call(part, arguments.subList(1, 2));
    }
    if (!EXTRACTED.contains(part)) {
      throw Refusal.unsupported("the date part " + Names.quoted(written));
    }
    return call(
        part.equals("dow") ? "dayofweek" : part.equals("doy") ? "dayofyear" : part,
        arguments.subList(1, 2));
  }
}
