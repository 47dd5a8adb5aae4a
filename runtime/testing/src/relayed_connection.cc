#include "relayed_connection.h"

#include <sys/epoll.h>
#include <sys/socket.h>

#include <algorithm>
#include <cerrno>
#include <utility>

namespace krpc::testing::internal {

RelayedConnection::RelayedConnection(Route route, Descriptor caller, std::function<Descriptor()> dial, RuleBook& rules,
                                     size_t max_held_bytes)
    : conversation_{std::move(route)},
      requests_(Target::kRequests, conversation_, rules, max_held_bytes),
      replies_(Target::kReplies, conversation_, rules, max_held_bytes),
      caller_{std::move(caller)},
      dial_(std::move(dial)) {}

void RelayedConnection::NoteEvents(Side side, uint32_t epoll_events) {
  End& end = side == Side::kCaller ? caller_ : server_;
  const bool hung_up = (epoll_events & (EPOLLRDHUP | EPOLLHUP | EPOLLERR)) != 0;
  end.is_gone |= hung_up;
  end.is_readable |= hung_up || (epoll_events & EPOLLIN) != 0;
  end.is_writable |= hung_up || (epoll_events & EPOLLOUT) != 0;
}

bool RelayedConnection::Pump(TimePoint now, std::span<char> scratch) {
  if (CanRead(caller_, requests_, server_)) Read(caller_, requests_, now, scratch);
  Write(requests_, server_, now);
  if (CanRead(server_, replies_, caller_)) Read(server_, replies_, now, scratch);
  Write(replies_, caller_, now);
  return CanRead(caller_, requests_, server_) || CanRead(server_, replies_, caller_);
}

TimePoint RelayedConnection::next_due() const {
  return std::min(server_.Listens() ? requests_.next_due() : kNoDeadline,
                  caller_.Listens() ? replies_.next_due() : kNoDeadline);
}

// A sender is not read while its receiver is full, so that it feels a slow peer as it would without the relay.
bool RelayedConnection::CanRead(const End& from, const Pipe& pipe, const End& to) {
  return from.is_readable && pipe.HasRoom() && to.is_writable;
}

void RelayedConnection::Read(End& from, Pipe& pipe, TimePoint now, std::span<char> scratch) {
  const ssize_t bytes = recv(from.socket.fd(), scratch.data(), scratch.size(), 0);
  if (bytes > 0) return pipe.Put({scratch.data(), static_cast<size_t>(bytes)}, now);
  from.is_readable = false;
  if (bytes == 0 || errno != EAGAIN) {
    from.is_gone = true;
    pipe.PutEnd();
  }
}

void RelayedConnection::Write(Pipe& pipe, End& to, TimePoint now) {
  while (to.Listens() && !is_cut_) {
    const Pipe::Output output = pipe.Peek(now);
    switch (output.kind) {
      case Pipe::Output::Kind::kNothing:
        return;
      case Pipe::Output::Kind::kBytes:
        Send(output.bytes, pipe, to);
        break;
      case Pipe::Output::Kind::kEnd:
        if (to.socket.valid()) shutdown(to.socket.fd(), SHUT_WR);
        to.was_told = true;
        break;
      case Pipe::Output::Kind::kCut:
        is_cut_ = true;
        break;
    }
  }
}

void RelayedConnection::Send(std::string_view bytes, Pipe& pipe, End& to) {
  if (dial_ != nullptr) {
    server_.socket = std::exchange(dial_, nullptr)();
    server_.is_gone = !server_.socket.valid();
    if (server_.is_gone) replies_.PutEnd();
  }
  if (!to.socket.valid()) return pipe.Consume(bytes.size());
  const ssize_t sent = send(to.socket.fd(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
  if (sent < 0 && errno == EAGAIN) {
    to.is_writable = false;
  } else {
    pipe.Consume(sent < 0 ? bytes.size() : static_cast<size_t>(sent));  // A receiver that has gone loses them.
  }
}

}  // namespace krpc::testing::internal
