package krpc.analysis;

import java.time.DateTimeException;
import java.time.LocalDateTime;
import java.time.temporal.ChronoUnit;
import java.util.EnumMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import krpc.catalog.Names;
import org.apache.calcite.rel.type.RelDataType;
import org.apache.calcite.rex.RexNode;
import org.apache.calcite.sql.SqlCall;
import org.apache.calcite.sql.SqlKind;
import org.apache.calcite.sql.SqlNode;

/** Adds an interval to a date or a timestamp, which is all that an interval is good for here. */
final class Intervals {
  /** The parts of DuckDB's intervals, in the order in which it adds them. */
  private enum Part {
    MONTHS(ChronoUnit.MONTHS, Types.INTEGER),
    DAYS(ChronoUnit.DAYS, Types.INTEGER),
    MICROSECONDS(ChronoUnit.MICROS, Types.BIGINT);

    final ChronoUnit unit;
    final RelDataType type;

    Part(ChronoUnit unit, RelDataType type) {
      this.unit = unit;
      this.type = type;
    }
  }

  private record Unit(Part part, long size) {}

  private static final Map<String, Unit> UNITS =
      Map.of(
          "year", new Unit(Part.MONTHS, 12),
          "quarter", new Unit(Part.MONTHS, 3),
          "month", new Unit(Part.MONTHS, 1),
          "week", new Unit(Part.DAYS, 7),
          "day", new Unit(Part.DAYS, 1),
          "hour", new Unit(Part.MICROSECONDS, 3_600_000_000L),
          "minute", new Unit(Part.MICROSECONDS, 60_000_000),
          "second", new Unit(Part.MICROSECONDS, 1_000_000),
          "millisecond", new Unit(Part.MICROSECONDS, 1000),
          "microsecond", new Unit(Part.MICROSECONDS, 1));

  private Intervals() {}

  static boolean isUnit(String word) {
    return unit(word) != null;
  }

  static boolean isInterval(SqlNode node) {
    return Syntax.functionName(node).equals(Respelling.INTERVAL);
  }

  /** {@code sign} is 1 to add, and -1 to subtract. */
  static RexNode add(RexNode start, int sign, SqlCall interval, ExpressionBinder binder) {
    RexNode time = Parameters.of("timestamp").accept("adding an interval", List.of(start)).get(0);
    String text = Syntax.string(interval.operand(0));
    String unitName = interval.operandCount() == 2 ? Syntax.string(interval.operand(1)) : "";
    if (text != null) {
      for (Map.Entry<Part, Long> part : parse(text + " " + unitName, sign).entrySet()) {
        time = add(time, part.getKey(), Literals.integer(part.getValue(), Types.BIGINT));
      }
      return time;
    }
    Unit unit = unit(unitName);
    if (unit == null) {
      throw new Refusal("this interval needs a unit, such as DAY").at(interval);
    }
    List<RexNode> count = List.of(binder.bind(interval.operand(0)));
    return add(
        time,
        unit.part,
        Arithmetic.apply(
            SqlKind.TIMES,
            Parameters.of("bigint").accept("INTERVAL", count).get(0),
            Literals.integer(sign * unit.size, Types.BIGINT)));
  }

  private static RexNode add(RexNode time, Part part, RexNode count) {
    LocalDateTime start = Literals.temporalValue(time);
    if (start != null && Literals.isInteger(count)) {
      try {
        LocalDateTime sum = start.plus(Literals.exactValue(count).longValue(), part.unit);
        RexNode folded = Literals.temporal(sum, Types.TIMESTAMP);
        if (folded != null) {
          return folded;
        }
      } catch (DateTimeException | ArithmeticException e) {
        throw new Refusal("this interval is too long");
      }
    }
    return DuckFunction.addInterval(
        time, Algebra.cast(count, part.type), part.name().toLowerCase(Locale.ROOT));
  }

  private static Map<Part, Long> parse(String text, int sign) {
    String[] words = text.strip().toLowerCase(Locale.ROOT).split("\\s+");
    Map<Part, Long> parts = new EnumMap<>(Part.class);
    try {
      for (int i = 0; i < words.length; i += 2) {
        Unit unit = i + 1 < words.length ? unit(words[i + 1]) : null;
        if (unit == null) {
          throw unreadable(text);
        }
        parts.merge(
            unit.part,
            Math.multiplyExact(Long.parseLong(words[i]), sign * unit.size),
            Math::addExact);
      }
    } catch (NumberFormatException | ArithmeticException e) {
      throw unreadable(text);
    }
    return parts;
  }

  private static Refusal unreadable(String text) {
    return new Refusal(
        "the interval "
            + Names.quoted(text.strip())
            + " is not whole numbers and units, as in '1 year 2 days'");
  }

  private static Unit unit(String word) {
    return UNITS.get(word.endsWith("s") ? word.substring(0, word.length() - 1) : word);
  }
}
