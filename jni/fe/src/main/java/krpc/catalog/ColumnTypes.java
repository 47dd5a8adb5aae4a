package krpc.catalog;

import java.util.Arrays;
import java.util.Locale;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import krpc.catalog.proto.ColumnTypePB;
import krpc.catalog.proto.ColumnTypePB.Kind;

/** The limits of types, and their text, which is the metastore's and also DESCRIBE's. */
public final class ColumnTypes {
  private static final int MAX_PRECISION = 38;
  private static final int MAX_LENGTH = 65_535;
  private static final Pattern DECIMAL = Pattern.compile("decimal\\((\\d{1,2}), *(\\d{1,2})\\)");
  private static final Pattern VARCHAR = Pattern.compile("varchar\\((\\d{1,5})\\)");

  /** What a bare DECIMAL means in a statement, as in DuckDB. */
  public static final ColumnTypePB DEFAULT_DECIMAL = decimal(18, 3);

  private ColumnTypes() {}

  public static ColumnTypePB of(Kind kind) {
    return ColumnTypePB.newBuilder().setKind(kind).build();
  }

  public static ColumnTypePB decimal(int precision, int scale) {
    return of(Kind.DECIMAL).toBuilder().setPrecision(precision).setScale(scale).build();
  }

  public static ColumnTypePB varchar(int length) {
    return of(Kind.VARCHAR).toBuilder().setLength(length).build();
  }

  /** Throws unless a new table may have this type. */
  public static void check(ColumnTypePB type) throws CatalogException {
    switch (type.getKind()) {
      case DECIMAL -> {
        checkRange("the precision of a DECIMAL", type.getPrecision(), 1, MAX_PRECISION);
        checkRange("the scale of this DECIMAL", type.getScale(), 0, type.getPrecision());
      }
      case VARCHAR -> checkRange("the length of a string", type.getLength(), 1, MAX_LENGTH);
      case OTHER, UNRECOGNIZED -> throw CatalogException.invalid("a column has no known type");
      default -> {}
    }
  }

  public static String toText(ColumnTypePB type) {
    return switch (type.getKind()) {
      case DECIMAL -> "decimal(" + type.getPrecision() + "," + type.getScale() + ")";
      case VARCHAR -> "varchar(" + type.getLength() + ")";
      case OTHER -> type.getOtherName();
      default -> type.getKind().name().toLowerCase(Locale.ROOT);
    };
  }

  static ColumnTypePB fromText(String text) {
    String lower = text.toLowerCase(Locale.ROOT);
    if (lower.equals("decimal")) {
      return decimal(10, 0); // What Hive means by it.
    }
    Matcher decimal = DECIMAL.matcher(lower);
    if (decimal.matches()) {
      return decimal(Integer.parseInt(decimal.group(1)), Integer.parseInt(decimal.group(2)));
    }
    Matcher varchar = VARCHAR.matcher(lower);
    if (varchar.matches()) {
      return varchar(Integer.parseInt(varchar.group(1)));
    }
    return Arrays.stream(Kind.values())
        .filter(kind -> kind != Kind.UNRECOGNIZED)
        .map(ColumnTypes::of)
        .filter(type -> toText(type).equals(lower))
        .findFirst()
        .orElse(ColumnTypePB.newBuilder().setOtherName(text).build());
  }

  private static void checkRange(String what, int value, int least, int most)
      throws CatalogException {
    if (value < least || value > most) {
      throw CatalogException.invalid(what + " must be from " + least + " to " + most);
    }
  }
}
