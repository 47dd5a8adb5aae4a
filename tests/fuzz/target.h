// What the fuzz targets have in common.
#pragma once

#include <krpc/result.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <random>
#include <string>
#include <string_view>
#include <vector>

// Aborts, so that libFuzzer keeps the input.
#define FUZZ_CHECK(condition) ::krpc::fuzz::Check(condition, #condition, __FILE__, __LINE__)

namespace krpc::fuzz {

// All that each side sent in one recorded connection.
struct Capture {
  std::string from_client;
  std::string from_server;
};

struct Target {
  std::string_view name;
  std::vector<std::string> (*seeds)(const std::vector<Capture>& captures);
  void (*run)(std::string_view input);
};

extern const Target kFramesTarget;
extern const Target kStreamTarget;
extern const Target kServerTarget;
extern const Target kClientTarget;
extern const Target kHttpServerTarget;
extern const Target kHttpClientTarget;
extern const Target kBatchTarget;

inline void Check(bool holds, const char* condition, const char* file, int line) {
  if (holds) return;
  std::fprintf(stderr, "%s:%d: this does not hold: %s\n", file, line, condition);
  std::abort();
}

// Zero once the input is used up.
inline uint8_t TakeByte(std::string_view& input) {
  if (input.empty()) return 0;
  const auto byte = static_cast<uint8_t>(input.front());
  input.remove_prefix(1);
  return byte;
}

// Chooses how many bytes each read brings. With the seed 0, it is all of them.
class Splitter {
 public:
  explicit Splitter(uint8_t seed) : whole_(seed == 0), random_(seed) {}

  std::string_view Take(std::string_view& stream, size_t most = SIZE_MAX) {
    // Pieces grow with the stream, which keeps long ones quick.
    const size_t scale = stream.size() > 8192 ? 17 : 9;
    const size_t limit = size_t{1} << Draw(scale);
    const std::string_view piece = stream.substr(0, whole_ ? most : std::min(most, 1 + Draw(limit)));
    stream.remove_prefix(piece.size());
    return piece;
  }

  size_t Draw(size_t bound) { return (random_() >> 8) % bound; }

 private:
  const bool whole_;
  std::minstd_rand random_;
};

// A failure is logged, so whatever the peer sent, it must say something, on one line of bounded length.
inline void CheckFitForLog(const Status& failure) {
  FUZZ_CHECK(!failure.message().empty() && failure.message().size() < 2000);
  for (const char character : failure.message()) FUZZ_CHECK(character >= ' ' && character <= '~');
}

}  // namespace krpc::fuzz
