#pragma once

#include <krpc/export.h>
#include <krpc/stats.h>
#include <krpc/status.h>

#include <functional>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace krpc {

// Gathers samples, in any order, and writes them in Prometheus's text format. Make one for each scrape. One thread at
// a time may use it.
//
// A sample is left out if a name is not one that Prometheus allows, its metric already has another type, or it has been
// given before. The text then says so in a comment, and so does status().
class KRPC_EXPORT PrometheusWriter {
 public:
  // Names and values. A value may be any bytes.
  using Labels = std::vector<std::pair<std::string, std::string>>;

  static constexpr std::string_view kContentType = "text/plain; version=0.0.4; charset=utf-8";

  // By convention a counter's name ends in "_total", and a histogram's in "_seconds".
  void AddCounter(std::string_view name, std::string_view help, double value, const Labels& labels = {});
  void AddGauge(std::string_view name, std::string_view help, double value, const Labels& labels = {});
  void AddHistogram(std::string_view name, std::string_view help, const TimeHistogram& times,
                    const Labels& labels = {});

  // These add the metrics krpc_server_* and krpc_client_*. `labels` tell one server or client from another.
  void Add(const ServerStats& stats, const Labels& labels = {});
  void Add(const ClientStats& stats, const Labels& labels = {});

  std::string Text() const;

  // OK unless a sample was left out. It then gives the reason for the first.
  const Status& status() const { return status_; }

 private:
  struct Family {
    std::string_view type;
    std::string help;
    std::set<std::string> label_sets{};
    std::string samples{};
  };

  // Null if the sample is to be left out.
  Family* Admit(std::string_view type, std::string_view name, std::string_view help, const Labels& labels);
  void AddCounts(const std::string& prefix, const MethodStats& method, const Labels& labels);

  std::map<std::string, Family, std::less<>> families_;
  Status status_;
};

}  // namespace krpc
