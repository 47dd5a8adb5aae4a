// What a receiver checks when a channel opens, so that a shuffle neither splits a key nor deadlocks.
#pragma once

#include <krpc/exchange/data_stream_service.pb.h>
#include <krpc/exchange/sender.h>

#include <optional>

namespace krpc::exchange::internal {

// What a sender tells all its receivers. Each channel adds its own position.
RoutingPB RoutingOf(const SenderOptions& options);

// Compares how each sender of one receiver divides its rows with the receiver's options, and with the other senders.
class Agreement {
 public:
  // `receiver` must outlive it.
  explicit Agreement(const ReceiverOptions& receiver) : receiver_(receiver) {}

  Status Admit(size_t sender, const RoutingPB& routing);

 private:
  struct Admitted {
    size_t sender;
    RoutingPB routing;
  };

  Status CheckHashesAlike(const RoutingPB& routing, const RoutingPB& first) const;
  Status CheckNotMixed() const;

  const ReceiverOptions& receiver_;
  std::optional<Admitted> first_hashing_;
  // Of the senders that do not hash, the one with the most destinations.
  std::optional<Admitted> widest_other_;
};

}  // namespace krpc::exchange::internal
