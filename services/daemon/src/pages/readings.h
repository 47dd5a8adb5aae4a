#pragma once

#include <krpc/prometheus.h>
#include <krpc/status_table.h>

#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace krpc::daemon {

// A number that is both a metric and a row of a page.
struct Reading {
  template <typename Number>
  Reading(std::string_view name, Number value, std::string_view meaning, PrometheusWriter::Labels labels = {})
      : name(name), value(static_cast<double>(value)), meaning(meaning), labels(std::move(labels)) {}

  // Without "krpcd_". Its end gives its kind and unit: "_total" for a counter, after any "_bytes" or "_seconds".
  std::string_view name;
  double value;
  std::string_view meaning;
  PrometheusWriter::Labels labels;
};

void WriteReadings(const std::vector<Reading>& readings, PrometheusWriter& out);

StatusTable ReadingsTable(std::string name, const std::vector<Reading>& readings);

}  // namespace krpc::daemon
