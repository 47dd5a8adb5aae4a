// What both ends of a channel share.
#pragma once

#include <krpc/exchange/data_stream_service.pb.h>
#include <krpc/exchange/receiver.h>
#include <krpc/sidecar.h>

#include <functional>
#include <span>
#include <utility>
#include <vector>

#include "common/wire.h"

namespace krpc::exchange::internal {

// Of one sender, and of one receiver.
inline constexpr size_t kMostChannels = size_t{1} << 20;

// Answers a call. A failure here is one of the call, not of the stream.
using Respond = std::function<void(Result<StreamResponsePB>)>;

// The rows of a TransmitData.
struct Delivery {
  std::span<const Sidecar> sidecars{};
  // In their place, from a sender in this process.
  const Batch* batch = nullptr;
  TimePoint arrived{};
};

inline ReceiverId ReceiverOf(const ChannelPB& channel) {
  return {common::FromProto(channel.fragment_instance()), channel.node()};
}

inline Status AboutChannel(size_t sender, const ReceiverId& receiver, const Status& failure) {
  return failure.Prepend("sender " + std::to_string(sender) + " to " + receiver.ToString());
}

// What a receiver that has ended says: its failure, or that it is closed.
inline StreamResponsePB FinalResponse(const Status& outcome) {
  StreamResponsePB response;
  response.set_state(StreamResponsePB::CLOSED);
  if (!outcome.ok()) common::ToProto(outcome, response.mutable_status());
  return response;
}

// Work that waits until a lock has been released, as it may run the application's code. Declare it before the lock.
class Afterwards {
 public:
  Afterwards() = default;
  Afterwards(const Afterwards&) = delete;
  Afterwards& operator=(const Afterwards&) = delete;
  ~Afterwards() {
    for (const std::function<void()>& task : tasks_) task();
  }

  void Run(std::function<void()> task) { tasks_.push_back(std::move(task)); }

  void Answer(Respond respond, StreamResponsePB response) {
    Run([respond = std::move(respond), response = std::move(response)] { respond(response); });
  }

  template <typename T>
  void Drop(T garbage) {
    Run([garbage = std::move(garbage)] {});
  }

 private:
  std::vector<std::function<void()>> tasks_;
};

// Adds up the time for which a count is above 0.
class BusyTime {
 public:
  void Begin(TimePoint now) {
    if (count_++ == 0) since_ = now;
  }
  void End(TimePoint now) {
    if (--count_ == 0) total_ += now - since_;
  }

  size_t count() const { return count_; }
  Duration total(TimePoint now) const { return count_ > 0 ? total_ + (now - since_) : total_; }

 private:
  size_t count_ = 0;
  TimePoint since_;
  Duration total_{};
};

}  // namespace krpc::exchange::internal
