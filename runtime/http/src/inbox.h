#pragma once

#include <krpc/result.h>

#include <string>
#include <string_view>

#include "chunk.h"

namespace krpc::http {

// The body that has come and has not been passed on. Failures are IOError for what is too large, and else Corruption.
// What it gives lasts until it is next called.
class Inbox {
 public:
  Inbox(internal::BufferPool& pool, size_t largest_message) : largest_(largest_message), charge_(pool, 0) {}

  void set_largest_message(size_t bytes) { largest_ = bytes; }
  void ExpectGzip() { is_gzip_ = true; }

  size_t size() const { return bytes_.size() - taken_; }
  size_t bytes_counted() const { return charge_.bytes(); }

  void Append(std::string_view bytes);
  void Clear();

  // For gRPC: the whole messages that begin in the next `wanted` bytes, with their prefixes and not compressed. Empty
  // if the next is not whole.
  Result<std::string_view> TakeMessages(size_t wanted);

  // For a body that is one message with no prefix.
  Status CheckSize() const;
  Result<std::string_view> TakeAll();

 private:
  Status TooLarge() const;
  // Into `inflated_`, from `offset` on.
  Status Inflate(std::string_view compressed, size_t offset);
  void Recount();

  size_t largest_;
  bool is_gzip_ = false;
  std::string bytes_;
  size_t taken_ = 0;
  std::string inflated_;
  Charge charge_;
};

}  // namespace krpc::http
