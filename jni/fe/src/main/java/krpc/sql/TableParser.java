package krpc.sql;

import java.util.HashSet;
import java.util.List;
import java.util.Locale;
import java.util.Set;
import krpc.catalog.CatalogException;
import krpc.catalog.ColumnTypes;
import krpc.catalog.CsvOptions;
import krpc.catalog.Names;
import krpc.catalog.proto.ColumnPB;
import krpc.catalog.proto.ColumnTypePB;
import krpc.catalog.proto.ColumnTypePB.Kind;
import krpc.catalog.proto.CsvOptionsPB;
import krpc.catalog.proto.TablePB;

/** Parses a table's columns and clauses, which follow its name in CREATE TABLE. */
final class TableParser {
  private static final List<String> PLAIN_TYPES =
      List.of("BOOLEAN TINYINT SMALLINT INT BIGINT FLOAT DOUBLE DATE TIMESTAMP".split(" "));

  private final Tokens tokens;
  private final TablePB.Builder table;

  private TableParser(Tokens tokens, TablePB.Builder table) {
    this.tokens = tokens;
    this.table = table;
  }

  /** Fills in {@code table}, which already says whether it is external. */
  static void parse(Tokens tokens, TablePB.Builder table) throws CatalogException {
    TableParser parser = new TableParser(tokens, table);
    parser.columns();
    parser.clauses();
  }

  private void columns() throws CatalogException {
    if (tokens.accept("(")) {
      do {
        table.addColumns(column());
      } while (tokens.accept(","));
      tokens.expect(")");
    }
  }

  private void clauses() throws CatalogException {
    Token options = null;
    while (true) {
      Token start = tokens.current();
      if (table.getFormat() == TablePB.Format.OTHER && tokens.accept("STORED")) {
        table.setFormat(format());
      } else if (table.getLocation().isEmpty() && tokens.accept("LOCATION")) {
        location();
      } else if (options == null && (tokens.accept("OPTIONS") || tokens.accept("WITH"))) {
        options = start;
        options();
      } else {
        break;
      }
    }
    if (options != null && table.getFormat() == TablePB.Format.PARQUET) {
      throw options.error("options are for CSV, and this table is stored as Parquet");
    }
    if (options != null) {
      table.setFormat(TablePB.Format.CSV);
    }
    boolean filesTell = table.getExternal() && !table.getLocation().isEmpty();
    if (table.getFormat() == TablePB.Format.OTHER && !filesTell) {
      table.setFormat(TablePB.Format.PARQUET);
    }
  }

  private TablePB.Format format() throws CatalogException {
    tokens.expect("AS");
    if (tokens.accept("PARQUET")) {
      return TablePB.Format.PARQUET;
    }
    tokens.expect("CSV");
    return TablePB.Format.CSV;
  }

  private void location() throws CatalogException {
    Token start = tokens.current();
    table.setLocation(tokens.string());
    if (table.getLocation().isEmpty()) {
      throw start.error("the location is empty");
    }
  }

  private void options() throws CatalogException {
    tokens.expect("(");
    Set<String> seen = new HashSet<>();
    CsvOptionsPB.Builder csv = table.getCsvBuilder();
    do {
      Token name = tokens.current();
      option(csv);
      if (!seen.add(name.text().toLowerCase(Locale.ROOT))) {
        throw name.error("this option is given twice");
      }
      Tokens.checkAt(name, () -> CsvOptions.check(csv.build()));
    } while (tokens.accept(","));
    tokens.expect(")");
    if (csv.build().equals(CsvOptionsPB.getDefaultInstance())) {
      table.clearCsv();
    }
  }

  private void option(CsvOptionsPB.Builder csv) throws CatalogException {
    if (named("delimiter")) {
      String delimiter = tokens.string();
      csv.setDelimiter(delimiter.equals("\\t") ? "\t" : delimiter);
    } else if (named("escape")) {
      csv.setEscape(tokens.string());
    } else if (named("quote")) {
      csv.setNoQuotes(choice("quote", "\"", "").isEmpty());
    } else if (named("header")) {
      csv.setNoHeader(!truth()).setHeaderStated(!csv.getNoHeader());
    } else if (named("skip")) {
      csv.setSkipRows(tokens.number());
    } else if (named("encoding")) {
      csv.setEncoding(CsvOptions.encoding(tokens.string()));
    } else if (named("decimal")) {
      String mark = choice("decimal", ".", ",");
      csv.setDecimalComma(mark.equals(",")).setDecimalPointStated(mark.equals("."));
    } else if (named("thousands")) {
      csv.setThousands(tokens.string());
    } else if (named("date_format")) {
      csv.setDateFormat(tokens.string());
    } else if (named("null")) {
      csv.setNullText(tokens.string());
    } else {
      throw tokens.unexpected();
    }
  }

  private String choice(String option, String one, String other) throws CatalogException {
    Token start = tokens.current();
    String given = tokens.string();
    if (!given.equals(one) && !given.equals(other)) {
      throw start.error("%s must be '%s' or '%s'".formatted(option, one, other));
    }
    return given;
  }

  private boolean named(String option) throws CatalogException {
    if (!tokens.accept(option)) {
      return false;
    }
    tokens.accept("=");
    return true;
  }

  private boolean truth() throws CatalogException {
    if (tokens.accept("TRUE")) {
      return true;
    }
    tokens.expect("FALSE");
    return false;
  }

  private ColumnPB column() throws CatalogException {
    Token nameStart = tokens.current();
    String name = tokens.name("column");
    Tokens.checkAt(nameStart, () -> Names.checkColumn(name));
    Token typeStart = tokens.current();
    ColumnTypePB type = type();
    Tokens.checkAt(typeStart, () -> ColumnTypes.check(type));
    return ColumnPB.newBuilder().setName(name).setType(type).build();
  }

  private ColumnTypePB type() throws CatalogException {
    for (String kind : PLAIN_TYPES) {
      if (tokens.accept(kind)) {
        return ColumnTypes.of(Kind.valueOf(kind));
      }
    }
    if (tokens.accept("INTEGER")) {
      return ColumnTypes.of(Kind.INT);
    }
    if (tokens.accept("DECIMAL") || tokens.accept("NUMERIC")) {
      return tokens.accept("(")
          ? closed(ColumnTypes.decimal(tokens.number(), tokens.accept(",") ? tokens.number() : 0))
          : ColumnTypes.DEFAULT_DECIMAL;
    }
    if (tokens.accept("STRING") || tokens.accept("VARCHAR") || tokens.accept("TEXT")) {
      return tokens.accept("(")
          ? closed(ColumnTypes.varchar(tokens.number()))
          : ColumnTypes.of(Kind.STRING);
    }
    throw tokens.unexpected();
  }

  private ColumnTypePB closed(ColumnTypePB type) throws CatalogException {
    tokens.expect(")");
    return type;
  }
}
