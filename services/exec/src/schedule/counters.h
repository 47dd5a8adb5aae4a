// The counters that an instance reports. Times are in nanoseconds.
#pragma once

namespace krpc::exec::counter {

inline constexpr char kRowsReceived[] = "rows_received";
inline constexpr char kBytesReceived[] = "bytes_received";
// To the sink. For a table sink that has finished, exactly the rows written.
inline constexpr char kRowsOut[] = "rows_out";
// Sent or written.
inline constexpr char kBytesOut[] = "bytes_out";

inline constexpr char kCpuTime[] = "cpu_time";
inline constexpr char kBuildWait[] = "build_wait";
inline constexpr char kFilterWait[] = "filter_wait";
inline constexpr char kInputWait[] = "input_wait";
inline constexpr char kOutputWait[] = "output_wait";

// Of the instance's scans.
inline constexpr char kFiltersArrived[] = "filters_arrived";
inline constexpr char kRowsFiltered[] = "rows_filtered";

}  // namespace krpc::exec::counter
