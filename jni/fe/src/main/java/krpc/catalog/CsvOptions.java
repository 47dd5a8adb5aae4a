package krpc.catalog;

import java.util.Locale;
import java.util.Map;
import krpc.catalog.proto.CsvOptionsPB;
import org.apache.hadoop.hive.metastore.api.Table;

/** The limits of a CSV table's options, and their form in the metastore. */
public final class CsvOptions {
  private static final int MAX_SKIP = 10_000;
  private static final String LATIN_1 = "latin-1";

  private static final String DELIMITER = "separatorChar";
  private static final String ESCAPE = "escapeChar";
  private static final String ENCODING = "serialization.encoding";
  private static final String NULL_TEXT = "serialization.null.format";

  /** Hive counts the header among them, and takes columns by position. */
  private static final String SKIPPED_LINES = "skip.header.line.count";

  private static final String HEADER = "krpc.csv.header";
  private static final String DECIMAL_COMMA = "krpc.csv.decimal_comma";
  private static final String THOUSANDS = "krpc.csv.thousands";
  private static final String DATE_FORMAT = "krpc.csv.date_format";
  private static final String NO_QUOTES = "krpc.csv.no_quotes";

  /** Release 0.1 did not store this one, which tells its tables from later ones. */
  private static final String TYPES_INFERRED = "krpc.csv.types_inferred";

  private CsvOptions() {}

  /** The value of CsvOptionsPB.encoding for any usual spelling. */
  public static String encoding(String name) {
    return switch (name.toUpperCase(Locale.ROOT).replace("-", "")) {
      case "UTF8" -> "";
      case "UTF16" -> "utf-16";
      case "LATIN1", "ISO88591", "WINDOWS1252", "CP1252" -> LATIN_1;
      default -> name;
    };
  }

  public static void check(CsvOptionsPB csv) throws CatalogException {
    require(
        csv.getDelimiter().matches("[\\t\\x01\\x1f \\p{Punct}&&[^\"]]?"),
        "delimiter must be '\\t', a space, or one ASCII punctuation mark other than \"");
    require(
        Integer.toUnsignedLong(csv.getSkipRows()) <= MAX_SKIP, "skip must be at most " + MAX_SKIP);
    require(
        csv.getEncoding().matches("|latin-1|utf-16"),
        "encoding must be 'utf-8', 'utf-16', 'latin-1' or 'windows-1252'");
    require(csv.getEscape().matches("[\"\\\\]?"), "escape must be '\"' or '\\'");
    require(csv.getThousands().matches("[,. ']?"), "thousands must be ',', '.', ' ' or ''''");
    String format = csv.getDateFormat();
    require(
        format.isEmpty()
            || format.matches("(%[dmbByY][-/., ]{0,2}){3}")
                && format.contains("%d")
                && format.matches(".*%[mbB].*")
                && format.matches(".*%[yY].*"),
        "date_format must have %d, one of %m, %b and %B, and %Y or %y, as in '%d/%m/%Y'");
    require(
        csv.getNullText().matches("\\P{Cntrl}{0,32}"),
        "null must be at most 32 printable characters");
  }

  /** As {@link #check}, for options that are complete. */
  static void checkTogether(CsvOptionsPB csv) throws CatalogException {
    check(csv);
    require(
        !csv.getThousands().equals(csv.getDecimalComma() ? "," : "."),
        "the options thousands and decimal must differ, and decimal is '.' unless it is given");
  }

  static void toHive(CsvOptionsPB csv, Table table) {
    Map<String, String> serde = table.getSd().getSerdeInfo().getParameters();
    serde.put(DELIMITER, csv.getDelimiter());
    serde.put(ENCODING, csv.getEncoding().replace(LATIN_1, "windows-1252"));
    serde.put(ESCAPE, csv.getEscape());
    serde.put(NO_QUOTES, csv.getNoQuotes() ? "true" : "");
    serde.put(TYPES_INFERRED, String.valueOf(csv.getTypesInferred()));
    serde.put(NULL_TEXT, csv.getNullText());
    serde.put(HEADER, String.valueOf(!csv.getNoHeader()));
    serde.put(DECIMAL_COMMA, csv.getDecimalComma() ? "true" : "");
    serde.put(THOUSANDS, csv.getThousands());
    serde.put(DATE_FORMAT, csv.getDateFormat());
    serde.values().removeIf(String::isEmpty);
    table.putToParameters(
        SKIPPED_LINES, String.valueOf(csv.getSkipRows() + (csv.getNoHeader() ? 0 : 1)));
  }

  /** Of a table that {@link #toHive} stored. */
  static CsvOptionsPB fromHive(Table table) {
    Map<String, String> serde = table.getSd().getSerdeInfo().getParameters();
    boolean header = Boolean.parseBoolean(serde.get(HEADER));
    int skipped = Integer.parseInt(table.getParameters().getOrDefault(SKIPPED_LINES, "0"));
    return CsvOptionsPB.newBuilder()
        .setDelimiter(serde.getOrDefault(DELIMITER, ""))
        .setNoHeader(!header)
        .setSkipRows(Math.max(0, skipped - (header ? 1 : 0)))
        .setEncoding(encoding(serde.getOrDefault(ENCODING, "")))
        .setDecimalComma(Boolean.parseBoolean(serde.get(DECIMAL_COMMA)))
        .setThousands(serde.getOrDefault(THOUSANDS, ""))
        .setDateFormat(serde.getOrDefault(DATE_FORMAT, ""))
        .setNullText(serde.getOrDefault(NULL_TEXT, ""))
        .setEscape(serde.getOrDefault(ESCAPE, ""))
        .setNoQuotes(Boolean.parseBoolean(serde.get(NO_QUOTES)))
        .setTypesInferred(Boolean.parseBoolean(serde.get(TYPES_INFERRED)))
        .setOfRelease01(!serde.containsKey(TYPES_INFERRED))
        .build();
  }

  private static void require(boolean condition, String rule) throws CatalogException {
    if (!condition) {
      throw CatalogException.invalid(rule);
    }
  }
}
