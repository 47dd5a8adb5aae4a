#include <krpc/coroutines.h>
#include <krpc/remote_error.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <condition_variable>
#include <csignal>
#include <iostream>
#include <mutex>
#include <stop_token>
#include <string>
#include <vector>

#include "bench_report.h"
#include "commands.h"
#include "prepared_call.h"

namespace krpc::cli {
namespace {

using namespace std::chrono_literals;

constexpr Duration kDefaultDuration = 10s;
constexpr Duration kCatchUp = 10ms;

std::atomic<bool> interrupted = false;

// Whether no call of this kind can succeed, as when the address or the credentials are wrong.
bool IsHopeless(const Status& failure) {
  const RemoteError* error = failure.remote_error();
  if (error == nullptr) return failure.execution() == Execution::kNotRun && !failure.IsTimedOut();
  return std::ranges::count(
             std::array{RpcErrorCode::kNoSuchService, RpcErrorCode::kNoSuchMethod, RpcErrorCode::kUnauthorized,
                        RpcErrorCode::kInvalidAuthenticationToken, RpcErrorCode::kInvalidJwt},
             error->code()) > 0;
}

// Keeps a number of lanes busy. Each starts a call when its last has ended, and the rate allows it.
class Load {
 public:
  Load(Client& client, const Target& target, const PreparedCall& call, const BenchFlags& flags)
      : client_(client), io_(*client.io_threads()), call_(call), flags_(flags), options_(call.options()) {
    options_.stop_token = &stop_token_;
    if (is_stream()) report_.CountMessages(&messages_);
    for (uint32_t i = 0; i < flags.connections; ++i) {
      ProxyOptions proxy = target.proxy;
      if (i > 0) proxy.plane = std::to_string(i);
      channels_.emplace_back(client, target.address, proxy, call.method().service()->full_name());
    }
  }

  Status Run() {
    const std::optional<Duration> duration =
        flags_.calls ? flags_.duration : flags_.duration.value_or(kDefaultDuration);
    start_ = finish_ = next_due_ = io_.Now();
    if (duration) deadline_ = start_ + *duration;
    if (is_stream()) options_.deadline = deadline_;  // A stream may never end by itself.
    open_lanes_ = flags_.concurrency;
    timers_.resize(flags_.concurrency);
    for (uint32_t lane = 0; lane < flags_.concurrency; ++lane) Continue(lane);
    ShowProgressUntilDone();
    std::ignore = streams_.Join();
    client_.Shutdown();  // Waits for the callbacks to return.

    KRPC_RETURN_IF_ERROR(hopeless_);
    // The last call has its share of the rate's time too, and one that hangs past the end does not dilute the rate.
    const Duration elapsed = std::min(interrupted ? io_.Now() : std::max(finish_, next_due_), deadline_) - start_;
    std::cout << (flags_.json ? report_.Json(elapsed) : report_.Text(elapsed));
    if (report_.failures() == 0) return Status::OK();
    return Status::RuntimeError(std::to_string(report_.failures()) + " of " + std::to_string(report_.calls()) +
                                " calls failed");
  }

 private:
  bool is_stream() const { return call_.streaming() != internal::Streaming::kNone; }

  void ShowProgressUntilDone() {
    const bool is_terminal = isatty(STDERR_FILENO) != 0;
    TimePoint next_line = start_ + 1s;
    std::unique_lock lock(mutex_);
    while (!done_.wait_for(lock, 100ms, [this] { return open_lanes_ == 0; })) {
      const TimePoint now = io_.Now();
      const std::string line = report_.ProgressLine(now - start_);
      const bool must_stop = interrupted || !hopeless_.ok();
      lock.unlock();
      if (must_stop) Stop();
      if (is_terminal) {
        std::cerr << '\r' + line + "\033[K";
      } else if (now >= next_line) {
        std::cerr << line + '\n';
        next_line += 1s;
      }
      lock.lock();
    }
    if (is_terminal) std::cerr << "\r\033[K";
  }

  void Stop() {
    stop_.request_stop();
    const std::lock_guard lock(mutex_);
    for (const Timer& timer : timers_) open_lanes_ -= timer.Cancel() ? 1 : 0;
  }

  void Continue(uint32_t lane) {
    std::unique_lock lock(mutex_);
    const TimePoint now = io_.Now();
    // Calls that a stall has held up are not made up for in a burst.
    const TimePoint due = std::max(next_due_, now - kCatchUp);
    if (started_ == flags_.calls || std::max(due, now) >= deadline_ || stop_.stop_requested() || !hopeless_.ok()) {
      if (--open_lanes_ == 0) done_.notify_one();
      return;
    }
    ++started_;
    const std::chrono::duration<double> interval(flags_.calls_per_second ? 1 / *flags_.calls_per_second : 0);
    next_due_ = due + std::chrono::duration_cast<Duration>(interval);
    if (due > now) {
      timers_[lane] = io_.RunAt(due, [this, lane] { Send(lane); });
      return;
    }
    lock.unlock();
    Send(lane);
  }

