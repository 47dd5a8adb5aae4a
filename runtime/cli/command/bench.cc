#include <krpc/coroutines.h>
#include <krpc/remote_error.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <condition_variable>
#include <csignal>
#include <deque>
#include <iostream>
#include <mutex>
#include <optional>
#include <span>
#include <stop_token>
#include <string>
#include <vector>

#include "bench_report.h"
#include "bench_requests.h"
#include "bench_schedule.h"
#include "commands.h"
#include "prepared_call.h"

namespace krpc::cli {
namespace {

using namespace std::chrono_literals;

constexpr Duration kDefaultDuration = 10s;
constexpr Duration kProgressPeriod = 100ms;
constexpr size_t kRampSteps = 10;

// A call that was due this near the end may have been lost to a late wake-up, which says nothing of the server.
constexpr Duration kLastMoment = 10ms;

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

void WarnUnlessCompressing(const Client& client) {
  const std::vector<ClientStats::Connection> connections = client.GetStats().connections;
  if (std::ranges::any_of(connections, &ClientStats::Connection::established) &&
      std::ranges::all_of(connections, [](const auto& it) { return it.compression.empty(); })) {
    std::cerr << "krpc: nothing was compressed, as the server does not list that codec\n";
  }
}

// Keeps calls in flight, each in one of a number of places. A call that ends starts the next at once if it can. All
// others are started by the thread in Run: it wakes more exactly than an I/O thread's timers, and the time that it
// takes to fill in a template delays no answer.
class Load {
 public:
  Load(Client& client, const Target& target, const PreparedCall& call, BenchRequests& requests, const BenchFlags& flags)
      : client_(client),
        io_(*client.io_threads()),
        call_(call),
        requests_(requests),
        flags_(flags),
        schedule_(flags),
        asks_for_compression_(target.proxy.compression != nullptr),
        options_(call.options()),
        made_(requests.are_templates() ? flags.concurrency : 0),
        steps_(flags.ramp > Duration::zero() ? kRampSteps + 1 : 0) {
    options_.stop_token = &stop_token_;
    if (is_stream()) report_.CountMessages(&messages_);
    for (uint32_t i = 0; i < flags.connections; ++i) {
      ProxyOptions proxy = target.proxy;
      if (i > 0) proxy.plane = std::to_string(i);
      channels_.emplace_back(client, target.address, proxy, call.method().service()->full_name());
    }
    for (uint32_t place = 0; place < flags.concurrency; ++place) free_places_.push_back(place);
  }

  Status Run() {
    const std::optional<Duration> duration =
        flags_.calls ? flags_.duration : flags_.duration.value_or(flags_.ramp + kDefaultDuration);
    prctl(PR_SET_TIMERSLACK, 1UL);  // Or the kernel may wake this thread 50 us late, which would count as latency.
    start_ = finish_ = io_.Now();
    next_line_ = start_ + 1s;
    if (duration) deadline_ = start_ + *duration;
    if (is_stream()) options_.deadline = deadline_;  // A stream may never end by itself.
    StartCallsUntilDone();
    if (is_terminal_) std::cerr << "\r\033[K";
    std::ignore = streams_.Join();
    if (asks_for_compression_) WarnUnlessCompressing(client_);
    client_.Shutdown();  // Waits for the callbacks to return.

    KRPC_RETURN_IF_ERROR(hopeless_);
    const RunSummary run = Summarize();
    std::cout << (flags_.json ? report_.Json(run) : report_.Text(run));
    if (report_.failures() == 0) return Status::OK();
    return Status::RuntimeError(std::to_string(report_.failures()) + " of " + std::to_string(report_.calls()) +
                                " calls failed");
  }

 private:
  using Lock = std::unique_lock<std::mutex>;

  bool is_stream() const { return call_.streaming() != internal::Streaming::kNone; }

  // When the next call may start, if it has a place. Nothing if there is to be none.
  std::optional<TimePoint> NextStartLocked(TimePoint now, uint32_t in_flight) const {
    const TimePoint due = start_ + schedule_.DueTime(started_);
    if (started_ == flags_.calls || std::max(due, now) >= deadline_ || interrupted || !hopeless_.ok()) return {};
    return std::max(due, start_ + schedule_.TimeToJoin(in_flight));
  }

