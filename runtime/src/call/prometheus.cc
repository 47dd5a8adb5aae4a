#include <krpc/prometheus.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "base/text.h"
#include "base/utf8.h"

namespace krpc {
namespace {

using Labels = PrometheusWriter::Labels;

bool IsMetricName(std::string_view name) {
  const auto is_digit = [](char c) { return c >= '0' && c <= '9'; };
  const auto is_allowed = [&](char c) {
    return is_digit(c) || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' || c == ':';
  };
  return !name.empty() && !is_digit(name.front()) && std::ranges::all_of(name, is_allowed);
}

bool IsLabelName(std::string_view name) {
  return IsMetricName(name) && name.find(':') == std::string_view::npos && !name.starts_with("__");
}

std::string EscapeForPrometheus(std::string_view bytes, bool in_quotes) {
  std::string escaped;
  for (const char character : internal::ReadableText(bytes)) {
    if (character == '\n' || character == '\\' || (in_quotes && character == '"')) escaped += '\\';
    escaped += character == '\n' ? 'n' : character;
  }
  return escaped;
}

// Without the braces, and sorted so that equal sets have equal texts.
std::string LabelsText(Labels labels) {
  std::ranges::sort(labels);
  std::string text;
  for (const auto& [name, value] : labels) {
    text.append(text.empty() ? "" : ",").append(name).append("=\"").append(EscapeForPrometheus(value, true)) += '"';
  }
  return text;
}

std::string SampleValueText(double value) {
  if (std::isnan(value)) return "NaN";
  if (std::isinf(value)) return value > 0 ? "+Inf" : "-Inf";
  std::array<char, 64> digits{};
  const bool is_modest = value == 0 || (std::abs(value) >= 1e-9 && std::abs(value) < 1e20);
  const std::chars_format format = is_modest ? std::chars_format::fixed : std::chars_format::scientific;
  return {digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), value, format).ptr};
}

std::string SampleLine(std::string_view name, const std::string& labels, double value) {
  return std::string(name) + (labels.empty() ? "" : "{" + labels + "}") + " " + SampleValueText(value) + "\n";
}

Status CheckNames(std::string_view type, std::string_view name, const Labels& labels) {
  if (!IsMetricName(name)) return Status::InvalidArgument("that is not a valid name");
  std::set<std::string_view> seen;
  if (type == "histogram") seen.insert("le");
  for (const auto& [label, value] : labels) {
    if (!IsLabelName(label)) return Status::InvalidArgument(internal::Quoted(label) + " is not a valid label");
    if (!seen.insert(label).second) return Status::InvalidArgument("it has the label " + label + " twice");
  }
  return {};
}

Labels WithMethod(Labels labels, const MethodStats& method) {
  labels.emplace_back("service", method.service);
  labels.emplace_back("method", method.method);
  return labels;
}

}  // namespace

PrometheusWriter::Family* PrometheusWriter::Admit(std::string_view type, std::string_view name, std::string_view help,
                                                  const Labels& labels) {
  Status mistake = CheckNames(type, name, labels);
  if (mistake.ok()) {
    Family& family = families_.try_emplace(std::string(name), Family{type, std::string(help)}).first->second;
    if (family.type != type) {
      mistake = Status::InvalidArgument("it is already a " + std::string(family.type));
    } else if (const auto [text, is_new] = family.label_sets.insert(LabelsText(labels)); is_new) {
      return &family;
    } else {
      mistake = Status::AlreadyPresent("it already has one with the labels {" + *text + "}");
    }
  }
  if (status_.ok()) status_ = mistake.Prepend("left out a sample of " + internal::Quoted(name));
  return nullptr;
}

void PrometheusWriter::AddCounter(std::string_view name, std::string_view help, double value, const Labels& labels) {
  if (Family* family = Admit("counter", name, help, labels)) {
    family->samples += SampleLine(name, LabelsText(labels), value);
  }
}

void PrometheusWriter::AddGauge(std::string_view name, std::string_view help, double value, const Labels& labels) {
  if (Family* family = Admit("gauge", name, help, labels)) {
    family->samples += SampleLine(name, LabelsText(labels), value);
  }
}

