#include "inbox.h"

#define ZLIB_CONST
#include <zlib.h>

#include <algorithm>
#include <new>

#include "call/stream_batch.h"
#include "io/openssl.h"

namespace krpc::http {

void Inbox::Append(std::string_view bytes) {
  if (taken_ >= size()) bytes_.erase(0, std::exchange(taken_, 0));
  bytes_ += bytes;
  Recount();
}

void Inbox::Clear() {
  std::string().swap(bytes_);
  taken_ = 0;
  std::string().swap(inflated_);
  charge_.Set(0);
}

void Inbox::Recount() { charge_.Set(bytes_.capacity() + inflated_.capacity()); }

Status Inbox::TooLarge() const {
  return Status::IOError("a message is over the limit of " + std::to_string(largest_) + " bytes");
}

Result<std::string_view> Inbox::TakeMessages(size_t wanted) {
  using internal::kMessagePrefixBytes;
  const std::string_view rest = std::string_view(bytes_).substr(taken_);
  size_t end = 0;
  while (end < wanted && rest.size() - end >= kMessagePrefixBytes) {
    const char flag = rest[end];
    const size_t size = internal::SizeInMessagePrefix(&rest[end]);
    if (end > 0 && (flag != 0 || size > largest_)) break;
    if (flag != 0 && (flag != 1 || !is_gzip_)) {
      return Status::Corruption("a message is not in gRPC's form, or is compressed and its grpc-encoding is not gzip");
    }
    if (size > largest_) return TooLarge();
    if (size > rest.size() - end - kMessagePrefixBytes) break;
    end += kMessagePrefixBytes + size;
    if (flag == 0) continue;
    KRPC_RETURN_IF_ERROR(Inflate(rest.substr(kMessagePrefixBytes, size), kMessagePrefixBytes));
    internal::WriteMessagePrefix(inflated_.size() - kMessagePrefixBytes, inflated_.data());
    taken_ += end;
    return std::string_view(inflated_);
  }
  taken_ += end;
  return rest.substr(0, end);
}

Status Inbox::CheckSize() const { return size() > largest_ ? TooLarge() : Status(); }

Result<std::string_view> Inbox::TakeAll() {
  if (!is_gzip_ || bytes_.empty()) return std::string_view(bytes_);
  KRPC_RETURN_IF_ERROR(Inflate(bytes_, 0));
  return std::string_view(inflated_);
}

Status Inbox::Inflate(std::string_view compressed, size_t offset) {
  constexpr int kGzipOnly = 16;
  z_stream stream{};
  if (inflateInit2(&stream, MAX_WBITS + kGzipOnly) != Z_OK) throw std::bad_alloc();
  const internal::Owned<z_stream, inflateEnd> end(&stream);
  stream.next_in = internal::AsBytes(compressed);
  stream.avail_in = compressed.size();
  for (size_t size = 0;;) {
    const size_t room = std::min(std::max(size, 2 * compressed.size() + 1024), largest_ + 1 - size);
    inflated_.resize(offset + size + room);
    stream.next_out = internal::AsWritableBytes(inflated_) + offset + size;
    stream.avail_out = room;
    int outcome = inflate(&stream, Z_NO_FLUSH);
    // A file of gzip may have several members.
    while (outcome == Z_STREAM_END && stream.avail_in > 0) {
      inflateReset(&stream);
      outcome = stream.avail_out > 0 ? inflate(&stream, Z_NO_FLUSH) : Z_OK;
    }
    size += room - stream.avail_out;
    if (size > largest_) return TooLarge();
    if (outcome == Z_OK && stream.avail_out == 0) continue;
    if (outcome != Z_STREAM_END) return Status::Corruption("a message is not whole gzip");
    inflated_.resize(offset + size);
    Recount();
    return {};
  }
}

}  // namespace krpc::http