  void StartCallsUntilDone() {
    std::optional<std::vector<AnyMessage>> next_made;
    TimePoint next_progress = start_ + kProgressPeriod;
    Lock lock(mutex_);
    while (true) {
      const TimePoint now = io_.Now();
      const uint32_t in_flight = flags_.concurrency - free_places_.size();
      const std::optional<TimePoint> start = NextStartLocked(now, in_flight);
      if (!start && in_flight == 0) return;
      const TimePoint wake = start && !free_places_.empty() ? *start : kNoDeadline;
      if (now >= next_progress) {
        next_progress = now + kProgressPeriod;
        ShowProgressOrStop(now, lock);
      } else if (start && requests_.are_templates() && !next_made) {
        next_made = MakeNext(lock);
      } else if (wake <= now) {
        const uint32_t place = free_places_.front();
        free_places_.pop_front();
        if (next_made) made_[place] = *std::exchange(next_made, std::nullopt);
        SendAndUnlock(place, lock);
        lock.lock();
      } else {
        // A free place is news only if the next call was waiting for one, or the run is ending.
        awaits_place_ = wake == kNoDeadline || schedule_.TimeToJoin(in_flight) > Duration::zero();
        place_freed_.wait_until(lock, std::min(wake, next_progress));
      }
    }
  }

  void ShowProgressOrStop(TimePoint now, Lock& lock) {
    const std::string line = report_.ProgressLine(now - start_);
    const bool must_stop = interrupted || !hopeless_.ok();
    lock.unlock();
    if (must_stop) stop_.request_stop();
    if (is_terminal_) {
      std::cerr << '\r' + line + "\033[K";
    } else if (now >= next_line_) {
      std::cerr << line + '\n';
      next_line_ += 1s;
    }
    lock.lock();
  }

  // With templates no other thread starts calls, so the number holds while the lock is released.
  std::optional<std::vector<AnyMessage>> MakeNext(Lock& lock) {
    const uint64_t number = started_;
    lock.unlock();
    Result<std::vector<AnyMessage>> made = requests_.Make(number);
    lock.lock();
    if (made.ok()) return *std::move(made);
    hopeless_ = made.status();
    return std::nullopt;
  }

  void SendAndUnlock(uint32_t place, Lock& lock) {
    const uint64_t number = started_++;
    lock.unlock();
    // From when it was due, or a server that stalls would be charged only for the few calls that were in flight.
    const TimePoint timed_from = flags_.calls_per_second ? start_ + schedule_.DueTime(number) : io_.Now();
    const std::span<const AnyMessage> requests = requests_.are_templates() ? made_[place] : requests_.Of(number);
    if (is_stream()) return streams_.Spawn(RunStream(place, requests, timed_from));
    channels_[place % channels_.size()]
        .CallAsync<AnyMessage>(call_.method_ref(), requests.front(), options_)
        .Then(
            [this, place, timed_from](const Result<AnyMessage>& reply) { Finish(place, reply.status(), timed_from); });
  }

  void Finish(uint32_t place, const Status& outcome, TimePoint timed_from) {
    const TimePoint now = io_.Now();
    Lock lock(mutex_);
    RecordLocked(outcome, now - timed_from, now);
    const std::optional<TimePoint> start = NextStartLocked(now, flags_.concurrency - free_places_.size() - 1);
    if (start && *start <= now && !requests_.are_templates()) return SendAndUnlock(place, lock);
    free_places_.push_back(place);
    const bool wakes = std::exchange(awaits_place_, false) || !start;
    lock.unlock();
    if (wakes) place_freed_.notify_one();
  }

  Task<> RunStream(uint32_t place, std::span<const AnyMessage> requests, TimePoint timed_from) {
    const bool has_writer = call_.method().client_streaming();
    const auto stream = channels_[place % channels_.size()].OpenStream(
        call_.method_ref(), call_.streaming(), has_writer ? AnyMessage::default_instance() : requests.front(),
        options_);
    std::optional<Writer<AnyMessage>> writer;
    if (has_writer) writer.emplace(stream);
    const auto [written, outcome] =
        co_await WhenAll(WriteAll(writer, requests), ReadAll(internal::UntypedReader(stream)));
    Finish(place, outcome, timed_from);
  }

