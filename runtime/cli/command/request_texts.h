#pragma once

#include <krpc/result.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "commands.h"

namespace krpc::cli {

// The requests of a stream, each as soon as all its text has come: one JSON value after another, or in the text format
// one on each line.
class RequestTexts {
 public:
  // From `path`, where "-" is standard input. A text of more than `max_bytes` is a failure.
  static Result<std::unique_ptr<RequestTexts>> Open(const std::string& path, Format format, size_t max_bytes);
  RequestTexts(std::string all, Format format) : format_(format), buffer_(std::move(all)) {}
  RequestTexts(const RequestTexts&) = delete;
  RequestTexts& operator=(const RequestTexts&) = delete;
  ~RequestTexts();

  // Nothing at the end. It only finds where a text ends, and leaves mistakes to the parser.
  Result<std::optional<std::string>> Next();

  // Makes a Next that has to wait fail, now or later. Any thread may call it.
  void Interrupt() const;

 private:
  Status Fill();

  const Format format_;
  std::string name_;
  size_t max_bytes_ = SIZE_MAX;
  int file_ = -1;
  int interruption_ = -1;
  bool has_more_ = false;
  std::string buffer_;
  size_t position_ = 0;
};

}  // namespace krpc::cli
