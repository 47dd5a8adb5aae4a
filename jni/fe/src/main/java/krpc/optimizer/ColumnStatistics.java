package krpc.optimizer;

/**
 * Guesses about a column's values.
 *
 * @param domain how many values it is drawn from. Dropping rows by other columns leaves this alone
 * @param min a number, or days since 1970; NaN if unknown
 * @param bytes the mean length of a string, or NaN
 * @param sourceRows the rows of the table that it comes from, which bound the values of a key
 */
record ColumnStatistics(
    double domain, double min, double max, double nullFraction, double bytes, double sourceRows) {

  static ColumnStatistics unknown(double rows) {
    return ofDomain(rows, rows);
  }

  static ColumnStatistics ofDomain(double domain, double rows) {
    return new ColumnStatistics(
        Math.max(1, domain), Double.NaN, Double.NaN, 0.05, Double.NaN, rows);
  }

  boolean hasRange() {
    return Double.isFinite(max - min) && min <= max;
  }

  ColumnStatistics withDomain(double values) {
    return new ColumnStatistics(Math.max(1, values), min, max, nullFraction, bytes, sourceRows);
  }

  ColumnStatistics withRange(double low, double high) {
    return new ColumnStatistics(domain, low, high, nullFraction, bytes, sourceRows);
  }

  ColumnStatistics withNullFraction(double fraction) {
    return new ColumnStatistics(domain, min, max, fraction, bytes, sourceRows);
  }
}
