#include "pages/readings.h"

#include <cstdint>

namespace krpc::daemon {
namespace {

std::string MetricOf(const Reading& reading) { return "krpcd_" + std::string(reading.name); }

StatusCell CellOf(const Reading& reading) {
  if (reading.name.find("_seconds") != std::string_view::npos) return StatusCell::Seconds(reading.value);
  const auto count = static_cast<uint64_t>(reading.value);
  return reading.name.find("_bytes") != std::string_view::npos ? StatusCell(StatusCell::Bytes{count}) : count;
}

}  // namespace

void WriteReadings(const std::vector<Reading>& readings, PrometheusWriter& out) {
  for (const Reading& reading : readings) {
    if (reading.name.ends_with("_total")) {
      out.AddCounter(MetricOf(reading), reading.meaning, reading.value, reading.labels);
    } else {
      out.AddGauge(MetricOf(reading), reading.meaning, reading.value, reading.labels);
    }
  }
}

StatusTable ReadingsTable(std::string name, const std::vector<Reading>& readings) {
  StatusTable table{std::move(name), {"metric", "value", "meaning"}};
  for (const Reading& reading : readings) {
    std::string metric = MetricOf(reading);
    for (const auto& [label, value] : reading.labels) metric.append(" ").append(label).append("=").append(value);
    table.rows.push_back({metric, CellOf(reading), reading.meaning});
  }
  return table;
}

}  // namespace krpc::daemon
