package krpc.optimizer;

import java.util.List;
import java.util.Map;

/**
 * What planning needs of one Parquet file.
 *
 * @param columns by name, in lower case
 */
record Footer(List<RowGroup> rowGroups, Map<String, Column> columns) {
  record RowGroup(long rows, long bytes) {}

  /**
   * Unknown numbers are NaN.
   *
   * @param whole whether the values are integers or dates, so that their range bounds their count
   */
  record Column(double min, double max, boolean whole, double nulls, double bytes, Sample sample) {}

  /** A column in the file's largest row group. {@code span} is its maximum less its minimum. */
  record Sample(double rows, double distinct, double span) {}

  double rows() {
    return rowGroups.stream().mapToDouble(RowGroup::rows).sum();
  }
}
