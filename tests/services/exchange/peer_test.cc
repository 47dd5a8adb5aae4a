// The channels between two processes share a few calls for their polls.
#include <krpc/exchange/data_stream_service.service.h>
#include <krpc/stats.h>

#include <algorithm>
#include <utility>

#include "exchange/cluster.h"

namespace krpc::test {
namespace {

class SharedPollTest : public ExchangeTest {
 protected:
  // `count` senders in "a", each with a channel to each of `count` receivers in "b".
  void OpenIdleChannels(int count) {
    OpenEarlySenders(count, count);
    for (int node = 1; node <= count; ++node) {
      receivers_.push_back(NewReceiver({.id = {.node = node}, .senders = senders_.size()}));
    }
  }

  void OpenEarlySenders(int count, int channels) {
    SenderOptions options;
    for (int node = 1; node <= channels; ++node) options.destinations.push_back(To("b", node));
    for (; std::cmp_less(options.sender, count); ++options.sender) senders_.push_back(NewSender(options));
    WaitUntil("all are early", [&] { return std::cmp_equal(streams("b").GetStats().early_senders, count * channels); });
  }

  // On an I/O thread, Shutdown does not wait for the calls that are held.
  void BeginToDrain() {
    Mailbox<bool> begun;
    network_.io_threads()->Execute([&begun, &server = *process("b").server] { begun.Push(server.Shutdown()); });
    begun.Pop();
  }

  void ExpectAllSendersToLearnThatTheManagerHasGone() {
    for (Sender& sender : senders_) {
      WaitUntil("the sender is told", [&] { return !sender.Flush().ok(); });
      EXPECT_TRUE(Failed(sender.Finish(), StatusCode::kAborted, "has shut down"));
    }
  }

  void ExpectAnotherStreamToWork() {
    Receiver receiver = NewReceiver();
    Sender sender = NewSender();
    EXPECT_TRUE(Succeeded(SendCounting(sender, 1, 10)));
    EXPECT_EQ(DrainNumbers(receiver), Counting(0, 10));
  }

  void CloseReceivers() {
    for (Receiver& receiver : receivers_) receiver.Close();
  }

  bool AllSendersAreTold() const { return std::ranges::all_of(senders_, &Sender::receivers_closed); }

  size_t CallsInFlight() {
    size_t calls = 0;
    for (const auto& connection : process("a").client->GetStats().connections) calls += connection.calls_in_flight;
    return calls;
  }

