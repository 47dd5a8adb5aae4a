#pragma once

#include <krpc/exchange/sender.h>

#include <memory>
#include <optional>
#include <stop_token>

#include "stream/channel.h"
#include "stream/peer.h"
#include "stream/registry.h"

namespace krpc::exchange::internal {

// Carries one channel's calls: to a peer, or straight to this process's registry. Any thread may call it.
class Link {
 public:
  // What a call's request takes from its channel.
  struct Envelope {
    Channel::Call call;
    uint64_t manager_token = 0;
    StreamTotalsPB totals{};
  };

  // To destination `position` of `options`. Those and `routing` must outlive it.
  Link(Peers& peers, std::shared_ptr<Registry> registry, const SenderOptions& options, const RoutingPB& routing,
       size_t position, uint64_t sender_token);

  bool IsLocal(uint64_t manager_token) const { return peer_ == nullptr || manager_token == registry_->token(); }

  // Gives the response if it has one at once, and else runs `respond` later, on an I/O thread. That must keep the link
  // alive.
  std::optional<StreamResponsePB> Send(const Envelope& envelope, Respond respond) const;

  // Cancels the calls that carry batches, so that those leave the connection.
  void Stop() { stop_.request_stop(); }

  // Tells the receiver, if that can be done soon. Otherwise it will find out from the silence.
  void SendFailure(uint64_t manager_token, const Status& failure) const;

 private:
  void Describe(uint64_t manager_token, ChannelPB* channel) const;
  void Describe(const Envelope& envelope, TransmitDataRequestPB* request) const;
  CallOptions OptionsForCall() const;
  std::optional<StreamResponsePB> SendLocally(const TransmitDataRequestPB& request, const Parcel* parcel,
                                              Respond respond) const;

  const std::shared_ptr<Registry> registry_;
  const SenderOptions& options_;
  const RoutingPB& routing_;
  const size_t position_;
  const uint64_t sender_token_;
  std::shared_ptr<Peer> peer_;  // Null for a destination with no address.
  std::stop_source stop_;
  const std::stop_token stop_token_ = stop_.get_token();
};

}  // namespace krpc::exchange::internal
