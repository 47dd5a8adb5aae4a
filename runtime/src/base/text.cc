#include "base/text.h"

#include <cerrno>
#include <exception>
#include <sstream>
#include <system_error>

namespace krpc::internal {

std::string LowerCase(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  return lower;
}

std::string Quoted(std::string_view text) {
  constexpr size_t kLongest = 200;
  constexpr std::string_view kHexDigits = "0123456789abcdef";
  std::string quoted = "\"";
  for (const char character : text.substr(0, kLongest)) {
    const auto byte = static_cast<unsigned char>(character);
    if (byte < 0x20 || byte >= 0x7f || character == '"' || character == '\\') {
      quoted += {'\\', 'x', kHexDigits[byte >> 4], kHexDigits[byte & 0xf]};
    } else {
      quoted += character;
    }
  }
  return quoted + (text.size() > kLongest ? "\"..." : "\"");
}

Status CheckJsonEscapes(std::string_view json) {
  constexpr std::string_view kEscapes = "\"\\/bfnrtu";
  for (size_t at = json.find('\\'); at < json.size() - 1; at = json.find('\\', at + 2)) {
    if (kEscapes.find(json[at + 1]) != std::string_view::npos) continue;
    return Status::InvalidArgument("a backslash before " + Quoted(json.substr(at + 1, 1)) +
                                   " is not an escape; write a backslash twice");
  }
  return {};
}

std::string DurationText(Duration duration) {
  const double millis = std::chrono::duration<double, std::milli>(duration).count();
  std::ostringstream text;
  text.precision(4);
  if (millis < 1000) {
    text << millis << " ms";
  } else {
    text << millis / 1000 << " s";
  }
  return text.str();
}

Status SystemError(std::string_view what, int error_number) {
  return Status::NetworkError(std::string(what) + ": " + std::system_category().message(error_number))
      .WithPosixCode(error_number);
}

Status PeerClosed() { return Status::NetworkError("the peer closed the connection").WithPosixCode(ESHUTDOWN); }

std::string CurrentExceptionText() {
  try {
    throw;
  } catch (const std::exception& exception) {
    return exception.what();
  } catch (...) {
    return "an exception that is not a std::exception";
  }
}

}  // namespace krpc::internal
