// One program for all targets, because linking is slow. libFuzzer ignores the flags that start with two dashes:
//   --target=NAME                   frames, stream, server or client; in krpc-fuzz-http, http_server or http_client;
//                                   in krpc-fuzz-exchange, batch
//   --captures=DIR --corpus=DIR     first write seeds, made from the recordings, into the corpus
#include <array>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <set>
#include <span>

#include "target.h"

namespace krpc::fuzz {
namespace {

#ifdef KRPC_FUZZ_HTTP
constexpr std::array kTargets = {&kHttpServerTarget, &kHttpClientTarget};
#elif defined(KRPC_FUZZ_EXCHANGE)
constexpr std::array kTargets = {&kBatchTarget};
#else
constexpr std::array kTargets = {&kFramesTarget, &kStreamTarget, &kServerTarget, &kClientTarget};
#endif

const Target* chosen_target = nullptr;

std::string_view FlagValue(std::span<char*> arguments, std::string_view prefix) {
  for (const std::string_view argument : arguments) {
    if (argument.starts_with(prefix)) return argument.substr(prefix.size());
  }
  return {};
}

Capture ReadCapture(const std::filesystem::path& path) {
  Capture capture;
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    if (!line.starts_with("C ") && !line.starts_with("S ")) continue;
    std::string& bytes = line.front() == 'C' ? capture.from_client : capture.from_server;
    for (size_t at = 2; at < line.size(); at += 2)
      bytes += static_cast<char>(std::stoi(line.substr(at, 2), nullptr, 16));
  }
  return capture;
}

void WriteSeeds(const std::filesystem::path& recordings, const std::filesystem::path& corpus) {
  std::set<std::filesystem::path> in_order;
  for (const auto& entry : std::filesystem::directory_iterator(recordings)) in_order.insert(entry.path());
  FUZZ_CHECK(!in_order.empty());
  std::vector<Capture> captures;
  captures.reserve(in_order.size());
  for (const auto& path : in_order) captures.push_back(ReadCapture(path));
  int number = 0;
  for (const std::string& seed : chosen_target->seeds(captures)) {
    std::ofstream file(corpus / ("seed-" + std::to_string(number++)), std::ios::binary);
    FUZZ_CHECK((file << seed << std::flush).good());
  }
}

}  // namespace

extern "C" int LLVMFuzzerInitialize(int* argc, char*** argv) {
  const std::span<char*> arguments(*argv, *argc);
  for (const Target* target : kTargets) {
    if (target->name == FlagValue(arguments, "--target=")) chosen_target = target;
  }
  if (chosen_target == nullptr) {
    for (const Target* target : kTargets) std::cerr << "Try --target=" << target->name << '\n';
    std::exit(2);
  }
  const std::string_view corpus = FlagValue(arguments, "--corpus=");
  if (!corpus.empty()) WriteSeeds(FlagValue(arguments, "--captures="), corpus);
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  chosen_target->run({reinterpret_cast<const char*>(data), size});
  return 0;
}

}  // namespace krpc::fuzz
