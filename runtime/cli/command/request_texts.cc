#include "request_texts.h"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <string_view>
#include <utility>

#include "base/utf8.h"
#include "files.h"

namespace krpc::cli {
namespace {

constexpr std::string_view kBlanks = " \t\r\n";

// Follows one JSON value, a byte at a time.
class JsonExtent {
 public:
  // True if the value ends with `byte`. A number or a word ends with the blank after it.
  bool EndsWith(char byte) {
    if (in_string_) {
      if (std::exchange(is_escaped_, false)) return false;
      is_escaped_ = byte == '\\';
      in_string_ = byte != '"';
      return !in_string_ && depth_ == 0;
    }
    in_string_ = byte == '"';
    if (byte == '{' || byte == '[') ++depth_;
    if (byte == '}' || byte == ']') return --depth_ <= 0;
    return depth_ == 0 && kBlanks.find(byte) != std::string_view::npos;
  }

  bool is_within_brackets_or_quotes() const { return depth_ > 0 || in_string_; }

 private:
  ptrdiff_t depth_ = 0;
  bool in_string_ = false;
  bool is_escaped_ = false;
};

}  // namespace

Result<std::unique_ptr<RequestTexts>> RequestTexts::Open(const std::string& path, Format format, size_t max_bytes) {
  auto texts = std::make_unique<RequestTexts>("", format);
  texts->name_ = path == "-" ? "standard input" : path;
  texts->max_bytes_ = max_bytes;
  texts->has_more_ = true;
  texts->file_ = internal::Descriptor(path == "-" ? dup(STDIN_FILENO) : open(path.c_str(), O_RDONLY));
  if (!texts->file_.valid()) return CannotRead(texts->name_);
  Result<internal::Doorbell> interruption = internal::Doorbell::Create();
  KRPC_RETURN_IF_ERROR(interruption.status());
  texts->interruption_ = *std::move(interruption);
  return texts;
}

void RequestTexts::Interrupt() const {
  if (interruption_.valid()) interruption_.Ring();
}

Status RequestTexts::Fill() {
  std::array<pollfd, 2> waits{{{file_.fd(), POLLIN, 0}, {interruption_.fd(), POLLIN, 0}}};
  if (TEMP_FAILURE_RETRY(poll(waits.data(), waits.size(), -1)) < 0) return CannotRead(name_);
  if (waits[1].revents != 0) return Status::Aborted("the stream has ended");
  std::array<char, 65536> block;
  const ssize_t size = TEMP_FAILURE_RETRY(read(file_.fd(), block.data(), block.size()));
  if (size < 0) return CannotRead(name_);
  buffer_.assign(block.data(), size);
  position_ = 0;
  has_more_ = size > 0;
  return Status::OK();
}

bool RequestTexts::TakeAsPunctuation(char byte) {
  if (byte != (is_in_array_ ? ']' : '[')) return is_in_array_ && byte == ',';
  is_in_array_ = !is_in_array_;
  return true;
}

Result<std::optional<std::string>> RequestTexts::Next() {
  std::string text;
  JsonExtent json;
  while (true) {
    if (position_ == buffer_.size() && has_more_) KRPC_RETURN_IF_ERROR(Fill());
    const bool is_end = position_ == buffer_.size();
    char byte = is_end ? '\n' : buffer_[position_++];
    if (text.empty()) line_of_text_ = line_;
    if (byte == '\n' && !is_end) ++line_;
    if (opens_arrays_ && !json.is_within_brackets_or_quotes() && TakeAsPunctuation(byte)) byte = ' ';
    if (!text.empty() || kBlanks.find(byte) == std::string_view::npos) text += byte;
    if (text == internal::kByteOrderMark) text.clear();  // Also where files that have one were joined.
    if (text.size() > max_bytes_) return TooLong("it has", max_bytes_);
    const bool is_whole =
        !text.empty() && (is_end || (format_ == Format::kJson ? json.EndsWith(byte) : byte == '\n' || byte == '\r'));
    if (is_whole && format_ == Format::kText && text.starts_with('#')) text.clear();
    if (is_whole && !text.empty()) return std::optional(std::move(text));
    if (is_end && is_in_array_) return Status::InvalidArgument("the array of requests has no ] at its end");
    if (is_end) return std::optional<std::string>();
  }
}

}  // namespace krpc::cli
