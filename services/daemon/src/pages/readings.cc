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

void AddPage(StatusServer& status, const std::string& name, std::string description,
             const std::function<std::vector<Reading>()>& read, std::function<std::vector<StatusTable>()> tables) {
  status.AddMetrics([read](PrometheusWriter& out) {
    for (const Reading& reading : read()) {
      if (reading.name.ends_with("_total")) {
        out.AddCounter(MetricOf(reading), reading.meaning, reading.value, reading.labels);
      } else {
        out.AddGauge(MetricOf(reading), reading.meaning, reading.value, reading.labels);
      }
    }
  });
  status.AddPage(name, std::move(description), [read, tables = std::move(tables)] {
    std::vector<StatusTable> page = tables ? tables() : std::vector<StatusTable>();
    page.push_back({"readings", {"metric", "value", "meaning"}});
    for (const Reading& reading : read()) {
      std::string metric = MetricOf(reading);
      for (const auto& [label, value] : reading.labels) metric.append(" ").append(label).append("=").append(value);
      page.back().rows.push_back({metric, CellOf(reading), reading.meaning});
    }
    return page;
  });
}

}  // namespace krpc::daemon
