#pragma once

#include <krpc/address.h>
#include <krpc/clock.h>
#include <krpc/exchange/batch.h>
#include <krpc/exchange/receiver.h>
#include <krpc/exchange/waker.h>
#include <krpc/status.h>
#include <krpc/task.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <stop_token>
#include <vector>

namespace krpc::exchange {
namespace internal {
class Producer;
}

struct Destination {
  // Not a wildcard such as 0.0.0.0. None means the sender's own stream manager. Batches for that manager are handed
  // over without a socket, also if an address turns out to lead to it.
  std::optional<Address> address{};
  ReceiverId receiver{};
};

enum class Partitioning {
  kBroadcast,   // Every row to every destination.
  kRoundRobin,  // Whole batches in rotation.
  kHash,        // Equal keys to one destination. All senders must hash, with the same columns, seed and destinations.
};

enum class Compression {
  kAuto,  // kNone to a loopback address or a Unix socket, which are faster than LZ4, and else kLz4.
  kNone,  // For a network that is faster than LZ4.
  kLz4,   // Used for each buffer that it shrinks by an eighth or more. The others are tried ever more rarely.
};

struct SenderOptions {
  Schema schema{};

  // This sender's number at each of its receivers.
  size_t sender = 0;

  std::vector<Destination> destinations{};
  Partitioning partitioning = Partitioning::kBroadcast;

  // For kHash. Give each exchange of a query its own seed, or a second shuffle on the same keys may be uneven.
  std::vector<size_t> hash_columns{};
  uint64_t hash_seed = 0;

  Compression compression = Compression::kAuto;

  // Send blocks while this much is gathered, waiting for credit or unacknowledged. Until then, a slow receiver holds
  // up no other.
  size_t buffer_bytes = size_t{16} << 20;

  // Hashed rows, and batches under a quarter of this, are gathered into batches of about this size. Those over four
  // times this are sliced. With many destinations, or a small buffer, the sizes are smaller.
  size_t batch_bytes = size_t{512} << 10;

  // Gathered rows wait about this long for more, and then go.
  TimeLimit flush_interval = std::chrono::milliseconds(100);

  // The most that are sent and not yet acknowledged, for each destination.
  size_t max_batches_in_flight = 64;

  // A stop request cancels the sender.
  std::stop_token stop_token{};
};

// docs/services/exchange-operations.md says how to read these. They are sums over the destinations, of acknowledged
// batches.
struct SenderStats {
  // Bytes a second, over the time in which any batch was in flight.
  double network_throughput() const;

  uint64_t rows_sent = 0;
  uint64_t batches_sent = 0;
  uint64_t bytes_sent = 0;  // As they travelled.
  uint64_t uncompressed_bytes = 0;
  uint64_t ends_sent = 0;

  uint64_t buffered_bytes = 0;
  uint64_t peak_buffered_bytes = 0;

  // Of the calls that carry a batch or an end.
  uint64_t call_successes = 0;
  uint64_t call_retries = 0;
  uint64_t call_failures = 0;

  Duration serialize_time{};  // Partitioning and compressing.
  Duration blocked_time{};    // In any form of Send and Finish.
  Duration in_flight_time{};
  // Of each batch's round trip, the part at the receiver and the rest.
  Duration receiver_time{};
  Duration network_time{};
  // For how long batches waited because their receivers had no room.
  Duration credit_wait_time{};
};

// The producing end of a stream. Any failure is final, and reaches its receivers too.
// One thread or task at a time may use Flush and the forms of Send and Finish. Those that block fail on an I/O thread.
// Any thread may call the rest. One that was moved from may only be destroyed or assigned to.
class Sender {
 public:
  Sender(Sender&&) noexcept;
  Sender& operator=(Sender&&) noexcept;

  // Cancels, unless Finish has succeeded. It does not wait.
  ~Sender();

  // Returns once the rows are buffered, so a failure to deliver them shows in a later call. Large batches are sent from
  // where they are, and kept until they are acknowledged.
  Status Send(const Batch& batch);

  // The same after Batch::Import, so it always takes over `array`.
  Status Send(ArrowArray* array);

  // Sends the gathered rows now, and does not wait.
  Status Flush();

  // Flushes, and waits until each receiver has confirmed that it has every row, or has closed.
  Status Finish();

  // The same as Send and Finish, but they hold no thread. The sender must outlive the task. Stopping the task cancels
  // the sender, as a part of the batch may have been sent.
  Task<Status> SendAsync(Batch batch);
  Task<Status> SendAsync(ArrowArray* array);
  Task<Status> FinishAsync();

  // Send and Finish without waiting. True means that it is done. False means that `waker` will say when to make the
  // same call again. TrySend may have taken a part of the batch by then, so to go on with another batch, or to finish,
  // fails the stream.
  Result<bool> TrySend(const Batch& batch, const Waker& waker);
  Result<bool> TryFinish(const Waker& waker);

  // Fails the stream at both ends with `reason`, and ends any wait.
  void Cancel(const Status& reason = Status::Aborted("the sender was cancelled"));

  // Whether every receiver has closed, so that further rows would only be dropped.
  bool receivers_closed() const;

  const Schema& schema() const;
  SenderStats GetStats() const;

 private:
  friend class StreamManager;
  explicit Sender(std::unique_ptr<internal::Producer> producer);

  std::unique_ptr<internal::Producer> producer_;
};

}  // namespace krpc::exchange
