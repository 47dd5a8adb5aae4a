package krpc.optimizer;

import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.RandomAccessFile;
import java.math.BigInteger;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import org.apache.parquet.format.ColumnMetaData;
import org.apache.parquet.format.ConvertedType;
import org.apache.parquet.format.Encoding;
import org.apache.parquet.format.FileMetaData;
import org.apache.parquet.format.PageHeader;
import org.apache.parquet.format.PageType;
import org.apache.parquet.format.RowGroup;
import org.apache.parquet.format.SchemaElement;
import org.apache.parquet.format.Statistics;
import org.apache.parquet.format.TimeUnit;
import org.apache.parquet.format.Type;
import shaded.parquet.org.apache.thrift.TBase;
import shaded.parquet.org.apache.thrift.TException;
import shaded.parquet.org.apache.thrift.protocol.TCompactProtocol;
import shaded.parquet.org.apache.thrift.transport.TIOStreamTransport;

/** Reads a Parquet file's footer, and the headers of one row group's dictionaries. */
final class FooterReader {
  static final int MAX_FOOTER_BYTES = 8 << 20;

  // "PAR1".
  private static final int MAGIC = 0x31524150;
  private static final int PAGE_HEADER_BYTES = 64;
  // Writers commonly stop adding to a dictionary at 1 MiB.
  private static final int FULL_DICTIONARY_BYTES = 1_000_000;
  private static final double MILLIS_PER_DAY = 86_400_000;

  private long bytesRead;

  /** In all calls so far. */
  long bytesRead() {
    return bytesRead;
  }

  /** Empty if the file cannot be read or makes no sense: the scan will say why. */
  Optional<Footer> read(String path) {
    try {
      if (!Files.isRegularFile(Path.of(path))) {
        return Optional.empty();
      }
      try (RandomAccessFile file = new RandomAccessFile(path, "r")) {
        ByteBuffer tail = littleEndian(bytesAt(file, file.length() - 8, 8));
        int length = tail.getInt();
        if (tail.getInt() != MAGIC || length <= 0 || length > MAX_FOOTER_BYTES) {
          return Optional.empty();
        }
        FileMetaData metadata = new FileMetaData();
        decode(bytesAt(file, file.length() - 8 - length, length), metadata);
        return Optional.of(summarize(file, metadata));
      }
    } catch (IOException | TException | RuntimeException | StackOverflowError e) {
      // Thrift recurses without a limit to skip fields that it does not know.
      return Optional.empty();
    }
  }

  private Footer summarize(RandomAccessFile file, FileMetaData metadata) throws IOException {
    List<Footer.RowGroup> groups = new ArrayList<>();
    long rows = 0;
    for (RowGroup group : metadata.row_groups) {
      rows = Math.addExact(rows, group.num_rows);
      if (group.num_rows < 0) {
        throw new IOException("a negative count of rows");
      }
      long bytes = group.columns.stream().mapToLong(c -> c.meta_data.total_compressed_size).sum();
      groups.add(new Footer.RowGroup(group.num_rows, Math.max(0, Math.min(bytes, file.length()))));
    }
    Map<String, Footer.Column> columns = new HashMap<>();
    if (rows > 0) {
      RowGroup largest =
          metadata.row_groups.stream().max(Comparator.comparingLong(g -> g.num_rows)).orElseThrow();
      List<SchemaElement> leaves =
          metadata.schema.stream().skip(1).filter(e -> e.num_children == 0).toList();
      for (int i = 0; i < leaves.size(); i++) {
        ColumnMetaData chunk = largest.columns.get(i).meta_data;
        if (chunk.path_in_schema.size() == 1) {
          int position = i;
          List<ColumnMetaData> chunks =
              metadata.row_groups.stream().map(g -> g.columns.get(position).meta_data).toList();
          SchemaElement leaf = leaves.get(i);
          columns.put(leaf.name.toLowerCase(Locale.ROOT), column(file, leaf, chunks, chunk));
        }
      }
    }
    return new Footer(groups, columns);
  }

