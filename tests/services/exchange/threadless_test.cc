// The awaitable forms, and those that try and say when to try again.
#include <krpc/coroutines.h>
#include <krpc/task_group.h>

#include <filesystem>
#include <thread>

#include "exchange/cluster.h"

namespace krpc::test {
namespace {

using exchange::Waker;
using ThreadlessTest = ExchangeTest;

Task<Status> SendAndFinish(Sender& sender, Numbers numbers) {
  const Batch batch = BatchOf(std::move(numbers));
  KRPC_CO_RETURN_IF_ERROR(co_await sender.SendAsync(batch));
  co_return co_await sender.FinishAsync();
}

Task<Status> ReadInto(Receiver& receiver, Numbers& numbers) {
  while (true) {
    const Result<std::optional<Batch>> next = co_await receiver.NextAsync();
    if (!next.ok() || !next->has_value()) co_return next.status();
    Append(numbers, **next);
  }
}

size_t ThreadsOfThisProcess() {
  return static_cast<size_t>(std::distance(std::filesystem::directory_iterator("/proc/self/task"), {}));
}

// Each sender has two batches, and each end has room for one. So neither can finish before the other has run.
class ManyExchangesTest : public ExchangeTest {
 protected:
  static constexpr size_t kRows = 128;

  void Open(int count) {
    for (int node = 0; node < count; ++node) {
      const std::string name = node % 4 == 0 ? "a" : "b";
      ReceiverOptions options{.id = {.node = node}, .buffer_bytes = kKiB};
      if (node % 3 == 0) options.merge_keys = {{0}};
      receivers_.push_back(NewReceiver(options, name));
      senders_.push_back(NewSender({.destinations = {To(name, node)}, .buffer_bytes = 2 * kKiB}));
    }
    received_.resize(receivers_.size());
  }

  static Numbers RowsFor(size_t exchange) { return Counting(static_cast<int64_t>(exchange), kRows); }

  void CheckRows() {
    for (size_t i = 0; i < received_.size(); ++i) ASSERT_EQ(received_[i], RowsFor(i));
  }

