#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "io/socket.h"
#include "io/tls_session.h"
#include "io/watchers.h"

namespace krpc::http {

// A socket, and its TLS from the handshake on. Use it on its loop.
class Link {
 public:
  Link(internal::EventLoop& loop, internal::Socket socket, std::function<void()> on_readable,
       std::function<void()> on_writable);

  const internal::Socket& socket() const { return socket_; }
  bool is_open() const { return socket_.valid(); }
  internal::TlsSession* tls() const { return tls_.get(); }
  // Whether Send has yet to finish. `on_writable` is called when it can go on.
  bool is_busy() const { return is_busy_; }

  Status StartTls(const internal::TlsContext& context, const internal::TlsSession::Settings& settings);
  void WatchReads(bool watches) { watches ? read_watcher_.Start(socket_.fd()) : read_watcher_.Stop(); }

  // Reads the socket once.
  Status Receive(const std::function<Status(std::string_view)>& take);
  // Writes what `produce` appends, until that is nothing, the socket is full or others should have a turn.
  Status Send(const std::function<Status(std::string&)>& produce);

  // Closes the socket, unless the result is kept.
  internal::Socket Release();

  // How many calls the last Receive began or ended. It sizes the next.
  void NoteCallsRead(size_t calls);

 private:
  Status WriteSome();

  internal::Socket socket_;
  std::unique_ptr<internal::TlsSession> tls_;
  bool is_shaking_hands_ = false;
  bool is_busy_ = false;
  std::string output_;
  size_t bytes_per_read_ = SIZE_MAX;
  size_t last_read_bytes_ = 0;
  size_t written_ = 0;
  internal::IoWatcher read_watcher_;
  internal::IoWatcher write_watcher_;
};

}  // namespace krpc::http
