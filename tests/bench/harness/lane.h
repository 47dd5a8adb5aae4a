#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <latch>
#include <memory>
#include <mutex>
#include <random>
#include <string>
#include <string_view>

#include "harness/histogram.h"
#include "harness/load.h"

namespace krpc_bench {

enum class Phase { kWarmingUp, kMeasuring, kDone };

// What the lanes of one run share.
struct Progress {
  explicit Progress(ptrdiff_t lanes) : begun(lanes) {}

  std::atomic<Phase> phase = Phase::kWarmingUp;

  // Each lane counts down at its first call, so that the warm-up is not spent on starting threads.
  std::latch begun;

  // Whether any call has been timed.
  std::atomic<bool> timed = false;

  // When the first call was due, in a run with a rate.
  std::once_flag origin_is_set;
  std::chrono::steady_clock::time_point origin;
};

// For a handler: computes or sleeps, if the echo `request` asks for that.
void WorkIfAsked(std::string_view request);

// Prints `message` and ends the process with a failure. Any thread may call it.
[[noreturn]] void Fail(std::string_view message);

// Eight bytes that depend on a message's length and on a sample of its bytes. Reading every byte would add a pass
// over memory, which is as costly as the copies that bulk transfer is judged by.
class Digest {
 public:
  static std::string Of(std::string_view message);

  // The result does not depend on how the message is cut into pieces.
  void Add(std::string_view piece);
  std::string Finish() const;

 private:
  uint64_t hash_ = 0;
  size_t size_ = 0;
  size_t next_sample_ = 0;
  char last_ = 0;
};

// Incompressible bytes, the same in every run.
std::shared_ptr<const std::string> MakePayload(size_t size);

// Checks and counts the messages of a one-way stream, each of which is `payload`.
class Arrivals {
 public:
  explicit Arrivals(std::string_view payload) : expected_(Digest::Of(payload)) {}

  void Add(std::string_view message) { Check(Digest::Of(message)); }
  void Add(const Digest& message) { Check(message.Finish()); }
  std::string count() const { return std::to_string(count_); }

 private:
  void Check(const std::string& digest) {
    if (digest != expected_) Fail("a message is not what was sent");
    ++count_;
  }

  const std::string expected_;
  uint64_t count_ = 0;
};

// One of the calls in flight, made again and again: it supplies the request, checks the reply and records the time.
// One thread at a time may use it, except that with a rate Begin may be called before another thread's End.
class alignas(64) Lane {
 public:
  static constexpr size_t kMinPayloadBytes = sizeof(uint64_t);

  // `payload` has `load.bytes` bytes.
  Lane(int index, const Load& load, std::shared_ptr<const std::string> payload, Progress* progress);

  int index() const { return index_; }
  Method method() const { return load_.method; }

  // Whether this is the caller beside the load, in Pattern::kBeside and kBesideApart.
  bool is_bystander() const { return index_ == load_.in_flight; }

  // Readies the next request and starts its clock. False once the run is over. With a rate, it first waits for this
  // lane's last call to end and for the next to be due, and the clock starts from when it was due.
  bool Begin();

  // No two echo requests are alike, so a stale or misrouted reply is caught. All puts share one unchanging buffer.
  const std::string& request() const { return load_.method == Method::kPut ? *payload_ : request_; }
  const std::shared_ptr<const std::string>& payload() const { return payload_; }

  // Sets `field`, which is empty or holds this lane's last request, to request(). It copies only what has changed,
  // so a system that takes a message pays no more than one that takes the string.
  void Fill(std::string* field) const;

  // Fails the process unless `reply` is the right one. The second form is for a get whose reply is in pieces.
  void End(std::string_view reply);
  void End(const Digest& reply) { Finish(reply.Finish() == digest_); }

  // For a one-way stream, in place of Begin and End: calls `pass_one` until the run is over. Gives how often, as text.
  std::string PassMessages(const auto& pass_one) {
    for (const int each = load_.messages_per_call(); Begin(); Finish(true)) {
      for (int i = 0; i < each; ++i) pass_one();
    }
    return std::to_string(calls_ * load_.messages_per_call());
  }

  // For a program that checks its own replies. One other thread may call this while this lane's calls Begin.
  void Record(std::chrono::nanoseconds took);

  // Of the calls that ended while the phase was kMeasuring.
  const Histogram& nanoseconds() const { return nanoseconds_; }

 private:
  std::chrono::steady_clock::time_point AwaitTurn();
  void Finish(bool reply_is_right);

  int index_;
  Load load_;
  std::shared_ptr<const std::string> payload_;
  Progress* progress_;
  std::minstd_rand random_;
  int64_t calls_ = 0;
  bool blocks_ = false;
  int unanswered_ = 0;  // Only with a rate, and through std::atomic_ref.
  std::string request_;
  std::string digest_;
  std::chrono::steady_clock::time_point began_;
  Histogram nanoseconds_;
};

}  // namespace krpc_bench
