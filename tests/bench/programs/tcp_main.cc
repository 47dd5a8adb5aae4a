// The floor: blocking sockets and a length prefix, with as few system calls and copies as the load allows.

#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <deque>
#include <optional>
#include <thread>

#include "harness/program.h"
#include "harness/sockets.h"
#include "programs/record.h"

namespace krpc_bench {
namespace {

struct Prefix {
  uint32_t length : 30;
  uint32_t method : 2;
};

struct Message {
  Method method;
  std::string_view bytes;
};

// Smaller messages are read and written in batches. Larger ones go straight between the socket and their buffer.
constexpr size_t kBatchBytes = size_t{64} << 10;

constexpr size_t kPageBytes = 4096;

size_t MaxMessageBytes(const Config& config) {
  constexpr size_t kRoomForRecord = 2048;
  return std::max(config.bytes, Load().bytes) + (config.method == Method::kRecord ? kRoomForRecord : 0);
}

class Connection {
 public:
  Connection(int socket, const Config& config)
      : socket_(socket),
        is_stream_(config.is_one_way_stream()),
        max_message_bytes_(MaxMessageBytes(config)),
        storage_(std::make_unique_for_overwrite<char[]>(max_message_bytes_ + 2 * kBatchBytes + kPageBytes)),
        input_(&storage_[(kPageBytes / 2 - reinterpret_cast<uintptr_t>(storage_.get())) % kPageBytes]) {}
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection() { close(socket_); }

  int socket() const { return socket_; }
  bool has_input() const { return begin_ < end_; }
  // Its reader ends a stream by closing.
  bool stream_has_ended() const { return stream_has_ended_; }

  // The next message, valid until the next call, or nothing if the peer has closed. Flushes before it waits.
  std::optional<Message> Read() {
    Prefix prefix{};
    if (!Buffer(sizeof prefix)) return std::nullopt;
    std::memcpy(&prefix, &input_[begin_], sizeof prefix);
    if (prefix.length > max_message_bytes_) Fail("a message is larger than --bytes");
    if (!Buffer(sizeof prefix + prefix.length)) return std::nullopt;
    const std::string_view bytes(&input_[begin_ + sizeof prefix], prefix.length);
    begin_ += sizeof prefix + prefix.length;
    return Message{static_cast<Method>(prefix.method), bytes};
  }

  void Write(Method method, std::string_view bytes) {
    const Prefix prefix{static_cast<uint32_t>(bytes.size()), static_cast<uint32_t>(method)};
    output_.append(reinterpret_cast<const char*>(&prefix), sizeof prefix);
    if (bytes.size() >= kBatchBytes) return Flush(bytes);
    output_.append(bytes);
    if (is_stream_ && output_.size() >= kBatchBytes) Flush();
  }

  void Flush(std::string_view tail = {}) {
    if (output_.empty()) return;
    std::array<iovec, 2> parts = {{{output_.data(), output_.size()}, {const_cast<char*>(tail.data()), tail.size()}}};
    msghdr message{};
    message.msg_iov = parts.data();
    message.msg_iovlen = parts.size();
    const ssize_t count = tail.empty() ? send(socket_, output_.data(), output_.size(), MSG_NOSIGNAL)
                                       : sendmsg(socket_, &message, MSG_NOSIGNAL);
    if (static_cast<size_t>(is_stream_ ? count : Check(count, "send")) != output_.size() + tail.size()) {
      if (!is_stream_) Fail("a send was cut short");
      stream_has_ended_ = true;
    }
    output_.clear();
  }

 private:
  bool Buffer(size_t size) {
    if (end_ - begin_ >= size) return true;
    Flush();
    if (begin_ > 0) std::memmove(input_, &input_[begin_], end_ - begin_);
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

  int socket_;
  bool is_stream_;
  bool stream_has_ended_ = false;
  size_t max_message_bytes_;
  std::unique_ptr<char[]> storage_;
  char* input_;  // In the middle of a page, for the reason in runtime/src/call/page_offset.h.
  size_t begin_ = 0;
  size_t end_ = 0;
  std::string output_;
};

void Parse(std::string_view bytes, Record* record) {
  if (!record->ParseFromArray(bytes.data(), static_cast<int>(bytes.size()))) Fail("a record cannot be parsed");
}

class Session {
 public:
  Session(int socket, const Config& config, const std::string* payload)
      : connection_(socket, config), is_stream_(config.is_one_way_stream()), payload_(payload) {}

