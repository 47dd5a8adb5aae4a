// Our client and our server, each against a peer of HTTP/2 that a test scripts.
#include <gmock/gmock.h>
#include <krpc/client.h>
#include <krpc/http.h>
#include <krpc/io_threads.h>
#include <krpc/server.h>
#include <krpc/stats.h>
#include <krpc/testing/manual_clock.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "raw_http2.h"
#include "streams.proxy.h"
#include "streams_service.h"
#include "support/checks.h"
#include "support/raw_peer.h"
#include "support/scripted_service.h"
#include "test_service.proxy.h"

namespace krpc::test {
namespace {

using namespace std::chrono_literals;

// Skips frames up to one of `type` that has `flags`.
void AwaitFrame(const RawSocket& peer, http2::FrameType type, int flags = 0) {
  while (true) {
    const std::string header = peer.Receive(9);
    peer.Receive(static_cast<uint8_t>(header[1]) << 8 | static_cast<uint8_t>(header[2]));
    if (header[3] == type && (header[4] & flags) == flags) return;
  }
}

std::string Success(int stream, std::string_view body) {
  constexpr size_t kLargestFrame = 16'384;
  std::string frames = http2::Headers(0, stream, {{":status", "200"}, {"content-type", "application/grpc"}});
  for (size_t at = 0; at < body.size(); at += kLargestFrame) {
    frames += http2::Frame(http2::kData, 0, stream, body.substr(at, kLargestFrame));
  }
  return frames + http2::Headers(http2::kEndStream, stream, {{"grpc-status", "0"}});
}

// On a Unix socket, where a write fails as soon as the peer has closed.
class ScriptedServerTest : public testing::Test {
 protected:
  void SetUp() override {
    sockaddr_un address{.sun_family = AF_UNIX, .sun_path = {}};
    const size_t size = offsetof(sockaddr_un, sun_path) + 1 + name_.copy(address.sun_path + 1, name_.size());
    ASSERT_EQ(bind(listener_.fd(), reinterpret_cast<const sockaddr*>(&address), size), 0);
    ASSERT_EQ(listen(listener_.fd(), 1), 0);
    AddHttp(client_);
  }

  // Returns once a request has begun, or if `is_whole` has ended.
  RawSocket AcceptCall(bool is_whole = true) const {
    RawSocket peer(accept4(listener_.fd(), nullptr, nullptr, SOCK_CLOEXEC));
    peer.Send(http2::Frame(http2::kSettings, 0, 0, ""));
    peer.Receive(http2::kPreface.size());
    is_whole ? AwaitFrame(peer, http2::kData, http2::kEndStream) : AwaitFrame(peer, http2::kHeaders);
    peer.Send(http2::Frame(http2::kSettings, http2::kAck, 0, ""));
    return peer;
  }

  // The client then finds all that `step` did at once.
  void WhileClientIsPaused(const std::function<void()>& step) const {
    const auto gates = std::make_shared<std::array<Gate, 2>>();
    threads_->Execute([gates] {
      (*gates)[0].Open();
      (*gates)[1].Wait();
    });
    (*gates)[0].Wait();
    step();
    (*gates)[1].Open();
  }

