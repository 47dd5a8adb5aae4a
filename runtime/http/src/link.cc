#include "link.h"

#include <algorithm>
#include <array>
#include <tuple>
#include <utility>

namespace krpc::http {
namespace {

constexpr size_t kBytesPerRead = size_t{128} << 10;
constexpr size_t kFewestBytesPerRead = 1024;
constexpr size_t kCallsPerRead = 24;
constexpr int kWritesPerTurn = 4;
constexpr size_t kMostIdleBytes = size_t{16} << 10;

}  // namespace

Link::Link(internal::EventLoop& loop, internal::Socket socket, std::function<void()> on_readable,
           std::function<void()> on_writable)
    : socket_(std::move(socket)),
      read_watcher_(loop, internal::IoWatcher::kRead, std::move(on_readable)),
      write_watcher_(loop, internal::IoWatcher::kWrite, std::move(on_writable)) {}

Status Link::StartTls(const internal::TlsContext& context, const internal::TlsSession::Settings& settings) {
  Result<std::unique_ptr<internal::TlsSession>> tls = internal::TlsSession::Create(context, settings);
  if (!tls.ok()) return tls.status();
  tls_ = std::move(*tls);
  is_shaking_hands_ = true;
  return tls_->Handshake("", output_).status();
}

Status Link::Receive(const std::function<Status(std::string_view)>& take) {
  std::array<char, kBytesPerRead> bytes;
  iovec piece{bytes.data(), std::min(bytes.size(), bytes_per_read_)};
  const Result<size_t> read = socket_.Read({&piece, 1});
  last_read_bytes_ = read.ok() ? *read : 0;
  if (last_read_bytes_ == 0) return read.status();
  std::string_view input(bytes.data(), *read);
  if (tls_ == nullptr) return take(input);
  if (is_shaking_hands_) {
    const Result<bool> finished = tls_->Handshake(input, output_, &input);
    if (!finished.ok()) std::ignore = WriteSome();  // The alert.
    if (!finished.ok() || !*finished) return finished.status();
    is_shaking_hands_ = false;
  }
  std::array<char, internal::TlsSession::kRecordBytes> plaintext;
  while (true) {
    const Result<size_t> filled = tls_->Decrypt(input, plaintext);
    if (!filled.ok() || *filled == 0) return filled.status();
    KRPC_RETURN_IF_ERROR(take({plaintext.data(), *filled}));
  }
}

// A peer with a window of small calls would otherwise wait while we work on all of them, and we while it does.
void Link::NoteCallsRead(size_t calls) {
  if (calls >= kCallsPerRead) {
    bytes_per_read_ = std::max<size_t>(last_read_bytes_ * kCallsPerRead / calls, kFewestBytesPerRead);
  } else if (last_read_bytes_ == bytes_per_read_ && 2 * calls < kCallsPerRead) {
    bytes_per_read_ = std::min(2 * bytes_per_read_, kBytesPerRead);
  }
}

Status Link::Send(const std::function<Status(std::string&)>& produce) {
  std::string plaintext;
  is_busy_ = true;
  for (int writes = 0; is_busy_ && writes < kWritesPerTurn; ++writes) {
    if (output_.empty() && !is_shaking_hands_) {
      plaintext.clear();
      KRPC_RETURN_IF_ERROR(produce(tls_ != nullptr ? plaintext : output_));
      if (!plaintext.empty()) KRPC_RETURN_IF_ERROR(tls_->Encrypt(plaintext, output_));
    }
    is_busy_ = !output_.empty();
    KRPC_RETURN_IF_ERROR(WriteSome());
    if (!output_.empty()) break;
  }
  is_busy_ ? write_watcher_.Start(socket_.fd()) : write_watcher_.Stop();
  if (!is_busy_ && output_.capacity() > kMostIdleBytes) std::string().swap(output_);
  return {};
}

Status Link::WriteSome() {
  if (output_.empty()) return {};
  iovec piece{output_.data() + written_, output_.size() - written_};
  const Result<size_t> written = socket_.Write({&piece, 1});
  if (!written.ok()) return written.status();
  written_ += *written;
  if (written_ < output_.size()) return {};
  output_.clear();
  written_ = 0;
  return {};
}

internal::Socket Link::Release() {
  read_watcher_.Stop();
  write_watcher_.Stop();
  std::string().swap(output_);
  return std::move(socket_);
}

}  // namespace krpc::http
