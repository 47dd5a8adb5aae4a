// Counting a server's calls, and describing them and its connections.
#include <krpc/stats.h>

#include <algorithm>
#include <tuple>
#include <utility>

#include "base/utf8.h"
#include "framing/error_body.h"
#include "server/inbound_call.h"
#include "server/server_connection.h"
#include "server/server_core.h"

namespace krpc::internal {

// Counts the calls in flight, and describes only the oldest, as there may be millions.
class CallCensus {
 public:
  explicit CallCensus(size_t max_listed) : max_listed_(max_listed) {}

  // Under the lock of the call's connection.
  void Add(const InboundCall& call) {
    ++counts_[&call.method()];
    if (oldest_.size() == max_listed_) {
      if (oldest_.empty() || call.GetTimeReceived() >= oldest_.rbegin()->first) return;
      oldest_.erase(std::prev(oldest_.end()));
    }
    oldest_.emplace(call.GetTimeReceived(), call.DescribeLocked());
  }

  size_t CountOf(const HostedMethod& method) { return counts_[&method]; }

  void MoveTo(std::vector<ServerStats::Call>& calls) {
    for (auto& [received, call] : oldest_) calls.push_back(std::move(call));
  }

 private:
  const size_t max_listed_;
  std::unordered_map<const HostedMethod*, size_t> counts_;
  std::multimap<TimePoint, ServerStats::Call> oldest_;
};

void InboundCall::Measure(TimePoint now, size_t response_bytes, const Status& outcome) {
  ServedMeter& meter = method_.meter;
  const TimePoint started = started_.load(std::memory_order_relaxed);
  meter.queue_time.Add(std::min(started, now) - received_);
  if (started != kNoDeadline) meter.handler_time.Add(now - started);
  meter.totals.AddBytes(request_bytes_, response_bytes);
  if (!outcome.ok()) meter.totals.AddError(outcome);

  const SlowCallOptions& options = connection_->server().options().slow_calls;
  if (!meter.slow_calls.Wants(options, now - received_, now)) return;
  std::unique_lock lock = connection_->LockCalls();
  ServerStats::Call call = DescribeLocked();
  lock.unlock();
  call.answered = now;
  if (!outcome.ok()) call.error = ErrorText(outcome);
  meter.slow_calls.Add(options, std::move(call));
}

void InboundCall::AddTraceLine(std::string_view line) const {
  if (!connection_->server().options().collect_metrics) return;
  const TimePoint now = connection_->loop()->Now();
  const std::unique_lock lock = connection_->LockCalls();
  trace_.Add(now, line);
}

ServerStats::Call InboundCall::DescribeLocked() const {
  const TimePoint started = started_.load(std::memory_order_relaxed);
  return {.service = service_name(),
          .method = method_name(),
          .remote_address = remote_address(),
          .user = Abridged(remote_user().username(), kLongestKeptText),
          .request_bytes = request_bytes_,
          .received = received_,
          .deadline = deadline_,
          .started = started == kNoDeadline ? std::nullopt : std::optional(started),
          .trace = trace_.Read()};
}

std::optional<ServerStats::Connection> ServerConnection::Describe() {
  const Phase phase = phase_;
  if (phase == Phase::kAccepted) return std::nullopt;
  ServerStats::Connection stats{.remote_address = remote_address_, .opened = opened_};
  if (phase == Phase::kNegotiating) return stats;
  stats.user = user_;
  stats.encrypted = encrypted_;
  stats.unsent_bytes = sender().unsent_bytes();
  const std::lock_guard lock(mutex_);
  stats.calls = calls_accepted_;
  stats.calls_in_flight = unanswered_.size();
  return stats;
}

void ServerConnection::AddCallsTo(CallCensus& census) {
  const std::lock_guard lock(mutex_);
  for (const auto& [id, call] : unanswered_) census.Add(*call);
}

void ServerCore::MeasureRefusal(const wire::RequestHeader& header, size_t request_bytes, std::string_view error_body) {
  if (!options_.collect_metrics) return;
  ServedMeter* meter = &other_calls_;
  if (state_ != State::kSettingUp) {
    const auto host = hosts_.find(header.remote_method().service_name());
    HostedMethod* const method =
        host == hosts_.end() ? nullptr : host->second->FindMethod(header.remote_method().method_name());
    if (method != nullptr) meter = &method->meter;
  }
  meter->queue_time.Add(Duration::zero());
  meter->totals.AddBytes(request_bytes, error_body.size());
  meter->totals.AddError(StatusOfErrorBody(error_body));
}

ServerStats ServerCore::GetStats(size_t max_listed) const {
  std::unique_lock lock(mutex_);
  std::vector<std::shared_ptr<ServerConnection>> connections(connections_.begin(), connections_.end());
  std::vector<const HostedMethod*> methods;
  for (const auto& [service, host] : hosts_) {
    for (const auto& [name, method] : host->methods()) methods.push_back(&method);
  }
  lock.unlock();

  ServerStats stats{
      .connection_count = connections.size(), .open_calls = open_calls_, .memory_bytes = buffers_->bytes_in_use()};
  CallCensus census(max_listed);
  std::ranges::sort(connections, {}, &ServerConnection::opened);
  for (const std::shared_ptr<ServerConnection>& connection : connections) {
    connection->AddCallsTo(census);
    if (stats.connections.size() == max_listed) continue;
    if (auto described = connection->Describe()) stats.connections.push_back(std::move(*described));
  }
  census.MoveTo(stats.calls_in_flight);

  if (options_.collect_metrics) {
    std::ranges::sort(methods, {}, [](const HostedMethod* it) { return std::tie(it->host->name(), it->name); });
    for (const HostedMethod* method : methods) {
      stats.methods.push_back(method->meter.Read(method->host->name(), method->name));
      stats.methods.back().calls_in_flight = census.CountOf(*method);
      method->meter.slow_calls.AppendTo(stats.slow_calls);
    }
    stats.methods.push_back(other_calls_.Read(MethodStats::kOther, MethodStats::kOther));
    std::ranges::sort(stats.slow_calls, std::greater(), &ServerStats::Call::answered);
  }
  stats.taken = loops_->Now();  // Last, so that nothing is newer.
  return stats;
}

}  // namespace krpc::internal
