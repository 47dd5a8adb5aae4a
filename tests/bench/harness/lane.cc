#include "harness/lane.h"

#include <sys/prctl.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <iostream>
#include <thread>
#include <utility>

namespace krpc_bench {
namespace {

using std::chrono::steady_clock;

constexpr size_t kSampleStride = 16'411;

// In the stamp that begins an echo.
constexpr uint64_t kAsksToBlock = uint64_t{1} << 63;
constexpr uint64_t kAsksToSleep = uint64_t{1} << 62;
constexpr uint64_t kAsksToCompute = uint64_t{1} << 61;

// A long step means that the thread lost its core. Counting it would favour a system that runs many threads at once.
void Compute(steady_clock::duration left) {
  constexpr steady_clock::duration kLongestStep = std::chrono::microseconds(1);
  for (steady_clock::time_point last = steady_clock::now(); left.count() > 0;) {
    const steady_clock::time_point now = steady_clock::now();
    left -= std::min(now - std::exchange(last, now), kLongestStep);
  }
}

uint64_t Mix(uint64_t hash, uint64_t value) { return (hash ^ value) * 0x100000001b3; }

}  // namespace

void Fail(std::string_view message) {
  std::cerr << "error: " + std::string(message) + "\n";
  std::_Exit(1);
}

void WorkIfAsked(std::string_view request) {
  uint64_t stamp = 0;
  request.copy(reinterpret_cast<char*>(&stamp), sizeof stamp);
  if ((stamp & kAsksToBlock) != 0) std::this_thread::sleep_for(std::chrono::milliseconds(10));
  if ((stamp & kAsksToSleep) != 0) std::this_thread::sleep_for(std::chrono::milliseconds(1));
  if ((stamp & kAsksToCompute) != 0) Compute(std::chrono::microseconds(50));
}

std::string Digest::Of(std::string_view message) {
  Digest digest;
  digest.Add(message);
  return digest.Finish();
}

void Digest::Add(std::string_view piece) {
  for (; next_sample_ < size_ + piece.size(); next_sample_ += kSampleStride) {
    hash_ = Mix(hash_, static_cast<unsigned char>(piece[next_sample_ - size_]));
  }
  size_ += piece.size();
  if (!piece.empty()) last_ = piece.back();
}

std::string Digest::Finish() const {
  const uint64_t hash = Mix(Mix(hash_, static_cast<unsigned char>(last_)), size_);
  std::string bytes(sizeof hash, '\0');
  std::memcpy(bytes.data(), &hash, sizeof hash);
  return bytes;
}

std::shared_ptr<const std::string> MakePayload(size_t size) {
  std::minstd_rand random(size);
  std::string bytes(size, '\0');
  for (char& byte : bytes) byte = static_cast<char>(random());
  return std::make_shared<const std::string>(std::move(bytes));
}

Lane::Lane(int index, const Load& load, std::shared_ptr<const std::string> payload, Progress* progress)
    : index_(index),
      load_(load),
      payload_(std::move(payload)),
      progress_(progress),
      random_(index + 1),
      digest_(Digest::Of(*payload_)) {
  if (load.method == Method::kEcho || load.method == Method::kRecord) request_ = *payload_;
}

bool Lane::Begin() {
  if (load_.rate > 0) std::atomic_ref(unanswered_).wait(1);
  if (load_.pattern == Pattern::kIdle) progress_->phase.wait(Phase::kMeasuring);
  if (progress_->phase.load(std::memory_order_relaxed) == Phase::kDone) return false;
  if (calls_ == 0) progress_->begun.count_down();
  if (!request_.empty()) {
    blocks_ = load_.pattern == Pattern::kSomeBlock && random_() % 100 == 0;
    const uint64_t stamp = static_cast<uint64_t>(index_) << 48 | calls_ | (blocks_ ? kAsksToBlock : 0) |
                           (load_.pattern == Pattern::kSleep ? kAsksToSleep : 0) |
                           (load_.pattern == Pattern::kCompute ? kAsksToCompute : 0);
    std::memcpy(request_.data(), &stamp, sizeof stamp);
  }
  began_ = load_.rate > 0 ? AwaitTurn() : steady_clock::now();
  ++calls_;
  return true;
}

steady_clock::time_point Lane::AwaitTurn() {
  if (calls_ == 0) {
    std::call_once(progress_->origin_is_set, [this] { progress_->origin = steady_clock::now(); });
    prctl(PR_SET_TIMERSLACK, 1);  // By default this thread's sleeps would end up to 50 µs late.
  }
  const std::chrono::duration<double> offset(static_cast<double>(calls_ * load_.in_flight + index_) / load_.rate);
  const steady_clock::time_point due = progress_->origin + duration_cast<steady_clock::duration>(offset);
  std::this_thread::sleep_until(due);
  std::atomic_ref(unanswered_).store(1);
  return due;
}

void Lane::Fill(std::string* field) const {
  if (field->empty()) {
    *field = request();
  } else {
    request().copy(field->data(), kMinPayloadBytes);
  }
}

void Lane::End(std::string_view reply) {
  if (load_.method == Method::kGet) return Finish(Digest::Of(reply) == digest_);
  Finish(reply == (load_.method == Method::kPut ? digest_ : request_));
}

void Lane::Finish(bool reply_is_right) {
  if (!reply_is_right) Fail("a reply does not match its request");
  if (!blocks_) Record(steady_clock::now() - began_);
  if (load_.rate > 0) {
    const std::atomic_ref unanswered(unanswered_);
    unanswered.store(0);
    unanswered.notify_one();
  }
}

void Lane::Record(std::chrono::nanoseconds took) {
  if (progress_->phase.load(std::memory_order_relaxed) != Phase::kMeasuring) return;
  nanoseconds_.Add(took.count());
  if (nanoseconds_.count() == 1 && load_.has_bystander() == is_bystander()) {
    progress_->timed = true;
    progress_->timed.notify_one();
  }
}

}  // namespace krpc_bench
