#pragma once

#include <krpc/clock.h>
#include <krpc/exchange/receiver.h>
#include <krpc/exchange/sender.h>
#include <krpc/fwd.h>
#include <krpc/result.h>

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <string>

namespace krpc::exchange {
namespace internal {
class DataStreamService;
class Peers;
class Registry;
}  // namespace internal

// A channel joins one sender to one receiver. This describes one that has made no progress for a while, and still
// waits.
struct SlowWait {
  enum class Cause {
    kNetwork,             // Calls go unanswered or fail: the link is slow or down, or the process is down or stuck.
    kServerBusy,          // The destination's server refuses calls.
    kReceiverNotCreated,  // The destination answers, and has no such receiver yet.
    kConsumer,            // The receiver answers, and its consumer has not made room.
    kOtherSender,         // The receiver merges, and is waiting for the rows of `awaited_sender`.
  };

  // One line for a log.
  std::string ToString() const;

  size_t sender = 0;
  Destination destination{};
  Cause cause = Cause::kNetwork;
  Duration waited{};
  // The latest failure, if calls are failing.
  Status error{};
  // How many more of this sender's channels are slow. This one has waited longest.
  size_t other_channels = 0;
  // For kOtherSender.
  std::optional<size_t> awaited_sender{};
};

// Give all the managers of a cluster the same times.
struct StreamOptions {
  // The ends of an idle channel hear from each other this often, and the times below are checked this often.
  TimeLimit heartbeat_interval = std::chrono::seconds(5);

  // Either end fails after this long without a word from the other. Until then a sender sends again, on a new
  // connection if need be. At least four heartbeats.
  TimeLimit silence_timeout = std::chrono::seconds(60);

  // How long a sender with something to send waits for its receiver to be created, and a consumer for a sender.
  TimeLimit start_timeout = std::chrono::seconds(120);

  // A wait is reported after this long, and again each time that it has doubled.
  TimeLimit slow_wait_threshold = std::chrono::seconds(10);

  // By default, it logs a warning. It runs on an I/O thread and must not block. It may run for several senders at once,
  // and just after its sender and the manager have been destroyed, so it must own what it uses.
  std::function<void(const SlowWait&)> on_slow_wait{};

  // A larger batch fails its stream, and so does a larger row. Keep it below max_frame_bytes. At most 1 GiB.
  size_t max_batch_bytes = size_t{48} << 20;

  // Received batches stay in the memory that they arrived in, up to this much in all, and are copied beyond it. That
  // memory counts against the server's budgets, so keep this well below max_memory_bytes_per_connection.
  size_t max_uncopied_bytes = size_t{32} << 20;

  // Channels that wait here for receivers not yet created. Beyond this many, or 64 MiB of their requests, they
  // are refused and ask again.
  size_t max_early_senders = 65'536;

  // How a receiver ended is remembered, with no time limit, so that a late sender does not wait for it to be created.
  // The limit applies twice: to the receivers that some sender has yet to reach, and to the others.
  size_t max_closed_receivers = 65'536;
};

// What a manager holds now. The last three are limited by the StreamOptions of the same names, with `max_`.
struct StreamStats {
  size_t receivers = 0;
  size_t early_senders = 0;
  size_t closed_receivers = 0;
  size_t uncopied_bytes = 0;
};

// Makes senders and receivers, and finds the receiver that a call is for. One is enough for a process.
// AddDataStreamService lets other processes reach its receivers. Any thread may call any method.
class StreamManager {
 public:
  // Calls go through `client`, on the plane "exchange", and it must outlive the manager. Times follow its clock.
  // A mistake in `options` is reported by CreateSender and CreateReceiver.
  explicit StreamManager(Client& client, StreamOptions options = {});
  StreamManager(const StreamManager&) = delete;
  StreamManager& operator=(const StreamManager&) = delete;

  // Cancels its receivers. They, its senders and its service stay safe to use.
  ~StreamManager();

  // Senders and receivers may be created in any order. If a sender has already given up, the first Next says so.
  Result<Receiver> CreateReceiver(ReceiverOptions options);

  // Opens the channels, and does not wait.
  Result<Sender> CreateSender(SenderOptions options);

  StreamStats GetStats() const;

 private:
  friend class internal::DataStreamService;

  std::shared_ptr<internal::Registry> registry_;
  std::unique_ptr<internal::Peers> peers_;
};

}  // namespace krpc::exchange