  std::vector<Receiver> receivers_;
  std::vector<Sender> senders_;
  std::vector<Numbers> received_;
};

TEST_F(ManyExchangesTest, OneThreadAwaitsAThousand) {
  const size_t threads_before = ThreadsOfThisProcess();
  Open(1000);
  std::vector<Task<Status>> ends;
  for (size_t i = 0; i < senders_.size(); ++i) {
    ends.push_back(SendAndFinish(senders_[i], RowsFor(i)));
    ends.push_back(ReadInto(receivers_[i], received_[i]));
  }
  for (const Status& status : SyncWait(WhenAll(std::move(ends)))) ASSERT_TRUE(Succeeded(status));
  CheckRows();
  // The I/O threads, the workers and the runtime's helpers follow the cores, and not the exchanges. A busy machine
  // adds some, as each I/O thread that is held up gets a stand-in.
  EXPECT_LE(ThreadsOfThisProcess(), threads_before + 100 + size_t{3} * std::thread::hardware_concurrency());
}

TEST_F(ManyExchangesTest, AnEnginesOwnQueueDrivesThem) {
  Open(100);
  // Even tasks send and odd ones receive. Each runs only when its waker has put it in the queue.
  const auto runnable = std::make_shared<Mailbox<size_t>>();
  std::vector<std::optional<Batch>> unsent;
  for (size_t i = 0; i < senders_.size(); ++i) unsent.emplace_back(BatchOf(RowsFor(i)));
  const auto run = [&](size_t task) {
    const Waker waker = [runnable, task] { runnable->Push(task); };
    const size_t i = task / 2;
    if (task % 2 == 0) {
      if (unsent[i] && !senders_[i].TrySend(*unsent[i], waker).value()) return false;
      unsent[i].reset();
      return senders_[i].TryFinish(waker).value();
    }
    for (std::optional<Batch> batch; receivers_[i].TryNext(&batch, waker).value(); Append(received_[i], *batch)) {
      if (!batch) return true;
    }
    return false;
  };
  for (size_t task = 0; task < 2 * senders_.size(); ++task) runnable->Push(task);
  for (size_t left = 2 * senders_.size(); left > 0;) left -= run(runnable->Pop()) ? 1 : 0;
  CheckRows();
  EXPECT_EQ(runnable->size(), 0) << "a waker ran twice";
}

TEST_F(ManyExchangesTest, TasksMayRunOnIoThreads) {
  Open(4);
  TaskGroup group(network_.io_threads());
  for (size_t i = 0; i < senders_.size(); ++i) {
    group.Spawn(SendAndFinish(senders_[i], RowsFor(i)));
    group.Spawn(ReadInto(receivers_[i], received_[i]));
  }
  EXPECT_TRUE(Succeeded(group.Join()));
  CheckRows();
}

TEST_F(ThreadlessTest, TaskWithNoExecutorDoesNotGoOnInsideTheOtherEndsCall) {
  Receiver receiver = NewReceiver({}, "a");
  Mailbox<bool> on_io_thread;
  krpc::Spawn([](Receiver& from, Mailbox<bool>& to) -> Task<> {
    std::ignore = co_await from.NextAsync();
    to.Push(IoThreads::OnIoThread());
  }(receiver, on_io_thread));
  receiver.Close();
  EXPECT_TRUE(on_io_thread.Pop());
}

TEST_F(ThreadlessTest, StoppedReadLosesNoRow) {
  Receiver receiver = NewReceiver();
  Sender sender = NewSender();
  Numbers numbers;
  TaskGroup group(network_.io_threads());
  group.Spawn(ReadInto(receiver, numbers));
  AwaitBlocked(receiver);
  group.Stop();
  EXPECT_TRUE(Succeeded(group.Join()));
  ASSERT_TRUE(Succeeded(SendCounting(sender, 1, 10)));
  EXPECT_EQ(DrainNumbers(receiver), Counting(0, 10));
}

TEST_F(ThreadlessTest, StoppedSendFailsBothEnds) {
  Receiver receiver = NewReceiver({.buffer_bytes = kKiB});
  Sender sender = NewSender({.buffer_bytes = 16 * kKiB});
  TaskGroup group(network_.io_threads());
  group.Spawn(SendAndFinish(sender, Counting(0, 100'000)));
  AwaitBlocked(sender);
  group.Stop();
  EXPECT_TRUE(Succeeded(group.Join()));
  EXPECT_TRUE(Failed(sender.Finish(), StatusCode::kAborted, "stopped"));
  EXPECT_TRUE(Failed(Drain(receiver), StatusCode::kAborted, "stopped"));
}

TEST_F(ThreadlessTest, ArrayIsTakenOverEvenIfItsTaskNeverRuns) {
  Receiver receiver = NewReceiver();
  Sender sender = NewSender();
  std::atomic<int> releases = 0;
  ArrowArray dropped = ArrayOf(NumberSchema(), {{CellOf<int64_t>(1)}}, {.releases = &releases});
  std::ignore = sender.SendAsync(&dropped);
  EXPECT_EQ(releases, 1);
  ArrowArray sent = ArrayOf(NumberSchema(), {{CellOf<int64_t>(2)}});
  ASSERT_TRUE(Succeeded(SyncWait(sender.SendAsync(&sent))));
  ASSERT_TRUE(Succeeded(sender.Finish()));
  EXPECT_EQ(DrainNumbers(receiver), Numbers{2});
}

TEST_F(ThreadlessTest, BatchThatIsLeftHalfSentFailsTheStream) {
  for (const int node : {0, 1}) {
    Receiver receiver = NewReceiver({.id = {.node = node}, .buffer_bytes = kKiB});
    Sender sender = NewSender({.destinations = {To("b", node)}, .buffer_bytes = 16 * kKiB});
    ASSERT_FALSE(sender.TrySend(BatchOf(Counting(0, 100'000)), {}).value());
    const Result<bool> next = node == 0 ? sender.TrySend(BatchOf(Counting(0, 100'000)), {}) : sender.TryFinish({});
    EXPECT_TRUE(Failed(next, StatusCode::kIllegalState, "the same batch"));
    EXPECT_TRUE(Failed(Drain(receiver), StatusCode::kIllegalState, "the same batch"));
  }
}

TEST_F(ThreadlessTest, FailureRunsTheLatestWakerOfEachEnd) {
  // They are not each other's, so nothing else ends their waits.
  Receiver receiver = NewReceiver({.id = {.node = 1}});
  Sender sender = NewSender({.buffer_bytes = 16 * kKiB});
  const Batch batch = BatchOf(Counting(0, 100'000));
  const auto woken = std::make_shared<Mailbox<int>>();
  std::optional<Batch> next;
  for (const int attempt : {1, 2}) {
    EXPECT_FALSE(sender.TrySend(batch, [woken, attempt] { woken->Push(attempt); }).value());
    EXPECT_FALSE(receiver.TryNext(&next, [woken, attempt] { woken->Push(10 * attempt); }).value());
  }
  sender.Cancel();
  receiver.Cancel();
  EXPECT_EQ(woken->Pop(), 2);
  EXPECT_EQ(woken->Pop(), 20);
  EXPECT_EQ(woken->size(), 0);
  EXPECT_TRUE(Failed(sender.TrySend(batch, {}), StatusCode::kAborted));
  EXPECT_TRUE(Failed(receiver.TryNext(&next, {}), StatusCode::kAborted));
}

}  // namespace
}  // namespace krpc::test
