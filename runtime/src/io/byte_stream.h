#pragma once

#include <krpc/export.h>

#include <algorithm>
#include <array>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "io/socket.h"
#include "io/tls_session.h"

namespace krpc::internal {

// The scratch space that a loop gives to ByteStream::Receive.
inline constexpr size_t kReadBytesPerTurn = size_t{256} << 10;

// A socket that has negotiated, and its encryption if it has any. One thread may receive while another sends.
class KRPC_EXPORT ByteStream {
 public:
  struct Sent {
    size_t bytes = 0;      // Taken for good: they will reach the peer unless the connection breaks.
    bool blocked = false;  // The socket is full.
  };

  ByteStream(Socket socket, std::unique_ptr<TlsSession> tls) : socket_(std::move(socket)), tls_(std::move(tls)) {}

  const Socket& socket() const { return socket_; }
  bool encrypted() const { return tls_ != nullptr; }

  // The sender's. It first sends what is buffered, so it may be given no pieces.
  Result<Sent> Send(std::span<iovec> pieces);
  // Encrypted, and not yet taken by the socket.
  size_t buffered_bytes() const { return ciphertext_.size() - ciphertext_sent_; }

  // Reads the socket once, and gives how many bytes that took from it. What belongs to the frame that `reader` is in
  // the middle of goes straight to its body_space(), and the rest to `parse`.
  Result<size_t> Receive(auto& reader, std::span<char> scratch, const auto& parse,
                         Socket::Waiting waiting = Socket::Waiting::kNone) const {
    return encrypted() ? ReceiveEncrypted(reader, scratch, parse, waiting)
                       : ReceiveClear(reader, scratch, parse, waiting);
  }

 private:
  // Some hundreds of small frames, after which a loop should turn to its next connection.
  static constexpr size_t kSmallFrameBytesPerRead = size_t{64} << 10;

  // In a run of large frames, bytes beyond the current one would only have to be copied.
  static std::span<char> Lookahead(const auto& reader, std::span<char> scratch) {
    return scratch.first(std::min(scratch.size(), reader.expects_large_frame() ? 4096 : kSmallFrameBytesPerRead));
  }

  Result<size_t> ReceiveClear(auto& reader, std::span<char> scratch, const auto& parse, Socket::Waiting waiting) const {
    const std::span<char> body = reader.body_space();
    std::array<iovec, 2> pieces{{{body.data(), body.size()}, {scratch.data(), Lookahead(reader, scratch).size()}}};
    Result<size_t> read = socket_.Read(std::span(pieces).subspan(body.empty() ? 1 : 0), waiting);
    if (!read.ok() || *read == 0) return read;
    const size_t into_body = std::min(*read, body.size());
    reader.Filled(into_body);
    KRPC_RETURN_IF_ERROR(parse(std::string_view(scratch.data(), *read - into_body)));
    return read;
  }

  // Leaves no whole record inside TLS, where the loop would not see it waiting.
  Result<size_t> ReceiveEncrypted(auto& reader, std::span<char> scratch, const auto& parse,
                                  Socket::Waiting waiting) const {
    iovec piece{scratch.data(), (reader.expects_large_frame() ? scratch : Lookahead(reader, scratch)).size()};
    Result<size_t> read = socket_.Read({&piece, 1}, waiting);
    if (!read.ok()) return read.status();
    std::string_view ciphertext(scratch.data(), *read);
    std::array<char, TlsSession::kRecordBytes> plaintext;
    while (true) {
      const std::span<char> body = reader.body_space();
      Result<size_t> filled = tls_->Decrypt(ciphertext, body.empty() ? Lookahead(reader, plaintext) : body);
      if (!filled.ok()) return filled;
      if (*filled == 0) return read;
      if (!body.empty()) reader.Filled(*filled);
      KRPC_RETURN_IF_ERROR(parse(std::string_view(plaintext.data(), body.empty() ? *filled : 0)));
    }
  }

  Result<Sent> SendEncrypted(std::span<iovec> pieces);
  // Encrypts the first of `pieces`, removes that from them, and gives how much it was.
  Result<size_t> EncryptSome(std::span<iovec>& pieces);

  const Socket socket_;
  const std::unique_ptr<TlsSession> tls_;
  std::string ciphertext_;
  size_t ciphertext_sent_ = 0;
};

}  // namespace krpc::internal
