#pragma once

#include <krpc/clock.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>

#include "pipe.h"
#include "unix_socket.h"

namespace krpc::testing::internal {

enum class Side { kCaller, kServer };

// Moves bytes between a caller's socket and a server's, through a pipe each way. The sockets must be watched for edges.
class RelayedConnection {
 public:
  // `dial` connects to the server. It runs when the first byte gets there, so a partition hides the attempt.
  RelayedConnection(Route route, Descriptor caller, std::function<Descriptor()> dial, RuleBook& rules,
                    size_t max_held_bytes);
  RelayedConnection(const RelayedConnection&) = delete;
  RelayedConnection& operator=(const RelayedConnection&) = delete;

  void NoteEvents(Side side, uint32_t epoll_events);

  // Reads at most once each way, so that connections take turns. True if another call might move more.
  bool Pump(TimePoint now, std::span<char> scratch);

  // It was cut, or nobody is left to deliver to.
  bool is_over() const { return is_cut_ || (caller_.is_gone && (server_.is_gone || dial_ != nullptr)); }

  // When to call Pump even if nothing else happens.
  TimePoint next_due() const;

  const Route& route() const { return conversation_.route; }

 private:
  struct End {
    Descriptor socket{};
    bool is_readable = false;
    bool is_writable = true;
    bool is_gone = false;   // Its last bytes may still be unread.
    bool was_told = false;  // That the other end has closed.

    bool Listens() const { return is_writable && !was_told; }
  };

  static bool CanRead(const End& from, const Pipe& pipe, const End& to);
  static void Read(End& from, Pipe& pipe, TimePoint now, std::span<char> scratch);
  void Write(Pipe& pipe, End& to, TimePoint now);
  void Send(std::string_view bytes, Pipe& pipe, End& to);

  Conversation conversation_;
  Pipe requests_;
  Pipe replies_;
  End caller_;
  End server_;
  std::function<Descriptor()> dial_;
  bool is_cut_ = false;
};

}  // namespace krpc::testing::internal
