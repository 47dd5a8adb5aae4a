// krpc::http, whole: a real server and a real client, on Unix sockets of this process's own.
//
// For the server, an input is a seed for the splits, and then all that a client sends. For the client, it is a byte
// that chooses a call, and then what a server sends once it has the request.
#include <glog/logging.h>
#include <krpc/client.h>
#include <krpc/health.h>
#include <krpc/http.h>
#include <krpc/reflection.h>
#include <krpc/server.h>
#include <krpc/stats.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <array>
#include <thread>
#include <tuple>

#include "../runtime/http/raw_http2.h"
#include "probe.proxy.h"
#include "probe.service.h"
#include "streams.proxy.h"
#include "streams_service.h"
#include "target.h"

namespace krpc::fuzz {
namespace {

using namespace std::string_literals;
using namespace http2;  // NOLINT(google-build-using-namespace)

constexpr size_t kLargestMessage = 10'000;
constexpr int kMostPieces = 4;
// The message `0a 01 61`.
constexpr std::string_view kGzipped{"\37\213\10\0\0\0\0\0\2\3\343\142\114\4\0\113\74\170\321\3\0\0\0", 23};

std::string OwnName(const char* role) { return "krpc-fuzz-"s + role + std::to_string(getpid()); }

class Socket {
 public:
  explicit Socket(int fd = socket(AF_UNIX, SOCK_STREAM, 0)) : fd_(fd) { FUZZ_CHECK(fd >= 0); }
  Socket(const Socket&) = delete;
  Socket& operator=(const Socket&) = delete;
  ~Socket() { close(fd_); }

  int fd() const { return fd_; }

  // `step` is connect or bind.
  void Use(const std::string& name, const auto& step) const {
    sockaddr_un address{.sun_family = AF_UNIX, .sun_path = {}};
    const size_t size = offsetof(sockaddr_un, sun_path) + 1 + name.copy(address.sun_path + 1, name.size());
    FUZZ_CHECK(step(fd_, reinterpret_cast<const sockaddr*>(&address), size) == 0);
  }

  // The other side may have closed.
  void Send(std::string_view bytes) const { send(fd_, bytes.data(), bytes.size(), MSG_NOSIGNAL); }

  std::string Receive(int flags) const {
    std::array<char, 4096> bytes;
    return {bytes.data(), static_cast<size_t>(std::max<ssize_t>(recv(fd_, bytes.data(), bytes.size(), flags), 0))};
  }

 private:
  const int fd_;
};

class Echo final : public probe::UnimplementedProbe {
 public:
  void Add(const probe::AddRequest* /*request*/, probe::AddResponse* response, RpcContext* context) override {
    std::ignore = SendResponseHeaders(context, context->metadata());
    for (const auto& [key, value] : context->metadata()) std::ignore = context->SetResponseMetadata(key, value);
    response->set_sum(0);
    context->RespondSuccess();
  }

  void Fail(const probe::FailRequest* request, probe::FailResponse* /*response*/, RpcContext* context) override {
    context->RespondApplicationError(kGrpcStatusExtension, "failed", *request);
  }

  bool RefuseAll(const google::protobuf::Message* /*request*/, google::protobuf::Message* /*response*/,
                 RpcContext* /*context*/) override {
    return false;
  }
};

struct Served {
  Served() {
    FLAGS_minloglevel = google::GLOG_FATAL;
    server.AddService(std::make_shared<Echo>(), {.dispatch = Dispatch::kInline});
    server.AddService(std::make_shared<probe::StreamsService>(), {.dispatch = Dispatch::kInline});
    AddHealthService(server);
    AddReflectionService(server);
    AddHttp(server);
    FUZZ_CHECK(server.Start("unix:@" + OwnName("server")).ok());
  }

  // The server has one loop, so this also gives that a turn at the other connection.
  void CheckServing() {
    probe::AddRequest request;
    request.set_x(0);
    request.set_y(0);
    FUZZ_CHECK(probe::ProbeProxy(client, server.address()).Add(request).ok());
  }