  const std::string name_ = "krpc-scripted-" + std::to_string(getpid());
  const RawSocket listener_{socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0)};
  const std::shared_ptr<krpc::testing::ManualClock> clock_ = std::make_shared<krpc::testing::ManualClock>();
  const std::shared_ptr<IoThreads> threads_ = std::make_shared<IoThreads>(IoOptions{.threads = 1, .clock = clock_});
  Client client_{{.io_threads = threads_}};
  const TestServiceProxy proxy_{client_, "grpc://unix:@" + name_};
  const probe::StreamsProxy streams_{client_, "grpc://unix:@" + name_};
};

TEST_F(ScriptedServerTest, AnAnswerIsReadThoughAWriteFailsFirst) {
  PendingCall<Response> call = proxy_.EchoAsync({});
  RawSocket peer = AcceptCall();
  Response response;
  response.set_text(Pattern(140'000));  // More than one read takes.
  WhileClientIsPaused([&] {
    peer.Send(http2::Frame(http2::kPing, 0, 0, "12345678") + Success(1, http2::Prefixed(response.SerializeAsString())));
    peer.Close();
  });
  EXPECT_TRUE(Succeeded(call.Get()));
}

TEST_F(ScriptedServerTest, ACallThatSetsOutAsTheServerLeavesMoves) {
  PendingCall<Response> call = proxy_.EchoAsync({});
  RawSocket leaving = AcceptCall();
  leaving.Send(Success(1, http2::Prefixed("")));
  ASSERT_TRUE(Succeeded(call.Get()));
  WhileClientIsPaused([&] {
    leaving.Send(http2::Frame(http2::kGoAway, 0, 0, http2::FourBytes(1) + http2::FourBytes(0)));
    leaving.Close();
    call = proxy_.EchoAsync({});
  });
  const RawSocket next = AcceptCall();
  next.Send(Success(1, http2::Prefixed("")));
  EXPECT_TRUE(Succeeded(call.Get()));
}

TEST_F(ScriptedServerTest, AResetAtTheDeadlineIsATimeOut) {
  PendingCall<Response> call = proxy_.EchoAsync({}, {.timeout = 1s});
  const RawSocket peer = AcceptCall();
  WhileClientIsPaused([&] {
    peer.Send(http2::Frame(http2::kReset, 0, 1, http2::FourBytes(/*CANCEL*/ 8)));
    clock_->Advance(1s);
  });
  EXPECT_TRUE(Failed(call.Get(), StatusCode::kTimedOut, Execution::kMayHaveRun));
}

TEST_F(ScriptedServerTest, AServersTimeOutIsOursOnlyAtOurDeadline) {
  const auto expired = [](int stream) {
    return http2::Headers(http2::kEndStream, stream,
                          {{":status", "200"}, {"content-type", "application/grpc"}, {"grpc-status", "4"}});
  };
  PendingCall<Response> early = proxy_.EchoAsync({}, {.timeout = 1s});
  const RawSocket peer = AcceptCall();
  peer.Send(expired(1));
  EXPECT_TRUE(Failed(early.Get(), StatusCode::kRemoteError));

  PendingCall<Response> due = proxy_.EchoAsync({}, {.timeout = 1s});
  AwaitFrame(peer, http2::kData, http2::kEndStream);
  clock_->Advance(999ms);
  peer.Send(expired(3));
  EXPECT_TRUE(Failed(due.Get(), StatusCode::kTimedOut, Execution::kMayHaveRun));
}

TEST_F(ScriptedServerTest, ACallTriesFourConnectionsToAServerThatTakesNone) {
  PendingCall<Response> call = proxy_.EchoAsync({});
  for (int i = 0; i < 4; ++i) {
    const RawSocket peer(accept4(listener_.fd(), nullptr, nullptr, SOCK_CLOEXEC));
    peer.Send(http2::Frame(http2::kSettings, 0, 0, "") + http2::Frame(http2::kGoAway, 0, 0, std::string(8, '\0')));
    peer.ReceiveUntilClosed();
  }
  EXPECT_TRUE(Failed(call.Get(), StatusCode::kNetworkError, Execution::kNotRun, "did not take the call"));
}

TEST_F(ScriptedServerTest, AStatusAheadOfTheBodyIsNoSuccess) {
  PendingCall<Response> call = proxy_.EchoAsync({});
  const RawSocket peer = AcceptCall();
  peer.Send(http2::Headers(0, 1, {{":status", "200"}, {"content-type", "application/grpc"}, {"grpc-status", "0"}}) +
            http2::Frame(http2::kData, http2::kEndStream, 1, http2::Prefixed("")));
  const Status status = call.Get().status();
  EXPECT_TRUE(Failed(status, StatusCode::kCorruption, "no grpc-status"));
  EXPECT_EQ(GrpcCodeOf(status), GrpcCode::kInternal);
}

TEST_F(ScriptedServerTest, AStreamRanOnlyIfAMessageCame) {
  for (const bool speaks : {false, true}) {
    auto mirror = streams_.Mirror();
    RawSocket peer = AcceptCall(/*is_whole=*/false);
    if (speaks) {
      peer.Send(http2::Headers(0, 1, {{":status", "200"}, {"content-type", "application/grpc"}}) +
                http2::Frame(http2::kData, 0, 1, http2::Prefixed("")));
      ASSERT_TRUE(Succeeded(mirror.reader.Next()));
    }
    peer.Close();
    EXPECT_TRUE(
        Failed(mirror.reader.Next(), StatusCode::kNetworkError, speaks ? Execution::kRan : Execution::kMayHaveRun));
  }
}

TEST_F(ScriptedServerTest, AWriterHearsOfAnEndThatWaitsBehindUnreadMessages) {
  auto mirror = streams_.Mirror();
  const RawSocket peer = AcceptCall(/*is_whole=*/false);
  constexpr int kCount = 20'000;  // More than a reader's first window.
  std::string messages;
  for (int i = 0; i < kCount; ++i) messages += http2::Prefixed("");
  peer.Send(Success(1, messages));
  Status written;
  while (written.ok()) written = mirror.writer.Write({});
  EXPECT_TRUE(Failed(written, StatusCode::kAborted, "stopped reading"));
  for (int i = 0; i < kCount; ++i) ASSERT_TRUE(mirror.reader.Next()->has_value());
  EXPECT_FALSE(mirror.reader.Next()->has_value());
}

class ReportedStreams final : public probe::StreamsService {
 public:
  Task<Status> Count(const probe::CountRequest* request, Writer<probe::Number> out, RpcContext* context) override {
    const Status outcome = co_await StreamsService::Count(request, std::move(out), context);
    counted.Push(outcome);
    co_return outcome;
  }

  Mailbox<Status> counted;
};

// Its client reads the socket, and never opens a window.
class ShutWindowTest : public testing::Test {
 protected:
  void Start(ServerOptions options) {
    server_.emplace(std::move(options));
    server_->AddService(streams_);
    AddHttp(*server_);
    ASSERT_TRUE(Succeeded(server_->Start("127.0.0.1:0")));
    peer_.Connect(server_->address());
    const std::string no_window = std::string("\0\4", 2) + http2::FourBytes(0);
    peer_.Send(std::string(http2::kPreface) + http2::Frame(http2::kSettings, 0, 0, no_window));
  }

  static http2::Fields Post(const std::string& path, const std::string& type) {
    return {
        {":method", "POST"}, {":scheme", "http"}, {":authority", "localhost"}, {":path", path}, {"content-type", type}};
  }

  const std::shared_ptr<ReportedStreams> streams_ = std::make_shared<ReportedStreams>();
  std::optional<Server> server_;
  RawSocket peer_;
};

TEST_F(ShutWindowTest, MessagesThatWaitForItHaveABudget) {
  Start({.max_memory_bytes_per_connection = 100'000});
  probe::CountRequest request;
  request.set_last(INT64_MAX);
  for (const int stream : {1, 3, 5, 7}) {
    peer_.Send(http2::Headers(0, stream, Post("/krpc.probe.Streams/Count", "application/grpc")) +
               http2::Frame(http2::kData, http2::kEndStream, stream, http2::Prefixed(request.SerializeAsString())));
  }
  EXPECT_TRUE(Failed(streams_->counted.Pop(), StatusCode::kServiceUnavailable, "wait for their readers"));
}

TEST_F(ShutWindowTest, RefusalsThatWaitForItDoNotKeepTheirRequests) {
  Start({});
  http2::Fields fields = Post("/no.Such/Method", "application/json");
  fields.insert(fields.end(), 60, {"key", std::string(120, 'v')});
  for (int stream = 1; stream < 100; stream += 2) {
    peer_.Send(http2::Headers(http2::kEndStream, stream, fields));
    AwaitFrame(peer_, http2::kHeaders);
  }
  EXPECT_LT(server_->GetStats().memory_bytes, 50U * 1024);
}

}  // namespace
}  // namespace krpc::test