  // Waits for a request, and answers it and those that came with it. False once the peer has closed.
  bool AnswerBatch() {
    do {
      const std::optional<Message> request = connection_.Read();
      if (!request) return false;
      if (is_stream_) return Stream(*request);
      Answer(request->method, request->bytes);
    } while (connection_.has_input());
    connection_.Flush();
    return true;
  }

 private:
  // A put ends with an empty message.
  bool Stream(Message first) {
    if (first.method == Method::kGet) {
      while (!connection_.stream_has_ended()) connection_.Write(Method::kGet, *payload_);
      return false;
    }
    Arrivals arrivals(*payload_);
    for (Message next = first; !next.bytes.empty(); next = connection_.Read().value()) arrivals.Add(next.bytes);
    connection_.Write(Method::kPut, arrivals.count());
    connection_.Flush();
    return false;
  }

  void Answer(Method method, std::string_view request) {
    switch (method) {
      case Method::kEcho:
        WorkIfAsked(request);
        return connection_.Write(method, request);
      case Method::kRecord:
        Parse(request, &record_);
        return connection_.Write(method, record_.SerializeAsString());
      case Method::kPut:
        return connection_.Write(method, Digest::Of(request));
      case Method::kGet:
        return connection_.Write(method, *payload_);
    }
  }

  Connection connection_;
  bool is_stream_;
  const std::string* payload_;
  Record record_;
};

// Owns the sessions that are added to `poller`.
void ServeReadySessions(int poller) {
  for (std::array<epoll_event, 256> events{};;) {
    const int count = epoll_wait(poller, events.data(), events.size(), -1);
    if (count < 0 && errno == EINTR) continue;
    for (const epoll_event& event : std::span(events).first(Check(count, "epoll_wait"))) {
      if (auto* const session = static_cast<Session*>(event.data.ptr); !session->AnswerBatch()) delete session;
    }
  }
}

void Serve(const Config& config, const Listening& listening) {
  const auto payload = MakePayload(config.bytes);
  const std::string& threads = config.settings.at("server-threads");
  std::vector<int> pollers(threads == "each" ? 0 : std::stoul(threads));
  for (int& poller : pollers)
    std::thread(ServeReadySessions, poller = Check(epoll_create1(0), "epoll_create1")).detach();

  const Listener listener = Listen(config.unix_name);
  const std::jthread acceptor([&] {
    for (size_t turn = 0;; ++turn) {
      const int socket = Accept(listener);
      auto session = std::make_unique<Session>(socket, config, payload.get());
      if (pollers.empty()) {
        std::thread([own = std::move(session)] {
          while (own->AnswerBatch()) {
          }
        }).detach();
      } else {
        epoll_event event{.events = EPOLLIN, .data = {.ptr = session.release()}};
        Check(epoll_ctl(pollers[turn % pollers.size()], EPOLL_CTL_ADD, socket, &event), "epoll_ctl");
      }
    }
  });
  listening(listener.port);
}

// Writes one lane's requests and reads its replies.
class Caller {
 public:
  explicit Caller(Lane* lane) : lane_(lane) {
    if (lane->method() == Method::kRecord) record_ = MakeRecord();
  }

  void Send(Connection& connection) {
    if (lane_->method() != Method::kRecord) return connection.Write(lane_->method(), lane_->request());
    lane_->Fill(record_.mutable_data());
    connection.Write(Method::kRecord, record_.SerializeAsString());
  }

  void Receive(const std::optional<Message>& reply) {
    if (!reply) Fail("the server closed the connection");
    if (lane_->method() != Method::kRecord) return lane_->End(reply->bytes);
    Parse(reply->bytes, &echoed_);
    EndRecord(*lane_, record_, echoed_);
  }

