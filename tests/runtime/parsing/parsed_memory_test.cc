#include <gmock/gmock.h>
#include <krpc/stats.h>

#include "lite_shapes.proxy.h"
#include "lite_shapes.service.h"
#include "parsing/allocations.h"
#include "support/fixture.h"

namespace krpc::test {
namespace {

constexpr size_t kKiB = 1024;
constexpr size_t kMiB = 1024 * kKiB;

std::string Repeated(const std::string& piece, size_t count) {
  std::string all;
  all.reserve(piece.size() * count);
  while (count-- > 0) all += piece;
  return all;
}

std::string Group(int number, const std::string& fields) {
  return Varint(number << 3 | 3) + fields + Varint(number << 3 | 4);
}

std::string EmptyChildren(size_t count) { return Repeated(Field(2, ""), count); }

// Holds each call, and tells what its thread had allocated by then.
class HoldingService final : public ShapeServiceIf {
 public:
  void Full(const Shapes* /*request*/, Shapes* /*response*/, RpcContext* context) override { Hold(context); }
  void Lite(const LiteShapes* /*request*/, Shapes* /*response*/, RpcContext* context) override { Hold(context); }

  Mailbox<Allocations> allocations;
  Mailbox<CallHandle> held;

 private:
  void Hold(RpcContext* context) {
    allocations.Push(AllocationsOfThisThread());
    held.Push(context->TakeHandle());
  }
};

class ParsedMemoryTest : public RpcTest {
 protected:
  // The service has one new thread, which does little but parse.
  void Serve(size_t share = ServerOptions().max_memory_bytes_per_connection) {
    server_options_.max_memory_bytes_per_connection = share;
    server_ = NewServer();
    shapes_ = std::make_shared<HoldingService>();
    server_->AddService(shapes_, {.dispatch = Dispatch::kWorkers, .threads = 1, .methods = methods_});
    ASSERT_TRUE(Succeeded(server_->Start("127.0.0.1:0")));
    peer_.emplace(RawSocket::Negotiated(server_->address()));
  }

  std::string FrameFor(std::string_view method, const std::string& body) {
    return Frame(Field(3, next_id_++) + Field(6, Field(1, "krpc.test.ShapeService") + Field(2, method)), body);
  }

  void Send(std::string_view method, const std::string& body) { peer_->Send(FrameFor(method, body)); }

  CallHandle Hold(std::string_view method, const std::string& body) {
    Send(method, body);
    return shapes_->held.Pop();
  }

  void ExpectRefusal(RpcErrorCode code, const std::string& words) {
    const RawFrame answer = peer_->ReceiveFrame();
    EXPECT_EQ(answer.error_code(), static_cast<int>(code));
    EXPECT_THAT(answer.body, testing::HasSubstr(words));
  }

  // Returns once the handlers of the calls before have returned.
  void AwaitHandlers() {
    Send("Full", "\xff");
    ExpectRefusal(RpcErrorCode::kInvalidRequest, "not a krpc.test.Shapes");
  }

  size_t Counted() { return server_->GetStats().memory_bytes; }

  // Compares what the server counts, and what it refuses, with what parsing `body` really allocates.
  void ExpectAccounted(std::string_view method, const std::string& what, const std::string& body) {
    SCOPED_TRACE(std::string(method) + ", " + what);
    Serve();
    Hold(method, body)->RespondSuccess();  // Protobuf builds its tables on first use.
    Serve();
    CallHandle call = Hold(method, body);
    const Allocations real = shapes_->allocations.Pop();
    AwaitHandlers();
    EXPECT_GE(Counted(), real.live);
    EXPECT_LE(Counted(), 4 * real.live);
    call = {};
    WaitUntil("the memory is given back", [this] { return Counted() == 0; });

    if (static_cast<size_t>(real.peak) < 3 * body.size()) return;
    Serve(real.peak * 9 / 10);
    Send(method, body);
    EXPECT_NO_THROW(ExpectRefusal(RpcErrorCode::kInvalidRequest, "max_memory_bytes_per_connection"));
  }

