#include <google/protobuf/io/tokenizer.h>
#include <google/protobuf/text_format.h>
#include <krpc/admission/pools.h>
#include <krpc/admission/pools.pb.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <set>
#include <system_error>

#include "admission/messages.h"
#include "base/utf8.h"

namespace krpc::admission {
namespace {

using google::protobuf::TextFormat;
using internal::Quoted;

constexpr size_t kMaxFileBytes = size_t{1} << 20;
constexpr size_t kMaxPools = 1'000;

struct Mistake {
  size_t pool = 0;
  int field = 0;
  std::string cause;
};

// The rules that hold for pools from a file and from code alike.
std::optional<Mistake> FindMistake(const std::vector<PoolOptions>& pools) {
  std::set<std::string_view> names;
  for (size_t i = 0; i < pools.size(); ++i) {
    const PoolOptions& pool = pools[i];
    const auto mistake = [&](int field, const std::string& cause) {
      return Mistake{i, field, "pool " + Quoted(pool.name) + ": " + cause};
    };
    const auto minimum_is_above = [&](const std::string& limit, uint64_t bytes) {
      return mistake(PoolPB::kMinMemoryPerHostMibFieldNumber,
                     "its least memory per host, " + internal::BytesText(pool.min_memory_per_host_bytes) +
                         ", is above " + limit + ", " + internal::BytesText(bytes));
    };
    if (i == kMaxPools) return mistake(PoolPB::kNameFieldNumber, "there may be 1,000 pools at most");
    if (pool.name.empty() || pool.name.size() > internal::kMaxNameBytes) {
      return mistake(PoolPB::kNameFieldNumber, "it needs a name of 1 to 256 bytes");
    }
    if (!names.insert(pool.name).second) return mistake(PoolPB::kNameFieldNumber, "another pool has this name");
    if (pool.weight == 0) return mistake(PoolPB::kWeightFieldNumber, "its weight must be at least 1");
    if (pool.queue_timeout <= Duration::zero()) {
      return mistake(PoolPB::kQueueTimeoutMsFieldNumber,
                     "its queue time-out must be above 0; max_queued 0 means no queue");
    }
    if (pool.max_memory_per_host_bytes == 0U) {
      return mistake(PoolPB::kMaxMemoryPerHostMibFieldNumber, "its most memory per host must be above 0, or left out");
    }
    if (pool.max_memory_per_host_bytes && pool.min_memory_per_host_bytes > *pool.max_memory_per_host_bytes) {
      return minimum_is_above("its most", *pool.max_memory_per_host_bytes);
    }
    if (pool.max_memory_bytes > 0U && pool.min_memory_per_host_bytes > *pool.max_memory_bytes) {
      return minimum_is_above("its total", *pool.max_memory_bytes);
    }
  }
  return std::nullopt;
}

Status AtLine(int line_from_zero, const std::string& cause) {
  return Status::InvalidArgument("line " + std::to_string(std::max(line_from_zero, 0) + 1) + ": " + cause);
}

class FirstError final : public google::protobuf::io::ErrorCollector {
 public:
#if GOOGLE_PROTOBUF_VERSION >= 4022000
  void RecordError(int line, int /*column*/, absl::string_view message) override { Keep(line, std::string(message)); }
#else
  void AddError(int line, int /*column*/, const std::string& message) override { Keep(line, message); }
#endif

  Status status;