void PrometheusWriter::AddHistogram(std::string_view name, std::string_view help, const TimeHistogram& times,
                                    const Labels& labels) {
  Family* const family = Admit("histogram", name, help, labels);
  if (family == nullptr) return;
  const std::string stem(name);
  const std::string common = LabelsText(labels);
  const std::string before_bound = common + (common.empty() ? "le=\"" : ",le=\"");
  double count = 0;
  for (size_t bucket = 0; bucket < times.counts.size(); ++bucket) {
    const bool is_last = bucket == TimeHistogram::kBounds.size();
    const double bound = is_last ? HUGE_VAL : std::chrono::duration<double>(TimeHistogram::kBounds[bucket]).count();
    count += static_cast<double>(times.counts[bucket]);
    family->samples += SampleLine(stem + "_bucket", before_bound + SampleValueText(bound) + '"', count);
  }
  family->samples += SampleLine(stem + "_sum", common, times.sum.count());
  family->samples += SampleLine(stem + "_count", common, count);
}

void PrometheusWriter::AddCounts(const std::string& prefix, const MethodStats& method, const Labels& labels) {
  AddCounter(prefix + "calls_total", "Calls that have ended, well or not.", method.calls, labels);
  AddCounter(prefix + "request_bytes_total", "Their requests and sidecars.", method.request_bytes, labels);
  AddCounter(prefix + "response_bytes_total", "Their answers and sidecars.", method.response_bytes, labels);
  for (const auto& [kind, count] : method.errors) {
    Labels with_kind = labels;
    with_kind.emplace_back("kind", kind);
    AddCounter(prefix + "errors_total", "Calls that failed.", count, with_kind);
  }
}

void PrometheusWriter::Add(const ServerStats& stats, const Labels& labels) {
  AddGauge("krpc_server_connections", "Open connections.", stats.connection_count, labels);
  AddGauge("krpc_server_open_calls", "Calls that are unanswered, or whose handlers have not returned.",
           stats.open_calls, labels);
  AddGauge("krpc_server_memory_bytes", "Requests and unsent answers in memory.", stats.memory_bytes, labels);
  for (const ServerStats::Method& method : stats.methods) {
    const Labels all = WithMethod(labels, method);
    AddCounts("krpc_server_", method, all);
    AddGauge("krpc_server_calls_in_flight", "Unanswered calls of open connections.", method.calls_in_flight, all);
    AddHistogram("krpc_server_queue_seconds", "From a call's arrival until it left the queue.", method.queue_time, all);
    AddHistogram("krpc_server_handler_seconds", "From a call's start until its answer.", method.handler_time, all);
  }
}

void PrometheusWriter::Add(const ClientStats& stats, const Labels& labels) {
  AddGauge("krpc_client_connections", "Connections that are open or opening.", stats.connection_count, labels);
  AddGauge("krpc_client_calls_in_flight", "Calls that await an answer.", stats.calls_in_flight, labels);
  for (const ClientStats::Method& method : stats.methods) {
    const Labels all = WithMethod(labels, method);
    AddCounts("krpc_client_", method, all);
    AddHistogram("krpc_client_latency_seconds", "From a call's start to its end, with any retries.", method.latency,
                 all);
  }
  using State = ClientStats::Destination::State;
  for (const ClientStats::Destination& it : stats.destinations) {
    Labels all = labels;
    all.insert(all.end(), {{"address", it.address.ToString()}, {"plane", it.plane}});
    AddGauge("krpc_client_address_connected", "1 if the address is connected and takes calls.",
             it.state == State::kConnected ? 1 : 0, all);
    AddGauge("krpc_client_address_set_aside", "1 if calls avoid the address, as it has failed.",
             it.state == State::kSetAside ? 1 : 0, all);
    AddGauge("krpc_client_address_calls_in_flight", "Calls that await its answer.", it.calls_in_flight, all);
    AddCounter("krpc_client_address_failures_total",
               "Its failed connections, and calls that it refused or left unanswered.", it.failures, all);
  }
}

std::string PrometheusWriter::Text() const {
  std::string text = status_.ok() ? "" : "# Error: " + EscapeForPrometheus(status_.message(), false) + "\n";
  for (const auto& [name, family] : families_) {
    text.append("# HELP ").append(name).append(" ").append(EscapeForPrometheus(family.help, false)).append("\n");
    text.append("# TYPE ").append(name).append(" ").append(family.type).append("\n").append(family.samples);
  }
  return text;
}

}  // namespace krpc
