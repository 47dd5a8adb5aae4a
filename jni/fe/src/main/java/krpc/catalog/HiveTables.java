package krpc.catalog;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import krpc.catalog.proto.ColumnPB;
import krpc.catalog.proto.CsvOptionsPB;
import krpc.catalog.proto.TablePB;
import org.apache.hadoop.hive.metastore.api.FieldSchema;
import org.apache.hadoop.hive.metastore.api.SerDeInfo;
import org.apache.hadoop.hive.metastore.api.StorageDescriptor;
import org.apache.hadoop.hive.metastore.api.Table;

/** Tables to and from Hive's form. */
final class HiveTables {
  private record Storage(String input, String output, String serde) {}

  private static final Map<TablePB.Format, Storage> STORAGE =
      Map.of(
          TablePB.Format.PARQUET,
          new Storage(
              "org.apache.hadoop.hive.ql.io.parquet.MapredParquetInputFormat",
              "org.apache.hadoop.hive.ql.io.parquet.MapredParquetOutputFormat",
              "org.apache.hadoop.hive.ql.io.parquet.serde.ParquetHiveSerDe"),
          TablePB.Format.CSV,
          new Storage(
              "org.apache.hadoop.mapred.TextInputFormat",
              "org.apache.hadoop.hive.ql.io.HiveIgnoreKeyTextOutputFormat",
              "org.apache.hadoop.hive.serde2.OpenCSVSerde"));

  /**
   * Hive takes only a folder as a location. A table over one file keeps it in this parameter, and
   * other programs see an empty table rather than the file's neighbours.
   */
  static final String FILE = "krpc.file";

  private static final String ID = "krpc.id";
  private static final String EXTERNAL = "EXTERNAL";
  private static final String EXTERNAL_TYPE = "EXTERNAL_TABLE";

  private HiveTables() {}

  static Table toHive(TablePB table, String folder) {
    Storage storage = STORAGE.get(table.getFormat());
    StorageDescriptor descriptor = new StorageDescriptor();
    for (ColumnPB column : table.getColumnsList()) {
      descriptor.addToCols(
          new FieldSchema(column.getName(), ColumnTypes.toText(column.getType()), null));
    }
    descriptor.setLocation(folder);
    descriptor.setInputFormat(storage.input());
    descriptor.setOutputFormat(storage.output());
    descriptor.setSerdeInfo(new SerDeInfo(null, storage.serde(), new HashMap<>()));

    Table result = new Table();
    result.setDbName(table.getName().getDatabase());
    result.setTableName(table.getName().getTable());
    result.setSd(descriptor);
    result.setPartitionKeys(new ArrayList<>());
    result.setTableType(table.getExternal() ? EXTERNAL_TYPE : "MANAGED_TABLE");
    if (table.getExternal()) {
      // With the type alone, Hive stores the table as managed and deletes its files with it.
      result.putToParameters(EXTERNAL, "TRUE");
    }
    // Or the metastore records sizes of files, which nothing keeps up to date.
    result.putToParameters("DO_NOT_UPDATE_STATS", "true");
    if (!folder.equals(table.getLocation())) {
      result.putToParameters(FILE, table.getLocation());
    }
    result.putToParameters(ID, table.getId());
    if (table.getFormat() == TablePB.Format.CSV) {
      CsvOptions.toHive(table.getCsv(), result);
    }
    return result;
  }

  static TablePB fromHive(Table table) {
    Map<String, String> parameters = Objects.requireNonNullElse(table.getParameters(), Map.of());
    StorageDescriptor descriptor =
        Objects.requireNonNullElseGet(table.getSd(), StorageDescriptor::new);
    TablePB.Builder result =
        TablePB.newBuilder()
            .setName(Names.table(table.getDbName(), table.getTableName()))
            .setExternal(isExternal(table.getTableType(), parameters))
            .setId(parameters.getOrDefault(ID, "made at " + table.getCreateTime()))
            .setForeign(!parameters.containsKey(ID))
            .setLocation(
                parameters.getOrDefault(FILE, Objects.toString(descriptor.getLocation(), "")));
    addColumns(descriptor.getCols(), result);
    addColumns(table.getPartitionKeys(), result);

    String other = otherFormat(table, descriptor, parameters);
    if (!other.isEmpty()) {
      return result.setOtherFormat(other).build();
    }
    if (isStoredAs(TablePB.Format.PARQUET, descriptor)) {
      return result.setFormat(TablePB.Format.PARQUET).build();
    }
    CsvOptionsPB csv = CsvOptions.fromHive(table);
    if (!csv.equals(CsvOptionsPB.getDefaultInstance())) {
      result.setCsv(csv);
    }
    return result.setFormat(TablePB.Format.CSV).build();
  }

  /** What a table is, if reading its files would not give the rows that Hive gives. */
  private static String otherFormat(
      Table table, StorageDescriptor descriptor, Map<String, String> parameters) {
    if (Objects.toString(descriptor.getLocation(), "").isEmpty() || !descriptor.isSetSerdeInfo()) {
      return "a view";
    }
    for (String key : List.of("storage_handler", "table_type", "spark.sql.sources.provider")) {
      if (!parameters.getOrDefault(key, "parquet").equalsIgnoreCase("parquet")) {
        return "stored by " + Names.quoted(parameters.get(key));
      }
    }
    Map<String, String> serde =
        Objects.requireNonNullElse(descriptor.getSerdeInfo().getParameters(), Map.of());
    for (String key : List.of("transactional", "parquet.column.index.access")) {
      if (Boolean.parseBoolean(parameters.getOrDefault(key, serde.get(key)))) {
        return "set to " + key;
      }
    }
    // Hive has its own rules for backslashes, empty fields and line breaks in text.
    boolean ourCsv = isStoredAs(TablePB.Format.CSV, descriptor) && parameters.containsKey(ID);
    if (!ourCsv && !isStoredAs(TablePB.Format.PARQUET, descriptor)) {
      return "read by Hive's %s and %s"
          .formatted(descriptor.getInputFormat(), descriptor.getSerdeInfo().getSerializationLib());
    }
    return table.getPartitionKeysSize() > 0 ? "partitioned in the metastore" : "";
  }

  private static boolean isStoredAs(TablePB.Format format, StorageDescriptor descriptor) {
    return STORAGE.get(format).input().equals(descriptor.getInputFormat())
        && STORAGE.get(format).serde().equals(descriptor.getSerdeInfo().getSerializationLib());
  }

  private static boolean isExternal(String type, Map<String, String> parameters) {
    // A 4.x server stores a managed table as an external one that owns its files.
    if (Boolean.parseBoolean(parameters.get("TRANSLATED_TO_EXTERNAL"))
        && Boolean.parseBoolean(parameters.get("external.table.purge"))) {
      return false;
    }
    return EXTERNAL_TYPE.equals(type) || Boolean.parseBoolean(parameters.get(EXTERNAL));
  }

  private static void addColumns(List<FieldSchema> fields, TablePB.Builder table) {
    for (FieldSchema field : Objects.requireNonNullElse(fields, List.<FieldSchema>of())) {
      table
          .addColumnsBuilder()
          .setName(field.getName())
          .setType(ColumnTypes.fromText(field.getType()));
    }
  }
}