  Server server{
      {.io_threads = std::make_shared<IoThreads>(IoOptions{.threads = 1}), .max_frame_bytes = kLargestMessage}};
  Client client;
};

void RunServer(std::string_view input) {
  static Served served;
  Splitter splitter(TakeByte(input));
  {
    const Socket peer;
    peer.Use(OwnName("server"), &connect);
    for (int piece = 1; piece <= kMostPieces + 2; ++piece) {
      peer.Send(piece < kMostPieces ? splitter.Take(input) : std::exchange(input, {}));
      served.CheckServing();
      peer.Receive(MSG_DONTWAIT);
    }
  }
  // libFuzzer's time limit reports what is never given back.
  while (true) {
    const ServerStats stats = served.server.GetStats();
    if (stats.open_calls == 0 && stats.memory_bytes == 0 && stats.connection_count <= 1) return;
    std::this_thread::yield();
  }
}

std::vector<std::string> ServerSeeds(const std::vector<Capture>& /*captures*/) {
  const auto calls = [](const std::string& path, const std::string& body, const char* type = "application/grpc") {
    const Fields fields = {{":method", "POST"},    {":scheme", "http"},      {":authority", "localhost"},
                           {":path", path},        {"content-type", type},   {"grpc-timeout", "9S"},
                           {"a-bin", "AAE, AA=="}, {"grpc-encoding", "gzip"}};
    std::string bytes = "\0"s.append(kPreface) + Frame(kSettings, 0, 0, "");
    for (const int stream : {1, 3})
      bytes += Headers(0, stream, fields) + Frame(kData, stream == 1 ? kEndStream : 0, stream, body);
    return bytes + Frame(kPing, 0, 0, "12345678") + Frame(kReset, 0, 3, FourBytes(8));
  };
  const std::string post =
      "\1POST /krpc.probe.Probe/Add HTTP/1.1\r\nConnect-Timeout-Ms: 900\r\nContent-Type: application/";
  return {
      post + "json\r\nContent-Length: 13\r\n\r\n{\"x\":1,\"y\":1}GET /healthz HTTP/1.1\r\n\r\n",
      post + "proto\r\nTransfer-Encoding: chunked\r\nExpect: 100-continue\r\n\r\n4;a=b\r\n\10\1\20\1\r\n0\r\n\r\n",
      calls("/krpc.probe.Probe/Add", Prefixed("\10\1\20\1")),
      calls("/krpc.probe.Probe/Fail", Prefixed(kGzipped, /*is_compressed=*/true)),
      calls("/krpc.probe.Probe/Fail", std::string(kGzipped), "application/proto"),
      calls("/krpc.probe.Streams/Count", Prefixed("\10\11\22\1a")),
      calls("/krpc.probe.Streams/Sum", Prefixed("\10\1") + Prefixed(kGzipped, /*is_compressed=*/true)),
      calls("/krpc.probe.Streams/Mirror", Prefixed("\10\1") + Prefixed("\10\2")),
      calls("/grpc.health.v1.Health/Check", Prefixed("")),
      calls("/grpc.reflection.v1.ServerReflection/ServerReflectionInfo",
            Prefixed("\72\0"s) + Prefixed("\42\20krpc.probe.Probe")),
  };
}

// Answers the request that is on its way with `answer`, and waits for the client to close.
void Answer(const Socket& listener, std::string_view answer) {
  const Socket peer(accept(listener.fd(), nullptr, nullptr));
  shutdown(listener.fd(), SHUT_RDWR);  // A call that moves after a GOAWAY is then refused, and does not wait.
  peer.Send(Frame(kSettings, 0, 0, ""));
  const std::string on_stream_1 = {kHeaders, kEndHeaders, 0, 0, 0, 1};
  for (std::string request; request.find(on_stream_1) == std::string::npos;) request += peer.Receive(0);
  peer.Send(answer);
  shutdown(peer.fd(), SHUT_WR);
  // Or the client could fail to write before it has read.
  while (!peer.Receive(0).empty()) {
  }
}

Status ReadAll(Reader<probe::Number>& numbers) {
  while (true) {
    const Result<std::optional<probe::Number>> next = numbers.Next();
    if (!next.ok() || !*next) return next.status();
  }
}

void RunClient(std::string_view input) {
  static const auto kThreads = std::make_shared<IoThreads>(IoOptions{.threads = 1});
  FLAGS_minloglevel = google::GLOG_FATAL;
  const Socket listener;
  listener.Use(OwnName("client"), &bind);
  FUZZ_CHECK(listen(listener.fd(), 1) == 0);
  Client client({.io_threads = kThreads, .max_frame_bytes = kLargestMessage});
  AddHttp(client);
  const std::string address = "grpc://unix:@" + OwnName("client");
  const probe::StreamsProxy streams(client, address);
  const CallOptions options{.timeout = kNoTimeout};
  Status outcome;
  if (const int kind = TakeByte(input) % 4; kind == 0) {
    auto call = probe::ProbeProxy(client, address).WhoAmIAsync({}, options);
    Answer(listener, input);
    outcome = call.Get().status();
  } else if (kind == 1) {
    Reader<probe::Number> numbers = streams.Count({}, options);
    Answer(listener, input);
    outcome = ReadAll(numbers);
  } else if (kind == 2) {
    auto sum = streams.Sum(options);
    Answer(listener, input);
    outcome = sum.Finish().status();
  } else {
    auto mirror = streams.Mirror(options);
    std::ignore = mirror.writer.Write({});
    Answer(listener, input);
    outcome = ReadAll(mirror.reader);
  }
  FUZZ_CHECK((GrpcCodeOf(outcome) == GrpcCode::kOk) == outcome.ok());
}

std::vector<std::string> ClientSeeds(const std::vector<Capture>& /*captures*/) {
  const std::string head =
      Headers(0, 1, {{":status", "200"}, {"content-type", "application/grpc"}, {"grpc-encoding", "gzip"}});
  const std::string success = Headers(kEndStream, 1, {{"grpc-status", "0"}, {"a-bin", "AAE"}});
  const std::string failure = Headers(kEndStream, 1,
                                      {{"grpc-status", "5"},
                                       {"grpc-message", "a%20b"},
                                       {"krpc-code", "1"},
                                       {"grpc-status-details-bin", "CAUaBgoBYRIBYg"}});
  std::vector<std::string> seeds;
  for (const char kind : {'\0', '\1', '\2', '\3'}) {
    for (const std::string& answer :
         {head + Frame(kData, 0, 1, Prefixed("\10\1")) + success,
          head + Frame(kData, 0, 1, Prefixed(kGzipped, /*is_compressed=*/true)) + failure,
          Headers(0, 1, {{":status", "503"}}) + Frame(kData, kEndStream, 1, "busy"), Frame(kReset, 0, 1, FourBytes(7)),
          Frame(kGoAway, 0, 0, FourBytes(0) + FourBytes(0))}) {
      seeds.push_back(kind + answer);
    }
  }
  return seeds;
}

}  // namespace

const Target kHttpServerTarget = {"http_server", ServerSeeds, RunServer};
const Target kHttpClientTarget = {"http_client", ClientSeeds, RunClient};

}  // namespace krpc::fuzz