 private:
  // The parser quotes the file.
  void Keep(int line, std::string cause) {
    cause.resize(std::min<size_t>(cause.size(), 300));
    std::ranges::replace_if(
        cause, [](unsigned char c) { return c < ' ' || c > '~'; }, '?');
    if (status.ok()) status = AtLine(line, cause);
  }
};

// Drops a byte order mark, and ends lines with LF: the parser would let a comment run on past a lone CR.
std::string Normalized(std::string_view text) {
  if (text.starts_with(krpc::internal::kByteOrderMark)) text.remove_prefix(krpc::internal::kByteOrderMark.size());
  std::string lines;
  for (size_t i = 0; i < text.size(); ++i) {
    if (!text.substr(i).starts_with("\r\n")) lines += text[i] == '\r' ? '\n' : text[i];
  }
  return lines;
}

// Where a field is set, or `otherwise`.
int LineOf(const TextFormat::ParseInfoTree& tree, int field, int index, int otherwise) {
  const int line = tree.GetLocation(PoolPB::descriptor()->FindFieldByNumber(field), index).line;
  return line < 0 ? otherwise : line;
}

PoolOptions WithoutQuotas(const PoolPB& message) {
  const auto bytes = [](uint64_t mib) { return mib << 20; };
  PoolOptions pool{.name = message.name(), .min_memory_per_host_bytes = bytes(message.min_memory_per_host_mib())};
  if (message.has_max_running()) pool.max_running = message.max_running();
  if (message.has_max_queued()) pool.max_queued = message.max_queued();
  if (message.has_queue_timeout_ms()) pool.queue_timeout = std::chrono::milliseconds(message.queue_timeout_ms());
  if (message.has_max_memory_mib()) pool.max_memory_bytes = bytes(message.max_memory_mib());
  if (message.has_max_memory_per_host_mib()) pool.max_memory_per_host_bytes = bytes(message.max_memory_per_host_mib());
  if (message.has_max_queries_per_user()) pool.max_queries_per_user = message.max_queries_per_user();
  if (message.has_weight()) pool.weight = message.weight();
  if (message.has_max_passes()) pool.max_passes = message.max_passes();
  return pool;
}

}  // namespace

Result<std::vector<PoolOptions>> ParsePools(std::string_view text) {
  if (text.size() > kMaxFileBytes) return Status::InvalidArgument("the text is longer than 1 MiB");
  if (text.find('\0') != std::string_view::npos) return AtLine(0, "the text is UTF-16 or binary; save it as UTF-8");

  FirstError error;
  TextFormat::ParseInfoTree tree;
  TextFormat::Parser parser;
  parser.RecordErrorsTo(&error);
  parser.WriteLocationsTo(&tree);
  PoolsPB file;
  if (!parser.ParseFromString(Normalized(text), &file)) return error.status;
  if (file.pool().empty()) return AtLine(0, "there is no pool; the least is: pool { name: \"default\" }");

  const auto* const pool_field = PoolsPB::descriptor()->FindFieldByNumber(PoolsPB::kPoolFieldNumber);
  const auto at_field = [&](int pool, int field, int index, const std::string& cause) {
    const int pool_line = tree.GetLocation(pool_field, pool).line;
    return AtLine(LineOf(*tree.GetTreeForNested(pool_field, pool), field, index, pool_line), cause);
  };
  std::vector<PoolOptions> pools;
  for (int i = 0; i < file.pool_size(); ++i) {
    PoolOptions& pool = pools.emplace_back(WithoutQuotas(file.pool(i)));
    for (int j = 0; j < file.pool(i).user_quota_size(); ++j) {
      const UserQuotaPB& quota = file.pool(i).user_quota(j);
      if (!quota.has_user() || !quota.has_max_queries()) {
        return at_field(i, PoolPB::kUserQuotaFieldNumber, j, "a user_quota needs both user and max_queries");
      }
      if (!pool.user_quotas.emplace(quota.user(), quota.max_queries()).second) {
        return at_field(i, PoolPB::kUserQuotaFieldNumber, j, "user " + Quoted(quota.user()) + " has a quota already");
      }
    }
  }
  if (const std::optional<Mistake> mistake = FindMistake(pools)) {
    return at_field(mistake->pool, mistake->field, -1, mistake->cause);
  }
  return pools;
}

Result<std::vector<PoolOptions>> ReadPoolsFile(const std::string& path) {
  const auto unreadable = [&](int error) {
    return Status::IOError("cannot read " + path + ": " + std::generic_category().message(error));
  };
  std::string text(kMaxFileBytes + 1, '\0');
  std::FILE* const file = std::fopen(path.c_str(), "rbe");
  if (file == nullptr) return unreadable(errno);
  text.resize(std::fread(text.data(), 1, text.size(), file));
  const int error = std::ferror(file) != 0 ? errno : 0;
  std::fclose(file);
  if (error != 0) return unreadable(error);

  Result<std::vector<PoolOptions>> pools = ParsePools(text);
  if (!pools.ok()) return pools.status().Prepend(path);
  return pools;
}

Status internal::Check(const ControllerOptions& options) {
  if (options.pools.empty()) return Status::InvalidArgument("a controller needs at least one pool");
  if (const std::optional<Mistake> mistake = FindMistake(options.pools)) return Status::InvalidArgument(mistake->cause);
  for (const Duration lease : {options.coordinator_lease, options.executor_lease}) {
    if (lease < kShortestLease || lease > kLongestLease) {
      return Status::InvalidArgument("a lease must be from 10 ms to a day, not " + DurationText(lease));
    }
  }
  if (options.recovery_period && *options.recovery_period < Duration::zero()) {
    return Status::InvalidArgument("recovery_period must not be negative");
  }
  return {};
}

}  // namespace krpc::admission
