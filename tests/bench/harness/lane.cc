#include "harness/lane.h"

#include <cstdlib>
#include <cstring>
#include <iostream>
#include <random>
#include <utility>

namespace krpc_bench {
namespace {

constexpr size_t kSampleStride = 16'411;

uint64_t Mix(uint64_t hash, uint64_t value) { return (hash ^ value) * 0x100000001b3; }

}  // namespace

void Fail(std::string_view message) {
  std::cerr << "error: " + std::string(message) + "\n";
  std::_Exit(1);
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

Lane::Lane(int index, Method method, std::shared_ptr<const std::string> payload, const std::atomic<Phase>* phase)
    : method_(method),
      payload_(std::move(payload)),
      phase_(phase),
      stamp_(static_cast<uint64_t>(index) << 48),
      expected_(method == Method::kEcho ? *payload_ : Digest::Of(*payload_)) {}

bool Lane::Begin() {
  if (phase_->load(std::memory_order_relaxed) == Phase::kDone) return false;
  if (method_ == Method::kEcho) {
    ++stamp_;
    std::memcpy(expected_.data(), &stamp_, sizeof stamp_);
  }
  began_ = std::chrono::steady_clock::now();
  return true;
}

void Lane::End(std::string_view reply) {
  const std::chrono::nanoseconds took = std::chrono::steady_clock::now() - began_;
  if (reply != expected_) Fail("a reply does not match its request");
  Record(took);
}

void Lane::Record(std::chrono::nanoseconds took) {
  if (phase_->load(std::memory_order_relaxed) == Phase::kMeasuring) nanoseconds_.Add(took.count());
}

}  // namespace krpc_bench
