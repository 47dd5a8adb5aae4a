// The mocks of streaming methods.
#include "pipes.mock.h"
#include "pipes_fixture.h"

namespace krpc::test {
namespace {

using Script = MockStream<Item, Item>;
using testing::Return;

TEST(MockStream, GivesItsResponsesAndItsEnd) {
  MockPipesProxy mock;
  std::vector<Item> items;
  while (items.size() < 200) items.push_back(ItemOf(static_cast<int64_t>(items.size()), Pattern(1000)));
  EXPECT_CALL(mock, Down).WillOnce(Return(Script(items))).WillOnce(Return(Script(items, Status::NotFound("gone"))));
  int64_t count = 0;
  Reader<Item> whole = mock.proxy().Down({});
  EXPECT_TRUE(Succeeded(ReadInOrder(whole, &count)));
  EXPECT_EQ(count, 200);
  Reader<Item> broken = mock.proxy().Down({});
  EXPECT_TRUE(Failed(ReadInOrder(broken, &count), StatusCode::kNotFound, "gone"));
  EXPECT_EQ(count, 200);
}

TEST(MockStream, CanBeRefusedBeforeItBegins) {
  MockPipesProxy mock;
  const Status busy = Status::ServiceUnavailable("busy").WithExecution(Execution::kNotRun);
  EXPECT_CALL(mock, Down).WillOnce(Return(Script({}, busy))).WillOnce(Return(Script({Item()}, busy)));
  EXPECT_TRUE(Failed(mock.proxy().Down({}).Next(), StatusCode::kServiceUnavailable, Execution::kNotRun));
  Reader<Item> begun = mock.proxy().Down({});
  EXPECT_EQ(Shown(begun.Next()), "0");
  EXPECT_TRUE(Failed(begun.Next(), StatusCode::kServiceUnavailable, Execution::kRan));
}

TEST(MockStream, KeepsTheRequestsAndAnswersOnceTheyHaveEnded) {
  MockPipesProxy mock;
  const MockStream<Item, Item> script(std::vector{ItemOf(7)});
  EXPECT_CALL(mock, Up).WillOnce(Return(script));
  Upload<Item, Item> upload = mock.proxy().Up();
  for (int i = 0; i < 200; ++i) ASSERT_TRUE(Succeeded(upload.Write(ItemOf(i, Pattern(1000)))));
  EXPECT_EQ(upload.Finish()->number(), 7);
  ASSERT_EQ(script.requests().size(), 200U);
  EXPECT_EQ(script.requests().back().number(), 199);
}

TEST(MockStream, CanBePlayedStepByStep) {
  const Script script = Script::Later();
  auto mock = std::make_unique<MockPipesProxy>();
  EXPECT_CALL(*mock, Both).WillOnce(Return(script));
  auto [out, in] = mock->proxy().Both();
  EXPECT_TRUE(Succeeded(out.Write(ItemOf(1))));
  EXPECT_EQ(script.requests().size(), 1U);
  script.Send(ItemOf(2), {Sidecar::FromString("beside")});
  std::vector<Sidecar> sidecars;
  EXPECT_EQ(Shown(in.Next(&sidecars)), "2");
  EXPECT_EQ(sidecars.at(0).view(), "beside");
  mock = nullptr;
  EXPECT_TRUE(Failed(in.Next(), StatusCode::kAborted, "destroyed"));
}

TEST(MockStream, EndDoesNotWaitForTheCallerToClose) {
  const Script script = Script::Later();
  MockPipesProxy mock;
  EXPECT_CALL(mock, Both).WillOnce(Return(script));
  auto [out, in] = mock.proxy().Both();
  script.End();
  EXPECT_EQ(Shown(in.Next()), "end");
  EXPECT_FALSE(out.Write(ItemOf(1)).ok());
}

TEST(MockStream, TimesOutOnTheClockThatItIsGiven) {
  const auto clock = std::make_shared<ManualClock>();
  MockPipesProxy mock(std::make_shared<IoThreads>(IoOptions{.clock = clock}));
  EXPECT_CALL(mock, Down).WillOnce(Return(Script::Later()));
  Reader<Item> in = mock.proxy().Down({}, {.timeout = 2s});
  clock->Advance(2s);
  EXPECT_TRUE(Failed(in.Next(), StatusCode::kTimedOut, "the stream did not end in 2 s"));
}

using MockedStreamHandler = RpcTest;

TEST_F(MockedStreamHandler, FailsWithNoAction) {
  const auto service = std::make_shared<testing::NiceMock<MockPipesIf>>();
  EXPECT_CALL(*service, Both).WillOnce(MirrorAll<Item>);
  server_ = NewServer();
  server_->AddService(service);
  ASSERT_TRUE(Succeeded(server_->Start("127.0.0.1:0")));
  client_ = NewClient();
  const PipesProxy pipes(*client_, server_->address());
  EXPECT_TRUE(Failed(pipes.Up().Finish(), StatusCode::kRemoteError, "no action"));
  auto [out, in] = pipes.Both();
  out.Close();
  EXPECT_EQ(Shown(in.Next()), "end");
  EXPECT_TRUE(
      Failed(testing::NiceMock<MockPipesProxy>().proxy().Down({}).Next(), StatusCode::kIllegalState, "no action"));
}

}  // namespace
}  // namespace krpc::test