  private Footer.Column column(
      RandomAccessFile file, SchemaElement leaf, List<ColumnMetaData> chunks, ColumnMetaData one) {
    double min = Double.NaN;
    double max = Double.NaN;
    double nulls = 0;
    for (ColumnMetaData chunk : chunks) {
      double low = bound(leaf, chunk.statistics, false);
      double high = bound(leaf, chunk.statistics, true);
      min = Double.isNaN(min) || low < min ? low : min;
      max = Double.isNaN(max) || high > max ? high : max;
      nulls += chunk.isSetStatistics() ? chunk.statistics.null_count : 0;
    }

    double values =
        Math.max(1, one.num_values - (one.isSetStatistics() ? one.statistics.null_count : 0));
    double distinct = Double.NaN;
    double bytes = one.total_uncompressed_size / values;
    PageHeader page = dictionary(file, one);
    if (page != null && page.dictionary_page_header.num_values > 0) {
      double entries = page.dictionary_page_header.num_values;
      // Each string has a length of 4 bytes.
      bytes = page.uncompressed_page_size / entries - 4;
      distinct = outgrewDictionary(one, page) ? Double.NaN : entries;
    }
    if (one.isSetStatistics() && one.statistics.distinct_count > 0) {
      distinct = one.statistics.distinct_count;
    }
    double span = bound(leaf, one.statistics, true) - bound(leaf, one.statistics, false);
    boolean whole = (leaf.type == Type.INT32 || leaf.type == Type.INT64) && unit(leaf) == 1;
    return new Footer.Column(
        min, max, whole, nulls, Math.max(1, bytes), new Footer.Sample(values, distinct, span));
  }

  private static boolean outgrewDictionary(ColumnMetaData chunk, PageHeader dictionary) {
    if (!chunk.isSetEncoding_stats()) {
      return dictionary.uncompressed_page_size >= FULL_DICTIONARY_BYTES;
    }
    return chunk.encoding_stats.stream()
        .anyMatch(
            pages ->
                pages.page_type != PageType.DICTIONARY_PAGE
                    && pages.encoding != Encoding.RLE_DICTIONARY
                    && pages.encoding != Encoding.PLAIN_DICTIONARY);
  }

  /** Null if there is none that can be read. */
  private PageHeader dictionary(RandomAccessFile file, ColumnMetaData chunk) {
    if (chunk.dictionary_page_offset <= 0) {
      return null;
    }
    try {
      PageHeader header = new PageHeader();
      decode(bytesAt(file, chunk.dictionary_page_offset, PAGE_HEADER_BYTES), header);
      return header.isSetDictionary_page_header() ? header : null;
    } catch (IOException | TException e) {
      return null;
    }
  }

  private static double bound(SchemaElement leaf, Statistics statistics, boolean upper) {
    if (statistics == null) {
      return Double.NaN;
    }
    byte[] bytes = upper ? statistics.getMax_value() : statistics.getMin_value();
    if (bytes == null) {
      bytes = upper ? statistics.getMax() : statistics.getMin();
    }
    if (bytes == null || bytes.length == 0) {
      return Double.NaN;
    }
    ByteBuffer buffer = littleEndian(bytes);
    boolean decimal = leaf.converted_type == ConvertedType.DECIMAL && bytes.length <= 16;
    double stored =
        switch (leaf.type) {
          case INT32 -> bytes.length == 4 ? buffer.getInt() : Double.NaN;
          case INT64 -> bytes.length == 8 ? buffer.getLong() : Double.NaN;
          case FLOAT -> bytes.length == 4 ? buffer.getFloat() : Double.NaN;
          case DOUBLE -> bytes.length == 8 ? buffer.getDouble() : Double.NaN;
          default -> decimal ? new BigInteger(bytes).doubleValue() : Double.NaN;
        };
    return stored / unit(leaf);
  }

  /** The stored number that stands for 1, or for a day. */
  private static double unit(SchemaElement leaf) {
    if (leaf.isSetLogicalType() && leaf.logicalType.isSetTIMESTAMP()) {
      TimeUnit unit = leaf.logicalType.getTIMESTAMP().unit;
      return MILLIS_PER_DAY * (unit.isSetMILLIS() ? 1 : unit.isSetMICROS() ? 1e3 : 1e6);
    }
    if (leaf.converted_type == ConvertedType.TIMESTAMP_MILLIS) {
      return MILLIS_PER_DAY;
    }
    if (leaf.converted_type == ConvertedType.TIMESTAMP_MICROS) {
      return MILLIS_PER_DAY * 1e3;
    }
    return Math.pow(10, leaf.scale);
  }

  private byte[] bytesAt(RandomAccessFile file, long offset, int length) throws IOException {
    byte[] bytes = new byte[length];
    file.seek(offset);
    file.readFully(bytes);
    bytesRead += length;
    return bytes;
  }

  private static ByteBuffer littleEndian(byte[] bytes) {
    return ByteBuffer.wrap(bytes).order(ByteOrder.LITTLE_ENDIAN);
  }

  /** Unlike Parquet's own helper, this allocates no string or list longer than the input. */
  private static void decode(byte[] bytes, TBase<?, ?> message) throws TException {
    TIOStreamTransport input = new TIOStreamTransport(new ByteArrayInputStream(bytes));
    message.read(new TCompactProtocol(input, bytes.length, bytes.length));
  }
}
