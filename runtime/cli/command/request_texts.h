#pragma once

#include <krpc/result.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "commands.h"
#include "io/descriptor.h"

namespace krpc::cli {

// Several requests, each as soon as all its text has come: one JSON value after another, or in the text format
// one on each line.
class RequestTexts {
 public:
  // From `path`, where "-" is standard input. A text of more than `max_bytes` is a failure.
  static Result<std::unique_ptr<RequestTexts>> Open(const std::string& path, Format format, size_t max_bytes);
  RequestTexts(std::string all, Format format) : format_(format), buffer_(std::move(all)) {}

  // From now on, a JSON array stands for its elements.
  void OpenArrays() { opens_arrays_ = format_ == Format::kJson; }

  // Nothing at the end. It only finds where a text ends, and leaves mistakes to the parser.
  Result<std::optional<std::string>> Next();

  // Where the last text began, counting from 1.
  size_t line() const { return line_of_text_; }

  // Makes a Next that has to wait fail, now or later. Any thread may call it.
  void Interrupt() const;

 private:
  Status Fill();
  // For a byte outside any value. True if it opens or closes an array of requests, or separates two of them.
  bool TakeAsPunctuation(char byte);

  const Format format_;
  std::string name_;
  size_t max_bytes_ = SIZE_MAX;
  internal::Descriptor file_;
  internal::Doorbell interruption_;
  bool has_more_ = false;
  std::string buffer_;
  size_t position_ = 0;
  size_t line_ = 1;
  size_t line_of_text_ = 1;
  bool opens_arrays_ = false;
  bool is_in_array_ = false;
};

}  // namespace krpc::cli
