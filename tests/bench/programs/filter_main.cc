// Applies a runtime filter to a batch of random keys, in the caller's process.
#include <krpc/exchange/runtime_filter.h>

#include <algorithm>
#include <random>

#include "harness/program.h"

namespace krpc_bench {
namespace {

namespace exchange = krpc::exchange;

constexpr size_t kProbed = 65'536;
constexpr size_t kInserted = 1024;

void Call(const Config& config, std::span<Lane> lanes) {
  std::mt19937_64 random;
  std::vector<uint64_t> numbers(kProbed);
  std::vector<int32_t> offsets = {0};
  std::string texts;
  for (uint64_t& number : numbers) {
    number = random() >> 24;
    offsets.push_back(static_cast<int32_t>((texts += std::to_string(number) + " street").size()));
  }
  const bool strings = config.settings.at("keys") == "strings";
  const std::string format = strings ? "u" : "l";
  const exchange::ColumnBuffers buffers =
      strings ? exchange::ColumnBuffers{texts.data(), offsets.data()} : exchange::ColumnBuffers{numbers.data()};

  using enum exchange::FilterKind;
  const std::string& kind = config.settings.at("kind");
  exchange::RuntimeFilter filter = exchange::RuntimeFilter::Create({kind == "bloom"   ? kBloom
                                                                    : kind == "range" ? kMinMax
                                                                                      : kInList,
                                                                    format})
                                       .value();
  if (!filter.Insert({format, kInserted, buffers}).ok() || filter.always_true()) Fail("the filter was not built");

  RunOnThreads(lanes, lanes.size(), [&](std::span<Lane> own) {
    std::vector<uint8_t> passes(kProbed);
    for (Lane& lane = own.front(); lane.Begin();) {
      const auto start = std::chrono::steady_clock::now();
      filter.Apply({format, kProbed, buffers}, passes);
      lane.Record(std::chrono::steady_clock::now() - start);
      if (std::count(passes.data(), passes.data() + kInserted, 0) > 0) Fail("a key that was given did not pass");
    }
  });
}

}  // namespace
}  // namespace krpc_bench

int main(int argc, char** argv) {
  return krpc_bench::Main(
      argc, argv,
      {.settings = {{"kind", {"bloom", "range", "list"}, "The kind of filter"},
                    {"keys", {"integers", "strings"}, "Of 8 bytes, or of about 20"}},
       .serve = [](const krpc_bench::Config&, const krpc_bench::Listening& listening) { listening(0); },
       .call = krpc_bench::Call});
}
