#pragma once

#include <krpc/clock.h>
#include <krpc/exchange/batch.h>
#include <krpc/exchange/waker.h>
#include <krpc/result.h>
#include <krpc/task.h>
#include <krpc/unique_id.h>

#include <compare>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

namespace krpc::exchange {
namespace internal {
class Consumer;
}

// Names a receiver within its stream manager. An id is used once.
struct ReceiverId {
  // As in "node 3 of 00000000000000a1:0000000000000002".
  std::string ToString() const;

  auto operator<=>(const ReceiverId&) const = default;

  UniqueId fragment_instance{};
  int32_t node = 0;
};

// A column by which a receiver merges. Strings and binary are ordered by their bytes, and NaN is above every other
// float.
struct SortKey {
  size_t column = 0;
  bool descending = false;
  bool nulls_first = false;
};

// Lets an engine count received batches against a limit of its own. Called from several threads at once, I/O
// threads among them, so it must not block.
class MemoryAccount {
 public:
  virtual ~MemoryAccount() = default;

  // Before a batch is decoded. A failure or an exception fails the stream at both ends.
  virtual Status Reserve(size_t bytes) = 0;

  // When the batch's memory is released, which may be after its receiver has gone.
  virtual void Release(size_t bytes) = 0;
};

struct ReceiverOptions {
  ReceiverId id{};

  // The senders' columns must have the same formats.
  Schema schema{};

  // How many senders it waits for. They are numbered from 0. With none, the stream is empty.
  size_t senders = 1;

  // If there are any, each sender's rows must come in this order, and the receiver merges them. Of rows with equal
  // keys, those of the lower sender go first. Otherwise batches are given as they arrive, each sender's in its order.
  // A merge of several senders refuses one that divides its rows among several receivers, since that can deadlock.
  std::vector<SortKey> merge_keys{};

  // The most decoded bytes that are queued or on their way. A batch over half of this may exceed it, one at a time.
  // A merging receiver may exceed it by one batch from each sender.
  size_t buffer_bytes = size_t{10} << 20;

  // Larger batches are given in slices.
  size_t max_batch_rows = 65'536;

  // Null means that nothing else counts the received batches.
  std::shared_ptr<MemoryAccount> memory_account{};

  // A stop request cancels the receiver.
  std::stop_token stop_token{};
};

// docs/services/exchange-operations.md says how to read these. A batch that arrives twice counts once.
struct ReceiverStats {
  uint64_t batches_received = 0;
  uint64_t batches_enqueued = 0;  // Received, along with all their sender's earlier ones.
  uint64_t duplicate_batches = 0;
  uint64_t bytes_received = 0;  // As they travelled.
  uint64_t bytes_dequeued = 0;  // Decoded.
  uint64_t rows_dequeued = 0;
  uint64_t ends_received = 0;
  uint64_t early_senders = 0;

  uint64_t queued_bytes = 0;
  uint64_t peak_queued_bytes = 0;

  // Senders' requests for room in the buffer that had to wait: how many in all, how many wait now, and for how long at
  // least one has waited.
  uint64_t calls_deferred = 0;
  uint64_t calls_deferred_now = 0;
  Duration deferred_time{};

  Duration dispatch_time{};  // From the arrival of batches to their handlers.
  Duration deserialize_time{};
  Duration data_wait_time{};  // In any form of Next.
  Duration first_batch_wait_time{};
};

// The consuming end of a stream. Each row arrives once and in its sender's order, or Next fails.
// One thread or task at a time may use the forms of Next. Any thread may call the rest, at any time. One that was moved
// from may only be destroyed or assigned to.
class Receiver {
 public:
  Receiver(Receiver&&) noexcept;
  Receiver& operator=(Receiver&&) noexcept;

  // Cancels, unless it was closed or Next has reached the end.
  ~Receiver();

  // Blocks for a batch, which is never empty. Gives nothing once every sender has ended and all rows have been given.
  // A failure is final. On an I/O thread it fails with IllegalState.
  Result<std::optional<Batch>> Next();

  // The same into `out`, which the caller releases. At the end it gives false, and leaves `out` released.
  Result<bool> Next(ArrowArray* out);

  // The same as Next, but holds no thread. The receiver must outlive the task. If the task is stopped, it gives Aborted
  // and loses no row, and the receiver stays usable.
  Task<Result<std::optional<Batch>>> NextAsync();

  // Next without waiting. True means that `out` has what Next would give: a batch, or nothing at the end. False means
  // that `waker` will say when to try again.
  Result<bool> TryNext(std::optional<Batch>* out, const Waker& waker);

  // Wants no more rows, as when a LIMIT is met. The senders are told at once, and that is no failure to them.
  // Next then fails with Aborted, unless it had reached the end.
  void Close();

  // Fails the stream at both ends with `reason`, and ends any wait.
  void Cancel(const Status& reason = Status::Aborted("the receiver was cancelled"));

  const Schema& schema() const;
  ReceiverStats GetStats() const;

 private:
  friend class StreamManager;
  explicit Receiver(std::unique_ptr<internal::Consumer> consumer);

  std::unique_ptr<internal::Consumer> consumer_;
};

}  // namespace krpc::exchange
