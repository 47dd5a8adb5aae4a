package krpc.optimizer;

import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import krpc.catalog.proto.DataFilePB;
import org.apache.parquet.format.ColumnChunk;
import org.apache.parquet.format.ColumnMetaData;
import org.apache.parquet.format.CompressionCodec;
import org.apache.parquet.format.DictionaryPageHeader;
import org.apache.parquet.format.Encoding;
import org.apache.parquet.format.FileMetaData;
import org.apache.parquet.format.PageHeader;
import org.apache.parquet.format.PageType;
import org.apache.parquet.format.RowGroup;
import org.apache.parquet.format.SchemaElement;
import org.apache.parquet.format.Statistics;
import org.apache.parquet.format.Type;
import org.apache.parquet.format.Util;

/** Makes a Parquet file of 64-bit integers, with a footer and page headers but no values. */
final class ParquetFile {
  private static final byte[] MAGIC = "PAR1".getBytes(StandardCharsets.US_ASCII);

  /** A column in a row group. It has a dictionary unless {@code entries} is 0. */
  record Chunk(long min, long max, long nulls, int entries) {
    static Chunk between(long min, long max) {
      return new Chunk(min, max, 0, 0);
    }
  }

  private final List<SchemaElement> schema = new ArrayList<>();
  private final List<RowGroup> groups = new ArrayList<>();
  private final ByteArrayOutputStream pages = new ByteArrayOutputStream();

  ParquetFile(List<String> columns) {
    schema.add(new SchemaElement("root").setNum_children(columns.size()));
    columns.forEach(name -> schema.add(new SchemaElement(name).setType(Type.INT64)));
    pages.writeBytes(MAGIC);
  }

  SchemaElement column(int position) {
    return schema.get(1 + position);
  }

  /** Each chunk takes {@code bytes}. */
  ParquetFile rowGroup(long rows, int bytes, Chunk... chunks) throws IOException {
    List<ColumnChunk> columns = new ArrayList<>();
    for (Chunk chunk : chunks) {
      List<String> path = List.of(column(columns.size()).name);
      ColumnMetaData column =
          new ColumnMetaData(
              Type.INT64,
              List.of(Encoding.PLAIN),
              path,
              CompressionCodec.UNCOMPRESSED,
              rows,
              bytes,
              bytes,
              pages.size());
      column.setStatistics(
          new Statistics()
              .setMin_value(littleEndian(chunk.min()))
              .setMax_value(littleEndian(chunk.max()))
              .setNull_count(chunk.nulls()));
      if (chunk.entries() > 0) {
        column.setDictionary_page_offset(pages.size());
        PageHeader header = new PageHeader(PageType.DICTIONARY_PAGE, 8 * chunk.entries(), bytes);
        header.setDictionary_page_header(new DictionaryPageHeader(chunk.entries(), Encoding.PLAIN));
        Util.writePageHeader(header, pages);
      }
      pages.writeBytes(new byte[bytes]);
      columns.add(new ColumnChunk(0).setMeta_data(column));
    }
    groups.add(new RowGroup(columns, bytes, rows));
    return this;
  }

  byte[] footer() throws IOException {
    ByteArrayOutputStream footer = new ByteArrayOutputStream();
    long rows = groups.stream().mapToLong(group -> group.num_rows).sum();
    Util.writeFileMetaData(new FileMetaData(1, schema, rows, groups), footer);
    return footer.toByteArray();
  }

  DataFilePB write(Path path) throws IOException {
    return write(path, footer());
  }

  DataFilePB write(Path path, byte[] footer) throws IOException {
    ByteBuffer file =
        ByteBuffer.allocate(pages.size() + footer.length + 8).order(ByteOrder.LITTLE_ENDIAN);
    Files.write(
        path, file.put(pages.toByteArray()).put(footer).putInt(footer.length).put(MAGIC).array());
    return DataFilePB.newBuilder().setPath("file:" + path).setSize(file.capacity()).build();
  }

  private static byte[] littleEndian(long value) {
    return ByteBuffer.allocate(8).order(ByteOrder.LITTLE_ENDIAN).putLong(value).array();
  }
}
