#pragma once

#include <krpc/status_server.h>

#include <functional>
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

// Adds the readings to the metrics, and as the table "readings" to the end of a new page.
void AddPage(StatusServer& status, const std::string& name, std::string description,
             const std::function<std::vector<Reading>()>& read, std::function<std::vector<StatusTable>()> tables = {});

}  // namespace krpc::daemon