  void Send(uint32_t lane) {
    if (is_stream()) return streams_.Spawn(RunStream(lane));
    const TimePoint sent = io_.Now();
    channels_[lane % channels_.size()]
        .CallAsync<AnyMessage>(call_.method_ref(), call_.request(), options_)
        .Then([this, lane, sent](const Result<AnyMessage>& reply) {
          Record(reply.status(), sent);
          Continue(lane);
        });
  }

  Task<> RunStream(uint32_t lane) {
    const TimePoint sent = io_.Now();
    const auto stream =
        channels_[lane % channels_.size()].OpenStream(call_.method_ref(), call_.streaming(), call_.request(), options_);
    std::optional<Writer<AnyMessage>> writer;
    if (call_.method().client_streaming()) writer.emplace(stream);
    const auto [written, outcome] = co_await WhenAll(WriteAll(writer), ReadAll(internal::UntypedReader(stream)));
    Record(outcome, sent);
    Continue(lane);
  }

  // After a write has failed, the end of the stream tells why.
  Task<> WriteAll(std::optional<Writer<AnyMessage>>& writer) {
    if (!writer) co_return;
    for (uint64_t round = 0; round < flags_.repeat && !call_.streamed_requests().empty(); ++round) {
      for (const AnyMessage& request : call_.streamed_requests()) {
        const Status written = co_await writer->WriteAsync(request, call_.sidecars());
        if (!written.ok()) co_return;
        messages_.sent.fetch_add(1, std::memory_order_relaxed);
      }
    }
    writer->Close();
  }

  Task<Status> ReadAll(internal::UntypedReader reader) {
    while (call_.method().server_streaming()) {
      const Result<std::optional<AnyMessage>> next = co_await internal::PendingRead<AnyMessage>(reader.Read());
      if (!next.ok() || !*next) co_return next.status();
      messages_.received.fetch_add(1, std::memory_order_relaxed);
    }
    const Result<AnyMessage> response = co_await internal::PendingResponse<AnyMessage>(reader.Read());
    if (response.ok()) messages_.received.fetch_add(1, std::memory_order_relaxed);
    co_return response.status();
  }

  void Record(const Status& outcome, TimePoint sent) {
    const TimePoint now = io_.Now();
    const std::lock_guard lock(mutex_);
    if (outcome.IsAborted() && stop_.stop_requested()) return;
    finish_ = std::max(finish_, now);
    if (is_stream() && !outcome.ok() && now >= deadline_) return;  // The end of the run cut it short.
    if (report_.calls() == 0 && !outcome.ok() && IsHopeless(outcome)) hopeless_ = outcome;
    report_.Add(outcome, now - sent);
  }

  Client& client_;
  IoThreads& io_;
  const PreparedCall& call_;
  const BenchFlags& flags_;
  std::stop_source stop_;
  const std::stop_token stop_token_ = stop_.get_token();
  CallOptions options_;
  std::vector<internal::Channel> channels_;
  TimePoint start_;
  TimePoint deadline_ = kNoDeadline;
  MessageCounts messages_;

  std::mutex mutex_;  // Guards what follows.
  std::condition_variable done_;
  uint32_t open_lanes_ = 0;
  uint64_t started_ = 0;
  TimePoint next_due_;
  std::vector<Timer> timers_;
  TimePoint finish_;
  Status hopeless_;
  BenchReport report_;

  TaskGroup streams_{client_.io_threads()};
};

}  // namespace

Status Bench(const Target& target, const CallFlags& flags, const BenchFlags& load) {
  if (load.connections > load.concurrency) {
    return Status::InvalidArgument("--connections is more than --concurrency, so some would stay idle");
  }
  if (load.calls_per_second && !(*load.calls_per_second >= 1e-3)) {
    return Status::InvalidArgument("--rate must be at least 0.001");
  }
  ClientOptions options = target.client;
  options.max_unsent_bytes_per_connection = SIZE_MAX;  // The concurrency bounds them.
  Client client(std::move(options));
  AddOtherWires(client);
  KRPC_RETURN_IF_ERROR(client.io_threads()->status());
  Result<Schema> schema = Schema::Load(target, client);
  KRPC_RETURN_IF_ERROR(schema.status());
  const Result<PreparedCall> call = PreparedCall::Prepare(*schema, target, flags, PreparedCall::Reading::kBeforehand);
  KRPC_RETURN_IF_ERROR(call.status());
  if (load.repeat != 1 && !call->method().client_streaming()) {
    return Status::InvalidArgument("--repeat is for a method that takes a stream; see --calls");
  }
  std::signal(SIGINT, [](int /*signal*/) { interrupted = true; });
  return Load(client, target, *call, load).Run();
}

}  // namespace krpc::cli
