package krpc.optimizer;

import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.TreeMap;
import krpc.catalog.proto.DataFilePB;
import krpc.catalog.proto.ScanRangePB;
import krpc.catalog.proto.TablePB;

/** A table's size, values and scan ranges, from the footers of some of its files. */
final class TableStatistics {
  static final int MAX_SAMPLED_FILES = 256;
  // Row groups are merged up to this size, as each range costs a little to open.
  static final long MIN_RANGE_BYTES = 1 << 20;

  private static final double CSV_BYTES_PER_VALUE = 8;
  private static final double PARQUET_BYTES_PER_VALUE = 3;

  private final TablePB table;
  private final List<DataFilePB> files;
  // By position in `files`.
  private final Map<Integer, Footer> footers = new TreeMap<>();
  private final double sampledRows;
  private final double rows;

  TableStatistics(TablePB table, List<DataFilePB> files, Footers source) {
    this.table = table;
    this.files = files;
    boolean parquet = table.getFormat() == TablePB.Format.PARQUET;
    int samples = parquet ? Math.min(files.size(), MAX_SAMPLED_FILES) : 0;
    for (long i = 0; i < samples; i++) {
      // Evenly from the first to the last, which often hold the least and the greatest values.
      int position = (int) (i * (files.size() - 1) / Math.max(1, samples - 1));
      source.get(files.get(position)).ifPresent(footer -> footers.put(position, footer));
    }
    sampledRows = footers.values().stream().mapToDouble(Footer::rows).sum();
    double sampledBytes = footers.keySet().stream().mapToDouble(i -> files.get(i).getSize()).sum();
    double otherBytes = files.stream().mapToDouble(DataFilePB::getSize).sum() - sampledBytes;
    double bytesPerRow =
        sampledRows > 0
            ? sampledBytes / sampledRows
            : table.getColumnsCount() * (parquet ? PARQUET_BYTES_PER_VALUE : CSV_BYTES_PER_VALUE);
    rows = Math.max(1, sampledRows + (bytesPerRow > 0 ? otherBytes / bytesPerRow : 0));
  }

  /** At least 1. */
  double rows() {
    return rows;
  }

  ColumnStatistics column(int position) {
    String name = table.getColumns(position).getName();
    List<Footer.Column> parts =
        footers.values().stream().map(f -> f.columns().get(name)).filter(Objects::nonNull).toList();
    if (parts.isEmpty()) {
      return ColumnStatistics.unknown(rows);
    }
    double min =
        parts.stream()
            .mapToDouble(Footer.Column::min)
            .filter(Double::isFinite)
            .min()
            .orElse(Double.NaN);
    double max =
        parts.stream()
            .mapToDouble(Footer.Column::max)
            .filter(Double::isFinite)
            .max()
            .orElse(Double.NaN);
    double nulls = parts.stream().mapToDouble(Footer.Column::nulls).sum();
    double nullFraction = Math.max(0, Math.min(1, nulls / sampledRows));
    Footer.Column largest =
        parts.stream().max(Comparator.comparingDouble(c -> c.sample().rows())).orElseThrow();
    double distinct = extrapolate(largest.sample(), rows * (1 - nullFraction), max - min);
    if (largest.whole() && min <= max) {
      distinct = Math.min(distinct, max - min + 1);
    }
    return new ColumnStatistics(
        Math.max(1, distinct), min, max, nullFraction, largest.bytes(), rows);
  }

  /** The distinct values among all {@code values} of a column, whose range is {@code span} wide. */
  private static double extrapolate(Footer.Sample sample, double values, double span) {
    if (Double.isNaN(sample.distinct())) {
      return values;
    }
    double ifDisjoint = Math.min(values, sample.distinct() * Math.max(1, values / sample.rows()));
    // Bisect for the size of a domain from which that many draws would give that many values.
    double low = Math.min(sample.distinct(), ifDisjoint);
    double high = ifDisjoint;
    while (high - low > 0.001 * high) {
      double middle = (low + high) / 2;
      if (-middle * Math.expm1(-sample.rows() / middle) < sample.distinct()) {
        low = middle;
      } else {
        high = middle;
      }
    }
    // In sorted data, the sample sees only its own slice of the range.
    double slices = span > sample.span() ? (span + 1) / (Math.max(0, sample.span()) + 1) : 1;
    return Math.min(ifDisjoint, low * slices);
  }

  /** They cover every row of every file, whatever the footers say. */
  List<ScanRangePB> ranges() {
    List<ScanRangePB> ranges = new ArrayList<>();
    for (int i = 0; i < files.size(); i++) {
      DataFilePB file = files.get(i);
      ScanRangePB.Builder range = ScanRangePB.newBuilder().setPath(Footers.localPath(file));
      range.setFile(file.toBuilder().clearPath());
      List<Footer.RowGroup> groups =
          footers.containsKey(i) ? footers.get(i).rowGroups() : List.of();
      long row = 0;
      long bytes = 0;
      for (Footer.RowGroup group : groups) {
        if (bytes >= MIN_RANGE_BYTES && row > range.getFirstRow() && group.rows() > 0) {
          ranges.add(range.setEndRow(row).setBytes(bytes).build());
          range.setFirstRow(row).clearEndRow();
          bytes = 0;
        }
        row += group.rows();
        bytes += group.bytes();
      }
      ranges.add(range.setBytes(range.getFirstRow() == 0 ? file.getSize() : bytes).build());
    }
    return ranges;
  }
}