  std::map<std::string, MethodOptions> methods_;
  std::shared_ptr<HoldingService> shapes_;
  std::optional<RawSocket> peer_;
  int next_id_ = 0;
};

TEST_F(ParsedMemoryTest, WhatIsCountedCoversWhatIsAllocated) {
  constexpr size_t kCount = 17'000;  // Just past a doubling, where arrays waste most.
  std::string by_number;
  std::string by_name;
  for (size_t i = 0; i < kCount; ++i) {
    by_number += Field(7, Field(1, static_cast<int64_t>(i)));
    by_name += Field(8, Field(1, "a key too long to be inline " + std::to_string(i)) + Field(2, "value"));
  }
  const std::string reals = Field(5, std::string(8 * kCount, 'x'));
  const std::string one_real = Field(5, "12345678");
  const std::map<std::string, std::string> either = {
      {"bytes", Field(1, Pattern(kMiB))},
      {"empty messages", EmptyChildren(kCount)},
      {"empty strings", Repeated(Field(3, ""), kCount)},
      {"strings on the heap", Repeated(Field(3, "sixteen bytes..."), kCount)},
      {"packed numbers", Field(4, std::string(kCount, '\1'))},
      {"unpacked numbers", Repeated(Field(4, 1), kCount)},
      {"packed reals", reals},
      {"packed reals in two runs", reals + one_real},
      {"arrays of one", Repeated(Field(2, Field(4, "\1") + Field(3, "")), kCount)},
      {"map entries with no value", by_number},
      {"map entries with strings", by_name},
      {"unknown numbers", Repeated(Field(15, 1), kCount)},
      {"unknown strings", Repeated(Field(15, ""), kCount)},
      {"unknown groups", Repeated(Group(15, Group(1, "")), kCount)},
      {"nested unknown fields", Repeated(Field(2, Field(15, 1)), kCount)},
      {"values of the wrong type", Repeated(Field(2, 1), kCount)}};
  for (const auto& [what, body] : either) {
    ExpectAccounted("Full", what, body);
    ExpectAccounted("Lite", what, body);
  }
  ExpectAccounted("Full", "unknown enum values", Field(6, std::string(kCount, '\7')));
  ExpectAccounted("Full", "merged messages", Field(10, reals) + Field(10, one_real));
  ExpectAccounted("Full", "a oneof that changes", Repeated(Field(11, "") + Field(12, ""), kCount));
  ExpectAccounted("Full", "groups", Repeated(Group(13, ""), kCount));
  ExpectAccounted("Full", "extensions", Repeated(Field(100, Field(100, "")), kCount));
  ExpectAccounted("Full", "a small request of messages", EmptyChildren(4000));
  ExpectAccounted("Full", "a small request of unknown fields", Repeated(Field(15, ""), 4000));
}

TEST_F(ParsedMemoryTest, ARequestThatCanNeverFitIsRefusedBeforeTheMemoryIsSpent) {
  for (const char* method : {"Full", "Lite"}) {
    Serve(8 * kMiB);
    Send(method, EmptyChildren(500'000));
    ExpectRefusal(RpcErrorCode::kInvalidRequest, "a connection may use 8388608");
    const CallHandle next = Hold(method, "");
    EXPECT_LT(shapes_->allocations.Pop().peak, 8 * kMiB);
  }
}

TEST_F(ParsedMemoryTest, ARequestThatMayFitLaterIsToldThatTheServerIsBusy) {
  const std::string body = Repeated(Field(9, ""), 100'000);  // About 6 MiB when parsed.
  Serve(10 * kMiB);
  CallHandle first = Hold("Full", body);
  first->DiscardTransfer();
  Send("Full", body);
  ExpectRefusal(RpcErrorCode::kServerTooBusy, "max_memory_bytes");
  first = {};
  WaitUntil("the memory is given back", [this] { return Counted() == 0; });
  EXPECT_TRUE(Hold("Full", body));
}

TEST_F(ParsedMemoryTest, SmallRequestsThatWereLetInTogetherDoNotPassTheBudget) {
  Serve(4 * kMiB);
  std::string frames;
  for (int i = 0; i < 50; ++i) frames += FrameFor("Full", Repeated(Field(15, ""), 4000));
  peer_->Send(frames);
  WaitUntil("all are held or refused", [this] { return server_->GetStats().open_calls == shapes_->held.size(); });
  ExpectRefusal(RpcErrorCode::kServerTooBusy, "max_memory_bytes");
  EXPECT_LT(Counted(), 5 * kMiB);
}

TEST_F(ParsedMemoryTest, ReservedRoomIsParsedWhileTheBudgetIsSpent) {
  server_options_.max_memory_bytes = 8 * kMiB;
  methods_["Full"].reserved_calls = 1;
  Serve();
  Hold("Lite", "")->RespondSuccess();
  peer_->ReceiveFrame();
  const RawSocket hog = RawSocket::Negotiated(server_->address());
  hog.Send(CallFrame(0, "Ping") + CallFrame(1, "Hold", Pattern(8 * kMiB)));
  const CallHandle spent = service_->held.Pop();
  Send("Lite", EmptyChildren(1000));
  ExpectRefusal(RpcErrorCode::kServerTooBusy, "max_memory_bytes");
  EXPECT_TRUE(Hold("Full", EmptyChildren(1000)));
}

TEST_F(ParsedMemoryTest, OrdinaryLargeRequestsFitTogetherByDefault) {
  Serve();
  const CallHandle blob = Hold("Full", Field(1, std::string(50 * kMiB - kKiB, 'x')));
  EXPECT_LT(shapes_->allocations.Pop().peak, 51 * kMiB) << "the field was copied twice";
  const CallHandle reals = Hold("Full", Field(5, std::string(40 * kMiB, 'x')));
  const CallHandle numbers = Hold("Full", Field(4, std::string(4'000'000, '\1')));
  const std::string rows = Repeated(Field(9, Field(1, 1234) + Field(2, "name")), 1'000'000);
  const CallHandle some_rows = Hold("Full", rows);
  EXPECT_TRUE(Hold("Full", rows));
}

TEST_F(ParsedMemoryTest, AClientDoesNotParseAResponseThatWouldTakeGigabytes) {
  const RawServer server;
  StartClient(server.address());
  auto call = ShapeServiceProxy(*client_, server.address()).FullAsync({});
  const RawSocket socket = server.AcceptAndNegotiate();
  socket.Send(Frame(Field(1, socket.ReceiveFrame().request_id()), Repeated(Field(7, ""), 3'000'000)));
  EXPECT_TRUE(Failed(call.Get(), StatusCode::kIOError, Execution::kRan, "the limit is 1073741824"));
}

}  // namespace
}  // namespace krpc::test
