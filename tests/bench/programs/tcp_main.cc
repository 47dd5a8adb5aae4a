// The floor: blocking sockets and a length prefix, with as few system calls and copies as the load allows.

#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <optional>
#include <thread>

#include "harness/program.h"
#include "harness/sockets.h"

namespace krpc_bench {
namespace {

using Length = uint32_t;

// Smaller messages are read and written in batches. Larger ones go straight between the socket and their buffer.
constexpr size_t kBatchBytes = size_t{64} << 10;

class Connection {
 public:
  Connection(int socket, size_t max_message_bytes)
      : socket_(socket), max_message_bytes_(max_message_bytes), input_(max_message_bytes + 2 * kBatchBytes) {}
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection() { close(socket_); }

  // The next message, valid until the next call, or nothing if the peer has closed. Flushes before it waits.
  std::optional<std::string_view> Read() {
    if (!Buffer(sizeof(Length))) return std::nullopt;
    Length length = 0;
    std::memcpy(&length, &input_[begin_], sizeof length);
    if (length > max_message_bytes_) Fail("a message is larger than --bytes");
    if (!Buffer(sizeof length + length)) return std::nullopt;
    const std::string_view message(&input_[begin_ + sizeof length], length);
    begin_ += sizeof length + length;
    return message;
  }

  void Write(std::string_view message) {
    const auto length = static_cast<Length>(message.size());
    output_.append(reinterpret_cast<const char*>(&length), sizeof length);
    if (message.size() < kBatchBytes) {
      output_.append(message);
    } else {
      Flush(message);
    }
  }

 private:
  bool Buffer(size_t size) {
    if (end_ - begin_ >= size) return true;
    Flush({});
    if (begin_ > 0) std::memmove(input_.data(), &input_[begin_], end_ - begin_);
    end_ -= begin_;
    begin_ = 0;
    // Stopping at the end of a large message leaves nothing to move before the next.
    const bool large = size >= kBatchBytes;
    while (end_ < size) {
      const ssize_t count = recv(socket_, &input_[end_], large ? size - end_ : kBatchBytes, large ? MSG_WAITALL : 0);
      if (Check(count, "recv") == 0) return false;
      end_ += count;
    }
    return true;
  }

  void Flush(std::string_view tail) {
    if (output_.empty()) return;
    std::array<iovec, 2> parts = {{{output_.data(), output_.size()}, {const_cast<char*>(tail.data()), tail.size()}}};
    msghdr message{};
    message.msg_iov = parts.data();
    message.msg_iovlen = parts.size();
    const ssize_t count = tail.empty() ? send(socket_, output_.data(), output_.size(), MSG_NOSIGNAL)
                                       : sendmsg(socket_, &message, MSG_NOSIGNAL);
    if (static_cast<size_t>(Check(count, "send")) != output_.size() + tail.size()) Fail("a send was cut short");
    output_.clear();
  }

  int socket_;
  size_t max_message_bytes_;
  std::vector<char> input_;
  size_t begin_ = 0;
  size_t end_ = 0;
  std::string output_;
};

void ServeConnection(const Config& config, int socket) {
  Connection connection(socket, config.bytes);
  while (const std::optional<std::string_view> request = connection.Read()) {
    if (config.method == Method::kEcho) {
      connection.Write(*request);
    } else {
      connection.Write(Digest::Of(*request));
    }
  }
}

void Serve(const Config& config, const Listening& listening) {
  const Listener listener = Listen();
  const std::jthread acceptor([&] {
    while (true) std::thread(ServeConnection, config, Accept(listener)).detach();
  });
  listening(listener.port);
}

// Replies come in the order of their requests, so the lanes take turns.
void CallOnOneConnection(const Config& config, std::span<Lane> lanes) {
  Connection connection(Connect(config.port), config.bytes);

  size_t in_flight = 0;
  const auto begin = [&](Lane& lane) {
    if (!lane.Begin()) return;
    connection.Write(lane.request());
    ++in_flight;
  };
  for (Lane& lane : lanes) begin(lane);
  for (size_t turn = 0; in_flight > 0; turn = (turn + 1) % lanes.size()) {
    const std::optional<std::string_view> reply = connection.Read();
    if (!reply) Fail("the server closed the connection");
    --in_flight;
    lanes[turn].End(*reply);
    begin(lanes[turn]);
  }
}

void Call(const Config& config, std::span<Lane> lanes) {
  if (config.async && config.method == Method::kEcho && config.bytes * lanes.size() > kBatchBytes) {
    Fail("blocking sockets could deadlock with over 64 KiB of echoes in flight on one connection");
  }
  RunOnThreads(lanes, config.async ? 1 : lanes.size(),
               [&](std::span<Lane> share) { CallOnOneConnection(config, share); });
}

}  // namespace
}  // namespace krpc_bench

int main(int argc, char** argv) { return krpc_bench::Main(argc, argv, {{}, krpc_bench::Serve, krpc_bench::Call}); }