  // After a write has failed, the end of the stream tells why.
  Task<> WriteAll(std::optional<Writer<AnyMessage>>& writer, std::span<const AnyMessage> requests) {
    if (!writer) co_return;
    for (uint64_t round = 0; round < flags_.repeat && !requests.empty(); ++round) {
      for (const AnyMessage& request : requests) {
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

  void RecordLocked(const Status& outcome, Duration latency, TimePoint now) {
    if (outcome.IsAborted() && stop_.stop_requested()) return;
    finish_ = std::max(finish_, now);
    if (is_stream() && !outcome.ok() && now >= deadline_) return;  // The end of the run cut it short.
    if (report_.calls() == 0 && !outcome.ok() && IsHopeless(outcome) && hopeless_.ok()) hopeless_ = outcome;
    report_.Add(outcome, latency);
    if (steps_.empty()) return;
    size_t step = 0;
    while (step < kRampSteps && start_ + StartOfStep(step + 1) < std::min(now, deadline_)) ++step;
    steps_[step].Add(outcome, latency);
  }

  // The last step is what follows the ramp.
  Duration StartOfStep(size_t step) const {
    return step == kRampSteps ? flags_.ramp : flags_.ramp / static_cast<int>(kRampSteps) * static_cast<int>(step);
  }

  RunSummary Summarize() const {
    // The last call has its share of the rate's time too, and one that hangs past the end does not dilute the rate.
    TimePoint end = started_ == flags_.calls ? std::max(finish_, start_ + schedule_.DueTime(started_)) : deadline_;
    if (interrupted) end = io_.Now();
    RunSummary run{.elapsed = std::min(end, deadline_) - start_};
    if (flags_.calls_per_second) {
      const uint64_t due =
          std::min(schedule_.CallsDueBefore(run.elapsed - kLastMoment), flags_.calls.value_or(UINT64_MAX));
      run.unstarted = due - std::min(due, started_);
    }
    for (size_t step = 0; step < steps_.size(); ++step) {
      const Duration from = StartOfStep(step);
      const Duration to = step == kRampSteps ? run.elapsed : std::min(StartOfStep(step + 1), run.elapsed);
      if (from < to) run.steps.push_back({from, to - from, schedule_.LoadBetween(from, to), &steps_[step]});
    }
    return run;
  }

  Client& client_;
  IoThreads& io_;
  const PreparedCall& call_;
  BenchRequests& requests_;
  const BenchFlags& flags_;
  const BenchSchedule schedule_;
  const bool asks_for_compression_;
  const bool is_terminal_ = isatty(STDERR_FILENO) != 0;
  std::stop_source stop_;
  const std::stop_token stop_token_ = stop_.get_token();
  CallOptions options_;
  std::vector<internal::Channel> channels_;
  TimePoint start_;
  TimePoint deadline_ = kNoDeadline;
  TimePoint next_line_;
  MessageCounts messages_;
  std::vector<std::vector<AnyMessage>> made_;  // From the templates, for the call in each place.

  std::mutex mutex_;  // Guards what follows.
  std::condition_variable place_freed_;
  bool awaits_place_ = false;
  std::deque<uint32_t> free_places_;
  uint64_t started_ = 0;
  TimePoint finish_;
  Status hopeless_;
  BenchReport report_;
  std::vector<BenchReport> steps_;

  TaskGroup streams_{client_.io_threads()};
};

}  // namespace

Status Bench(Client& client, const Target& target, const CallFlags& flags, const BenchFlags& load) {
  if (load.connections > load.concurrency) {
    return Status::InvalidArgument("--connections is more than --concurrency, so some would stay idle");
  }
  if (load.calls_per_second && !(*load.calls_per_second >= 1e-3 && *load.calls_per_second <= 1e9)) {
    return Status::InvalidArgument("--rate must be from 0.001 to 1e9");
  }
  if (load.duration && *load.duration < load.ramp) {
    return Status::InvalidArgument("--duration includes the ramp, so it must be at least as long as --ramp");
  }
  KRPC_RETURN_IF_ERROR(client.io_threads()->status());
  Result<Schema> schema = Schema::Load(target, client);
  KRPC_RETURN_IF_ERROR(schema.status());
  const Result<PreparedCall> call = PreparedCall::Prepare(*schema, target, flags);
  KRPC_RETURN_IF_ERROR(call.status());
  if (load.repeat != 1 && !call->method().client_streaming()) {
    return Status::InvalidArgument("--repeat is for a method that takes a stream; see --calls");
  }
  Result<BenchRequests> requests = BenchRequests::Read(*call, *schema, flags, load);
  KRPC_RETURN_IF_ERROR(requests.status());
  std::signal(SIGINT, [](int /*signal*/) { interrupted = true; });
  return Load(client, target, *call, *requests, load).Run();
}

}  // namespace krpc::cli
