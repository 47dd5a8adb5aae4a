#include "mailbox.h"

#include <algorithm>
#include <cstring>
#include <new>
#include <utility>

#include "call/stream_batch.h"

namespace krpc::http {
namespace {

constexpr int kStreamTurnsAtOnce = 256;

}  // namespace

internal::OutboundFrame Packet::Pack(Packet packet, const internal::MessageRef* message, bool has_prefix) {
  const size_t prefix = message != nullptr && has_prefix ? internal::kMessagePrefixBytes : 0;
  internal::OutboundFrame frame;
  frame.body_size = message != nullptr ? *message->size : 0;
  frame.size = sizeof(Packet) + packet.fields.size() + prefix + frame.body_size;
  frame.head = internal::Block::Allocate(frame.size);
  char* const fields = frame.head.bytes.get() + sizeof(Packet);
  packet.fields = {fields, packet.fields.copy(fields, packet.fields.size())};
  char* const body = fields + packet.fields.size();
  if (prefix > 0) internal::WriteMessagePrefix(frame.body_size, body);
  if (message != nullptr) message->SerializeTo(body + prefix);
  packet.body = {body, prefix + frame.body_size};
  std::memcpy(frame.head.bytes.get(), &packet, sizeof(packet));
  return frame;
}

Packet Packet::In(const internal::Block& block) {
  Packet packet;
  std::memcpy(&packet, block.bytes.get(), sizeof(packet));
  return packet;
}

Mailbox::Mailbox(internal::EventLoop& loop, std::shared_ptr<internal::BufferPool> budget)
    : budget_(std::move(budget)),
      packets_(std::make_shared<internal::BufferPool>(SIZE_MAX, budget_)),
      signal_(loop, [this] { OnMail(); }) {}

internal::Ticket Mailbox::Post(internal::OutboundFrame&& packet) {
  const Packet view = Packet::In(packet.head);
  Post({.kind = Parcel::kPacket,
        .call_id = view.call_id,
        .chunk = {.bytes = view.body, .block = std::move(packet.head), .charge = {*packets_, packet.size}}});
  return view.call_id;
}

void Mailbox::Post(Parcel&& parcel) {
  const internal::MutexLock lock(mail_mutex_);
  if (!is_sealed_) parcels_.push_back(std::move(parcel));
}

bool Mailbox::TakeBack(int32_t call_id) {
  const internal::MutexLock lock(mail_mutex_);
  const auto found = std::ranges::find_if(
      parcels_, [call_id](const Parcel& it) { return it.call_id == call_id && it.kind == Parcel::kPacket; });
  if (found == parcels_.end()) return false;
  *found = {.kind = Parcel::kCancel, .call_id = call_id};
  return true;
}

void Mailbox::EnqueueForStream(int32_t call_id, internal::StreamSignals signals, internal::MessageRef messages,
                               std::span<const Sidecar> sidecars) try {
  Parcel parcel{sidecars.empty() ? Parcel::kMessages : Parcel::kMessagesWithSidecars, call_id, signals};
  if (messages.shared != nullptr) {
    parcel.chunk = {.bytes = messages.bytes, .shared = *messages.shared, .charge = {*budget_, messages.bytes.size()}};
  } else if (!messages.bytes.empty()) {
    parcel.chunk = Chunk::Copy(messages.bytes, *budget_);
  }
  Post(std::move(parcel));
} catch (const std::bad_alloc&) {
  is_broken_ = true;
  const internal::MutexLock lock(mail_mutex_);
  is_sealed_ = true;  // Nothing may follow a gap.
}

std::vector<Parcel>& Mailbox::Collect() {
  for (int turn = 0; turn < kStreamTurnsAtOnce && has_line() && ServeLine(); ++turn) {
  }
  if (has_line()) Ring();
  taken_.clear();
  const internal::MutexLock lock(mail_mutex_);
  taken_.swap(parcels_);
  return taken_;
}

void Mailbox::Seal() {
  internal::MutexLock lock(mail_mutex_);
  is_sealed_ = true;
  parcels_.clear();
  lock.Unlock();
  // Streams that are in line keep this object alive.
  while (ServeLine()) {
  }
}

}  // namespace krpc::http
