// HTTP/2's state belongs to one thread. So all that others have to send is encoded by them, and left here for the loop.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include "base/mutex.h"
#include "call/outbound.h"
#include "call/stream_carrier.h"
#include "chunk.h"
#include "io/watchers.h"

namespace krpc::http {

// A whole request or answer. It refers to the frame that it lies in.
struct Packet {
  // `message` has been measured. It becomes the body, after gRPC's prefix if that is wanted.
  static internal::OutboundFrame Pack(Packet packet, const internal::MessageRef* message, bool has_prefix);
  static Packet In(const internal::Block& block);

  int32_t call_id = 0;
  bool is_failure = false;
  TimePoint deadline = kNoDeadline;
  std::string_view fields{};
  std::string_view body{};
};

struct Parcel {
  enum Kind { kPacket, kHeaders, kMessages, kMessagesWithSidecars, kCancel };

  Kind kind;
  int32_t call_id;
  internal::StreamSignals signals{};
  Chunk chunk{};
};

// Any thread may call it.
class Mailbox : public internal::StreamCarrier {
 protected:
  // All that is unsent counts against `budget`.
  Mailbox(internal::EventLoop& loop, std::shared_ptr<internal::BufferPool> budget);

  // Of whole requests and answers. Streams have their own flow control.
  size_t unsent_packet_bytes() const { return packets_->bytes_in_use(); }
  internal::BufferPool& packet_pool() const { return *packets_; }

  internal::Ticket Post(internal::OutboundFrame&& packet);
  void Post(Parcel&& parcel);
  // True if the loop had yet to take the call's packet.
  bool TakeBack(int32_t call_id);

  // Has the loop call OnMail.
  void Ring() {
    signal_.Raise([this] { return Share(); });
  }

  // On the loop. It lets some streams take their turns first, and rings again for the rest.
  void TakeParcels(const auto& open) {
    for (Parcel& parcel : Collect()) open(parcel);
    taken_.clear();
  }
  // On the loop: drops all that there is or will be.
  void Seal();
  // Whether a parcel was lost for want of memory. The connection must then close.
  bool is_broken() const { return is_broken_; }

  virtual std::shared_ptr<const void> Share() = 0;
  virtual void OnMail() = 0;

 private:
  void EnqueueForStream(int32_t call_id, internal::StreamSignals signals, internal::MessageRef messages,
                        std::span<const Sidecar> sidecars) final;
  void FlushStreams(bool /*on_this_thread*/) final { Ring(); }

  std::vector<Parcel>& Collect();

  const std::shared_ptr<internal::BufferPool> budget_;
  const std::shared_ptr<internal::BufferPool> packets_;
  internal::LoopSignal signal_;
  std::atomic<bool> is_broken_ = false;
  std::vector<Parcel> taken_;  // On the loop.

  internal::Mutex mail_mutex_;
  std::vector<Parcel> parcels_ KRPC_GUARDED_BY(mail_mutex_);
  bool is_sealed_ KRPC_GUARDED_BY(mail_mutex_) = false;
};

}  // namespace krpc::http