  std::vector<Sender> senders_;
  std::vector<Receiver> receivers_;
};

TEST_F(SharedPollTest, FarMoreIdleChannelsThanCallsDoNotStopAnotherStream) {
  max_calls_per_connection_ = 32;
  OpenIdleChannels(40);
  EXPECT_LE(CallsInFlight(), 8);
  ExpectAnotherStreamToWork();  // The clock stands still, so it waited for no heartbeat and no retry.
  EXPECT_LE(CallsInFlight(), 8);
  CloseReceivers();
  WaitUntil("all senders are told", [this] { return AllSendersAreTold(); });
  WaitUntil("no call is left", [&] { return CallsInFlight() == 0; });
}

TEST_F(SharedPollTest, HeartbeatsKeepEveryChannelAlive) {
  OpenIdleChannels(4);
  Pass(130s);
  for (Sender& sender : senders_) EXPECT_TRUE(Succeeded(sender.Finish()));
  for (Receiver& receiver : receivers_) EXPECT_TRUE(Succeeded(Drain(receiver)));
}

TEST_F(SharedPollTest, AnswersThatAreLostAreAskedForAgain) {
  OpenIdleChannels(4);
  ExpectAnotherStreamToWork();
  const krpc::testing::Rule lost = network_.DropReplies({.method = "PollChannels", .times = 1});
  CloseReceivers();
  ASSERT_TRUE(lost.WaitForHits());
  EXPECT_LE(PassUntil([this] { return AllSendersAreTold(); }), 40s);
}

TEST_F(SharedPollTest, BrokenConnectionLosesNoChannel) {
  OpenIdleChannels(4);
  ExpectAnotherStreamToWork();
  EXPECT_GE(network_.Disconnect({"a"}, {"b"}), 1);
  CloseReceivers();
  PassUntil([this] { return AllSendersAreTold(); });  // Tries to connect may be spaced out.
}

TEST_F(SharedPollTest, DrainingServerTellsMoreChannelsThanItHoldsCalls) {
  OpenEarlySenders(20, 1);
  BeginToDrain();
  const Sender refused = NewSender();
  WaitUntil("its call is refused", [&] { return CallsInFlight() <= 4; });
  process("b").streams.reset();
  ExpectAllSendersToLearnThatTheManagerHasGone();
}

TEST_F(SharedPollTest, DrainingServerTellsMoreChannelsThanFitInAUsualCall) {
  OpenEarlySenders(700, 1);
  BeginToDrain();
  process("b").streams.reset();
  linked_ = false;
  Pass(15s);
  ExpectAllSendersToLearnThatTheManagerHasGone();
}

TEST_F(SharedPollTest, DrainingServerTellsManyChannelsWithoutDelay) {
  // The handlers hear of a drain a moment after it has begun. A poll that stays held shows when.
  const auto drain_tokens = std::make_shared<Mailbox<std::stop_token>>();
  interceptor_ = [drain_tokens](IncomingCall& call) {
    if (call.context.method_name() == "TransmitData") drain_tokens->Push(call.context.drain_token());
    return Status::OK();
  };
  OpenEarlySenders(700, 1);
  const auto held = NewProxy().TransmitDataAsync(exchange::TransmitDataRequestPB());
  const std::stop_token draining = drain_tokens->Pop();
  WaitUntil("that poll is held too", [&] { return streams("b").GetStats().early_senders == 701; });
  BeginToDrain();
  WaitUntil("the handlers have heard", [&] { return draining.stop_requested(); });

  process("b").streams.reset();
  ExpectAllSendersToLearnThatTheManagerHasGone();  // The clock stands still.
}

TEST_F(SharedPollTest, LargeBatchesTakeOtherLanesThanThePolls) {
  Receiver receiver = NewReceiver({.senders = 2});
  Sender idle = NewSender({.sender = 0});
  Sync();
  Sender busy = NewSender({.sender = 1, .compression = Compression::kNone});
  ASSERT_TRUE(Succeeded(SendCounting(busy, 4, 32'000)));
  EXPECT_GE(process("a").client->GetStats().connections.size(), 2);
}

// The calls of one session, made by hand.
class PollSessionTest : public ExchangeTest {
 protected:
  using Answer = Result<exchange::PollChannelsResponsePB>;

  // Brings a poll for each of `nodes`, with that as its id.
  void Call(uint64_t epoch, const std::vector<int>& nodes) {
    exchange::PollChannelsRequestPB request;
    request.set_session(1);
    request.set_epoch(epoch);
    for (const int node : nodes) {
      exchange::PollPB& poll = *request.add_polls();
      poll.set_id(node);
      poll.mutable_request()->mutable_channel()->set_node(node);
      poll.mutable_request()->mutable_channel()->set_sender_token(1);
      poll.mutable_request()->add_column_formats(format_);
      *poll.mutable_request()->mutable_routing() = routing_;
    }
    NewProxy().PollChannelsAsync(request, {.timeout = 1h}).Then([answers = answers_](Answer answer) {
      answers->Push(std::move(answer));
    });
  }

  void AwaitEarly(size_t count) {
    WaitUntil("the polls are held", [&] { return streams("b").GetStats().early_senders == count; });
  }

  std::string format_ = "l";
  exchange::RoutingPB routing_;
  const std::shared_ptr<Mailbox<Answer>> answers_ = std::make_shared<Mailbox<Answer>>();
};

TEST_F(PollSessionTest, AnswerWaitsForACallUntilItsCallerHasBeenSilentTooLong) {
  Call(0, {1, 2, 3});
  AwaitEarly(3);
  const Receiver first = NewReceiver({.id = {.node = 1}});
  EXPECT_TRUE(answers_->Pop()->call_again());

  const Receiver second = NewReceiver({.id = {.node = 2}});
  Call(0, {});
  const Answer fetched = answers_->Pop();
  ASSERT_EQ(fetched->answers_size(), 1);
  EXPECT_EQ(fetched->answers(0).id(), 2);
  EXPECT_TRUE(fetched->call_again());

  linked_ = false;
  Pass(66s);
  Call(0, {});
  const Answer forgotten = answers_->Pop();
  EXPECT_EQ(forgotten->answers_size(), 0);
  EXPECT_FALSE(forgotten->call_again());
}

TEST_F(PollSessionTest, NewEpochReleasesTheCallsOfTheOld) {
  Call(0, {1});
  AwaitEarly(1);
  Call(1, {2});
  EXPECT_EQ(answers_->Pop()->answers_size(), 0);
  AwaitEarly(2);
  Call(0, {});
  EXPECT_TRUE(Failed(answers_->Pop(), RpcErrorCode::kServerTooBusy, Execution::kNotRun));

  const Receiver given_up = NewReceiver({.id = {.node = 1}});
  const Receiver wanted = NewReceiver({.id = {.node = 2}});
  const Answer answer = answers_->Pop();
  ASSERT_EQ(answer->answers_size(), 1);
  EXPECT_EQ(answer->answers(0).id(), 2);
}

TEST_F(PollSessionTest, EarlyPollsBeyond64MiBAreRefusedUntilSomeHaveGone) {
  format_.assign(8 * kKiB * kKiB, 'l');
  for (int node = 1; node <= 8; ++node) {
    Call(0, {node});
    AwaitEarly(node);
  }
  format_ = "l";
  Call(0, {9});
  Answer answer = answers_->Pop();
  while (answer->answers().empty()) answer = answers_->Pop();
  EXPECT_EQ(answer->answers(0).id(), 9);
  EXPECT_TRUE(answer->answers(0).has_refusal());

  const Receiver receiver = NewReceiver({.id = {.node = 1}});
  Call(0, {9});
  AwaitEarly(8);
}

TEST_F(PollSessionTest, PollsAreRefusedWhile64MiBOfAnswersAreUnfetched) {
  NewReceiver().Cancel(Status::IOError(std::string(16 * kKiB, 'x')));
  Call(0, std::vector(4200, 0));
  EXPECT_TRUE(answers_->Pop()->call_again());
  Call(0, {0});
  EXPECT_TRUE(Failed(answers_->Pop(), RpcErrorCode::kServerTooBusy, Execution::kNotRun));
  Call(0, {});
  EXPECT_GT(answers_->Pop()->answers_size(), 0);
  Call(1, {0});
  EXPECT_EQ(answers_->Pop()->answers_size(), 1);
}

TEST_F(PollSessionTest, KeyThatIsNoColumnIsAnErrorToBothEnds) {
  Receiver receiver = NewReceiver();
  routing_.add_hash_columns(UINT32_MAX);
  Call(0, {0});
  EXPECT_TRUE(answers_->Pop()->answers(0).response().has_status());
  EXPECT_TRUE(Failed(Drain(receiver), StatusCode::kInvalidArgument, "hash_columns"));
}

// It has the methods that the service had in release 0.1, and says that every receiver has closed.
class ServiceWithSinglePolls final : public exchange::DataStreamServiceIf {
 public:
  void TransmitData(const exchange::TransmitDataRequestPB* /*request*/, exchange::StreamResponsePB* response,
                    RpcContext* context) override {
    response->set_state(exchange::StreamResponsePB::CLOSED);
    context->RespondSuccess();
  }
  void PollChannels(const exchange::PollChannelsRequestPB* /*request*/, exchange::PollChannelsResponsePB* /*response*/,
                    RpcContext* context) override {
    context->RespondRpcFailure(RpcErrorCode::kNoSuchMethod, Status::InvalidArgument("there is no such method"));
  }
  void EndDataStream(const exchange::EndDataStreamRequestPB* /*request*/, exchange::StreamResponsePB* /*response*/,
                     RpcContext* context) override {
    Refuse(context);
  }
  void UpdateFilter(const exchange::UpdateFilterRequestPB* /*request*/, exchange::FilterResponsePB* /*response*/,
                    RpcContext* context) override {
    Refuse(context);
  }
  void PublishFilter(const exchange::PublishFilterRequestPB* /*request*/, exchange::FilterResponsePB* /*response*/,
                     RpcContext* context) override {
    Refuse(context);
  }

 private:
  static void Refuse(RpcContext* context) {
    context->RespondFailure(Status::NotSupported("this test needs only polls"));
  }
};

TEST_F(SharedPollTest, ServerWithoutTheMethodGetsEachPollByItself) {
  Server server({.io_threads = network_.io_threads()});
  server.AddService(std::make_shared<ServiceWithSinglePolls>());
  ASSERT_TRUE(Succeeded(server.Start(*network_.ListenAddress("old:27000"))));
  Sender sender = NewSender({.destinations = {{.address = "old:27000"}}});
  EXPECT_TRUE(Succeeded(sender.Finish()));
  EXPECT_TRUE(sender.receivers_closed());
}

}  // namespace
}  // namespace krpc::test