 private:
  Lane* lane_;
  Record record_;
  Record echoed_;
};

void PassOneWay(const Config& config, Lane& lane) {
  Connection connection(Connect(config.port, config.unix_name), config);
  if (lane.method() == Method::kGet) {
    Arrivals arrivals(*lane.payload());
    connection.Write(Method::kGet, {});
    lane.PassMessages([&] { arrivals.Add(connection.Read().value().bytes); });
    return;
  }
  const std::string count = lane.PassMessages([&] { connection.Write(Method::kPut, *lane.payload()); });
  connection.Write(Method::kPut, {});
  if (connection.Read().value().bytes != count) Fail("another number of messages arrived");
}

void CallBlocking(const Config& config, Lane& lane) {
  if (config.is_one_way_stream()) return PassOneWay(config, lane);
  Caller caller(&lane);
  for (std::optional<Connection> connection; lane.Begin();) {
    if (!connection || config.pattern == Pattern::kReconnect) {
      connection.emplace(Connect(config.port, config.unix_name), config);
    }
    caller.Send(*connection);
    caller.Receive(connection->Read());
  }
}

// Replies come in the order of their requests, so the lanes take turns, and nothing has to be polled.
void CallInTurn(const Config& config, std::span<Lane> lanes) {
  std::deque<Connection> connections;
  while (connections.size() <
         std::clamp<size_t>(lanes.size() * config.connections / config.in_flight, 1, lanes.size())) {
    connections.emplace_back(Connect(config.port, config.unix_name), config);
  }
  std::vector<Caller> callers;
  std::vector<Connection*> connection_of;
  for (Lane& lane : lanes) {
    connection_of.push_back(&connections[callers.size() % connections.size()]);
    callers.emplace_back(&lane);
  }
  const auto next = [&](size_t turn) { return turn + 1 == lanes.size() ? 0 : turn + 1; };

  const auto begin = [&](size_t turn) {
    if (!lanes[turn].Begin()) return false;
    callers[turn].Send(*connection_of[turn]);
    if (connections.size() > 1) connection_of[turn]->Flush();
    return true;
  };
  size_t running = 0;
  while (running < lanes.size() && begin(running)) ++running;
  for (size_t turn = 0; running > 0; turn = next(turn)) {
    callers[turn].Receive(connection_of[turn]->Read());
    if (!begin(turn)) --running;
  }
}

// One thread writes and another reads, on one connection.
void CallAtRate(const Config& config, std::span<Lane> lanes) {
  if (config.method != Method::kEcho) Fail("--async with a rate is only for echoes");
  Connection output(Connect(config.port, config.unix_name), config);
  const std::jthread reader([&] {
    Connection input(Check(dup(output.socket()), "dup"), config);
    for (size_t turn = 0; const std::optional<Message> reply = input.Read(); ++turn) {
      lanes[turn % lanes.size()].End(reply->bytes);
    }
  });
  Pace(lanes, [&](const Lane& lane) {
    output.Write(Method::kEcho, lane.request());
    output.Flush();
  });
  shutdown(output.socket(), SHUT_WR);
}

void CallAsync(const Config& config, std::span<Lane> lanes) {
  if (config.rate > 0) return CallAtRate(config, lanes);
  size_t threads = std::stoul(config.settings.at("client-threads"));
  // Blocking sockets could deadlock with much more than a batch on its way in both directions of one connection.
  if (config.method == Method::kEcho || config.method == Method::kRecord) {
    threads = std::max(threads, (MaxMessageBytes(config) * lanes.size() + kBatchBytes - 1) / kBatchBytes);
  }
  RunOnThreads(lanes, threads, [&](std::span<Lane> share) { CallInTurn(config, share); });
}

void Call(const Config& config, std::span<Lane> lanes) {
  if (config.pattern == Pattern::kBeside) Fail("these callers cannot share a connection");
  RunCallers(
      config, lanes, [&](Lane& lane) { CallBlocking(config, lane); },
      [&](std::span<Lane> all) { CallAsync(config, all); });
}

}  // namespace
}  // namespace krpc_bench

int main(int argc, char** argv) {
  return krpc_bench::Main(
      argc, argv,
      {{{"server-threads", {"each", "1", "2"}, "A thread for each connection, or this many that poll"},
        {"client-threads", {"1", "2"}, "With --async. Each has connections of its own"}},
       krpc_bench::Serve,
       krpc_bench::Call,
       /*has_tls=*/false,
       /*setups=*/nullptr,
       /*has_streams=*/true});
}
