// What both ends of a channel share.
#pragma once

#include <krpc/exchange/data_stream_service.pb.h>
#include <krpc/exchange/receiver.h>
#include <krpc/sidecar.h>

#include <functional>
#include <span>
#include <string>
#include <utility>

#include "common/wire.h"

namespace krpc::exchange::internal {

// Of one sender, and of one receiver.
inline constexpr size_t kMostChannels = size_t{1} << 20;

// Of PollChannels, for each sending manager. With several, one channel's answer does not wait for the round trip that
// replaces the call which another's has just used.
inline constexpr size_t kMostHeldPollCalls = 4;

// A call of PollChannels takes no more polls or answers beyond this size. So it stays off the lanes of bulk calls,
// where it would wait behind batches.
inline constexpr size_t kPollCallBytes = size_t{32} << 10;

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

// The failure of a poll that the receiver's process has no room for.
inline Status PollRefused(std::string why) {
  return {StatusCode::kServiceUnavailable, std::move(why), Execution::kRan};
}

// What a receiver that has ended says: its failure, or that it is closed.
inline StreamResponsePB FinalResponse(const Status& outcome) {
  StreamResponsePB response;
  response.set_state(StreamResponsePB::CLOSED);
  if (!outcome.ok()) common::ToProto(outcome, response.mutable_status());
  return response;
}

}  // namespace krpc::exchange::internal
