// Text as a terminal shows it.
#pragma once

#include <clocale>
#include <cstdint>
#include <string>
#include <string_view>

namespace krpc::daemon {

// While it lives, this thread reads text as UTF-8, whatever the user's locale.
class Utf8Locale {
 public:
  Utf8Locale();
  Utf8Locale(const Utf8Locale&) = delete;
  Utf8Locale& operator=(const Utf8Locale&) = delete;
  ~Utf8Locale() { uselocale(before_); }

 private:
  locale_t before_;
};

struct ScreenText {
  // Escapes what would move the cursor, or is not UTF-8, and leaves out what goes beyond `most_width`.
  static ScreenText Of(std::string_view text, size_t most_width = SIZE_MAX);

  std::string text;
  size_t width = 0;
};

// The same, but line feeds stay.
std::string ScreenLines(std::string_view text);

}  // namespace krpc::daemon
