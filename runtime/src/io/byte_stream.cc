#include "io/byte_stream.h"

#include <numeric>

namespace krpc::internal {
namespace {

constexpr size_t kRecordBytes = TlsSession::kRecordBytes;

// Enough to share the cost of a system call, and little enough to still be in the processor's cache when it is made.
constexpr size_t kRecordsPerWrite = 16;
constexpr size_t kMostBytesPerRecord = kRecordBytes + 64;

// So that one Send does not keep its thread for long.
constexpr size_t kBytesPerSend = size_t{256} << 10;

size_t TotalSize(std::span<iovec> pieces) {
  return std::accumulate(pieces.begin(), pieces.end(), size_t{0},
                         [](size_t sum, const iovec& piece) { return sum + piece.iov_len; });
}

std::string_view TakeFront(std::span<iovec>& pieces, size_t most) {
  iovec& front = pieces.front();
  const std::string_view taken(static_cast<const char*>(front.iov_base), std::min(front.iov_len, most));
  front = {static_cast<char*>(front.iov_base) + taken.size(), front.iov_len - taken.size()};
  if (front.iov_len == 0) pieces = pieces.subspan(1);
  return taken;
}

}  // namespace

Result<ByteStream::Sent> ByteStream::Send(std::span<iovec> pieces) {
  if (encrypted()) return SendEncrypted(pieces);
  const Result<size_t> written = socket_.Write(pieces);
  if (!written.ok()) return written.status();
  return Sent{*written, *written < TotalSize(pieces)};
}

// Plaintext counts as sent once it is encrypted, and what the socket then refuses is kept here. So TLS never has to
// retry a write, and the frame that the bytes came from may be cancelled or freed.
Result<ByteStream::Sent> ByteStream::SendEncrypted(std::span<iovec> pieces) {
  Sent sent;
  while (true) {
    if (buffered_bytes() > 0) {
      iovec piece{ciphertext_.data() + ciphertext_sent_, buffered_bytes()};
      const Result<size_t> written = socket_.Write({&piece, 1});
      // The caller must still hear of what was taken, as some of it may have gone. The next Send fails again.
      if (!written.ok()) return sent.bytes > 0 ? Result<Sent>(sent) : written.status();
      ciphertext_sent_ += *written;
      sent.blocked = buffered_bytes() > 0;
      if (sent.blocked) return sent;
    }
    ciphertext_.clear();
    ciphertext_sent_ = 0;
    if (pieces.empty() || sent.bytes >= kBytesPerSend) break;
    const Result<size_t> encrypted = EncryptSome(pieces);
    if (!encrypted.ok()) {
      ciphertext_.clear();  // These records are not reported as sent, so they must never go.
      return sent.bytes > 0 ? Result<Sent>(sent) : encrypted.status();
    }
    sent.bytes += *encrypted;
  }
  std::string().swap(ciphertext_);  // An idle connection holds no buffer.
  return sent;
}

Result<size_t> ByteStream::EncryptSome(std::span<iovec>& pieces) {
  ciphertext_.reserve(std::min(TotalSize(pieces) + 64, kRecordsPerWrite * kMostBytesPerRecord));
  size_t taken = 0;
  for (size_t records = 0; records < kRecordsPerWrite && !pieces.empty(); ++records) {
    std::string_view record = TakeFront(pieces, kRecordBytes);
    // Each record has a fixed cost, so small pieces share one.
    std::array<char, kRecordBytes> joined;
    if (record.size() < kRecordBytes && !pieces.empty()) {
      size_t size = record.copy(joined.data(), record.size());
      while (size < kRecordBytes && !pieces.empty()) {
        size += TakeFront(pieces, kRecordBytes - size).copy(joined.data() + size, kRecordBytes - size);
      }
      record = {joined.data(), size};
    }
    KRPC_RETURN_IF_ERROR(tls_->Encrypt(record, ciphertext_));
    taken += record.size();
  }
  return taken;
}

}  // namespace krpc::internal
