// Both ends of a stream on one thread: first as coroutines, and then as the tasks of an engine's own scheduler.
#include <krpc/client.h>
#include <krpc/coroutines.h>
#include <krpc/exchange/stream_manager.h>

#include <condition_variable>
#include <deque>
#include <iostream>
#include <mutex>

namespace {

namespace exchange = krpc::exchange;

krpc::Task<krpc::Status> Produce(exchange::Sender sender, exchange::Batch batch) {
  KRPC_CO_RETURN_IF_ERROR(co_await sender.SendAsync(batch));
  co_return co_await sender.FinishAsync();
}

krpc::Task<krpc::Status> Consume(exchange::Receiver receiver, size_t& rows) {
  while (true) {
    const krpc::Result<std::optional<exchange::Batch>> next = co_await receiver.NextAsync();
    if (!next.ok() || !*next) co_return next.status();
    rows += (*next)->rows();
  }
}

// A step gives true when its task is done, and false when it has to wait.
krpc::Result<bool> ProduceStep(exchange::Sender& sender, std::optional<exchange::Batch>& unsent,
                               const exchange::Waker& waker) {
  if (unsent) {
    krpc::Result<bool> sent = sender.TrySend(*unsent, waker);
    if (!sent.ok() || !*sent) return sent;  // The next step offers the same batch.
    unsent.reset();
  }
  return sender.TryFinish(waker);
}

krpc::Result<bool> ConsumeStep(exchange::Receiver& receiver, size_t& rows, const exchange::Waker& waker) {
  for (std::optional<exchange::Batch> batch;; rows += batch->rows()) {
    krpc::Result<bool> ready = receiver.TryNext(&batch, waker);
    if (!ready.ok() || !*ready || !batch) return ready;
  }
}

// Stands for the engine's queue of tasks that can run.
class RunQueue {
 public:
  void Push(size_t task) {
    const std::lock_guard lock(mutex_);
    tasks_.push_back(task);
    changed_.notify_one();
  }

  size_t Pop() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [this] { return !tasks_.empty(); });
    const size_t task = tasks_.front();
    tasks_.pop_front();
    return task;
  }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<size_t> tasks_;
};

krpc::Status Schedule(const std::vector<std::function<krpc::Result<bool>(const exchange::Waker&)>>& steps) {
  const auto queue = std::make_shared<RunQueue>();
  for (size_t task = 0; task < steps.size(); ++task) queue->Push(task);
  for (size_t left = steps.size(); left > 0;) {
    const size_t task = queue->Pop();
    const krpc::Result<bool> done = steps[task]([queue, task] { queue->Push(task); });
    KRPC_RETURN_IF_ERROR(done.status());
    if (*done) --left;
  }
  return {};
}

}  // namespace

int main() {
  krpc::Client client;
  exchange::StreamManager streams(client);
  const exchange::Schema schema = *exchange::Schema::Create({{.name = "number", .format = "l"}});
  // More than the buffers of both ends hold, so each has to wait for the other.
  const auto numbers = std::make_shared<std::vector<int64_t>>(4'000'000);
  const exchange::Batch batch = *exchange::Batch::FromBuffers(schema, numbers->size(), {{numbers->data()}}, numbers);
  const auto new_sender = [&](int node) {
    return streams.CreateSender({.schema = schema, .destinations = {{.receiver = {.node = node}}}}).value();
  };
  const auto new_receiver = [&](int node) {
    return streams.CreateReceiver({.id = {.node = node}, .schema = schema}).value();
  };

  size_t rows = 0;
  const auto [produced, consumed] =
      krpc::SyncWait(krpc::WhenAll(Produce(new_sender(1), batch), Consume(new_receiver(1), rows)));
  if (!produced.ok() || !consumed.ok()) return 1;

  exchange::Sender sender = new_sender(2);
  exchange::Receiver receiver = new_receiver(2);
  std::optional<exchange::Batch> unsent = batch;
  const krpc::Status scheduled =
      Schedule({[&](const exchange::Waker& waker) { return ProduceStep(sender, unsent, waker); },
                [&](const exchange::Waker& waker) { return ConsumeStep(receiver, rows, waker); }});

  std::cout << rows << " rows arrived\n";
  return scheduled.ok() && rows == 2 * batch.rows() ? 0 : 1;
}
