#pragma once

#include <krpc/result.h>

#include <cstddef>
#include <cstdint>
#include <random>
#include <string>
#include <string_view>
#include <vector>

namespace krpc::cli {

// The text of a request, with placeholders such as {{number}} that differ from call to call.
class RequestTemplate {
 public:
  // A failure names the placeholder that is wrong. It also fails if they would add more than `max_bytes`.
  static Result<RequestTemplate> Parse(std::string_view text, size_t max_bytes);

  bool has_placeholders() const { return !placeholders_.empty(); }

  // The text for call `number`.
  std::string Fill(uint64_t number, std::mt19937_64& random) const;

 private:
  enum class Kind { kNumber, kRandom, kLetters, kUuid };

  struct Placeholder {
    std::string text_before;
    Kind kind;
    std::vector<int64_t> arguments;
  };

  // `words` is what stands between the braces.
  static Result<Placeholder> ParsePlaceholder(const std::string& words);

  std::vector<Placeholder> placeholders_;
  std::string text_after_;
};

}  // namespace krpc::cli
