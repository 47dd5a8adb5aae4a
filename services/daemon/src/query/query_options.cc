#include "query/query_options.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <string_view>

#include "base/text.h"
#include "shared/limits.h"

namespace krpc::daemon {
namespace {

constexpr uint64_t kMinMemoryLimit = uint64_t{16} << 20;

template <typename Value>
Status ReadCount(std::string_view text, uint64_t most, Value& value) {
  uint64_t count = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), count);
  if (error != std::errc() || end != text.end() || count < 1 || count > most) {
    return Status::InvalidArgument("a number from 1 to " + std::to_string(most));
  }
  value = count;
  return Status::OK();
}

// Every unit is a power of 1,024.
Status ReadSize(std::string_view text, uint64_t least, std::optional<uint64_t>& value) {
  double number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number, std::chars_format::fixed);
  std::string unit = krpc::internal::LowerCase({end, text.end()});
  unit.erase(0, unit.find_first_not_of(' '));
  for (const std::string prefix : {"", "k", "m", "g", "t"}) {
    const bool is_unit = unit == prefix || unit == prefix + "b" || (!prefix.empty() && unit == prefix + "ib");
    if (error == std::errc() && is_unit && number >= static_cast<double>(least) && number < 0x1p60) {
      value = static_cast<uint64_t>(number);
      return Status::OK();
    }
    number *= 1024;
  }
  return Status::InvalidArgument("a size such as '512MB' or '2GB'" +
                                 (least > 0 ? ", of at least " + std::to_string(least >> 20) + "MB" : ""));
}

Status ReadSwitch(std::string_view text, bool& value) {
  const std::string word = krpc::internal::LowerCase(text);
  value = word == "true" || word == "on" || word == "1";
  return value || word == "false" || word == "off" || word == "0" ? Status::OK()
                                                                  : Status::InvalidArgument("true or false");
}

std::string SizeText(const std::optional<uint64_t>& bytes) {
  if (!bytes) return "";
  return *bytes > 0 && *bytes % (1 << 20) == 0 ? std::to_string(*bytes >> 20) + "MB" : std::to_string(*bytes);
}

struct Option {
  std::string_view name;
  const char* meaning;
  // A failure says what the value must be.
  Status (*read)(std::string_view text, QueryOptions& options);
  std::string (*write)(const QueryOptions& options);
};

constexpr std::array<Option, 7> kOptions = {{
    {"broadcast_limit", "The largest build side that is broadcast. Empty: 64MB",
     [](std::string_view text, QueryOptions& options) { return ReadSize(text, 0, options.broadcast_limit); },
     [](const QueryOptions& options) { return SizeText(options.broadcast_limit); }},
    {"instances_per_host", "The threads that a fragment has on each executor",
     [](std::string_view text, QueryOptions& options) {
       return ReadCount(text, kMostInstancesPerHost, options.instances_per_host);
     },
     [](const QueryOptions& options) { return std::to_string(options.instances_per_host); }},
    {"max_executors", "The most that a query uses. Empty: all",
     [](std::string_view text, QueryOptions& options) { return ReadCount(text, 100'000, options.max_executors); },
     [](const QueryOptions& options) { return options.max_executors ? std::to_string(*options.max_executors) : ""; }},
    {"memory_limit", "A query's memory on each executor. Empty: estimated from its files",
     [](std::string_view text, QueryOptions& options) { return ReadSize(text, kMinMemoryLimit, options.memory_limit); },
     [](const QueryOptions& options) { return SizeText(options.memory_limit); }},
    {"pool", "The admission pool. Empty: the first",
     [](std::string_view text, QueryOptions& options) {
       options.pool = text;
       return text.size() <= 256 ? Status::OK() : Status::InvalidArgument("the name of a pool");
     },
     [](const QueryOptions& options) { return options.pool; }},
    {"reader_timeout_seconds", "How long a client may take no rows while other queries are queued",
     [](std::string_view text, QueryOptions& options) { return ReadCount(text, 3600, options.reader_timeout_seconds); },
     [](const QueryOptions& options) { return std::to_string(options.reader_timeout_seconds); }},
    {"runtime_filters", "Whether joins send filters to scans",
     [](std::string_view text, QueryOptions& options) { return ReadSwitch(text, options.runtime_filters); },
     [](const QueryOptions& options) { return std::string(options.runtime_filters ? "true" : "false"); }},
}};

Result<const Option*> FindOption(std::string_view name) {
  if (const auto* found = std::ranges::find(kOptions, name, &Option::name); found != kOptions.end()) return found;
  std::string names;
  for (const Option& option : kOptions) names.append(names.empty() ? "" : ", ").append(option.name);
  return Status::NotFound("there is no option " + internal::Quoted(name) + "; there are " + names);
}

Status ReadOption(std::string_view name, std::string_view value, QueryOptions& options) {
  const Result<const Option*> option = FindOption(name);
  KRPC_RETURN_IF_ERROR(option.status());
  const Status read = (*option)->read(value, options);
  if (read.ok()) return Status::OK();
  return Status::InvalidArgument(std::string(name) + " must be " + read.message() + ", not " + internal::Quoted(value));
}

}  // namespace

Result<QueryOptions> OptionsOf(const SessionPB& session, QueryOptions defaults) {
  for (const OptionPB& option : session.options()) {
    KRPC_RETURN_IF_ERROR(ReadOption(option.name(), option.value(), defaults));
  }
  return defaults;
}

Status SetOption(const catalog::SetOptionPB& change, SessionPB& session) {
  QueryOptions trial;
  const bool resets = change.value().empty();
  KRPC_RETURN_IF_ERROR(resets ? FindOption(change.name()).status() : ReadOption(change.name(), change.value(), trial));
  auto& options = *session.mutable_options();
  options.erase(std::remove_if(options.begin(), options.end(),
                               [&](const OptionPB& option) { return option.name() == change.name(); }),
                options.end());
  if (!resets) {
    OptionPB& added = *options.Add();
    added.set_name(change.name());
    added.set_value(change.value());
  }
  return Status::OK();
}

catalog::TextResultPB ListOptions(const QueryOptions& options) {
  catalog::TextResultPB list;
  for (const char* column : {"name", "value", "meaning"}) list.add_columns(column);
  for (const Option& option : kOptions) {
    catalog::TextResultPB::Row& row = *list.add_rows();
    row.add_values(std::string(option.name));
    row.add_values(option.write(options));
    row.add_values(option.meaning);
  }
  return list;
}

}  // namespace krpc::daemon
