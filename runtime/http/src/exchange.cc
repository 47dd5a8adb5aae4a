#include "exchange.h"

#include <algorithm>
#include <utility>

namespace krpc::http {
namespace {

// So that a writer need not stop while the loop sends what it wrote before.
constexpr uint32_t kFurtherWritersCredit = 3 * internal::kFirstWindow;

}  // namespace

void Outbox::Add(Chunk&& chunk) {
  if (chunk.bytes.empty()) return;
  if (2 * next_ >= chunks_.size()) chunks_.erase(chunks_.begin(), chunks_.begin() + std::exchange(next_, 0));
  size_ += chunks_.emplace_back(std::move(chunk)).bytes.size();
  bytes_counted_ += chunks_.back().charge.bytes();
}

void Outbox::MoveTo(std::string& output, size_t bytes) {
  size_ -= bytes;
  while (bytes > 0) {
    Chunk& chunk = chunks_[next_];
    const size_t count = std::min(bytes, chunk.bytes.size());
    output.append(chunk.bytes.data(), count);
    chunk.bytes.remove_prefix(count);
    bytes -= count;
    if (!chunk.bytes.empty()) return;
    bytes_counted_ -= chunk.charge.bytes();
    chunks_[next_++] = {};
  }
}

void Exchange::OnData(std::string_view bytes) {
  unconsumed_ += bytes.size();
  if (is_discarding_) return OpenWindow();
  inbox_.Append(bytes);
  Advance();
}

void Exchange::OnEnd() {
  peer_has_ended_ = true;
  Advance();
}

void Exchange::OnSent(size_t bytes) {
  if (stream_ == nullptr || outbox.has_ended()) return;
  stream_->Receive(
      {.credit = static_cast<uint32_t>(bytes) + (std::exchange(has_sent_, true) ? 0 : kFurtherWritersCredit)}, {});
}

void Exchange::Send(Chunk&& chunk) {
  outbox.Add(std::move(chunk));
  framing_.Resume(*this);
}

void Exchange::OpenWindow() {
  if (unconsumed_ > 0 && !peer_has_ended_) framing_.Consume(*this, std::exchange(unconsumed_, 0));
}

void Exchange::Discard() {
  is_discarding_ = true;
  inbox_.Clear();
  message_.reset();
  OpenWindow();
}

Status Exchange::Feed() {
  while (readers_credit_ > 0) {
    const Result<std::string_view> batch =
        inbox_.TakeMessages(std::min<size_t>(readers_credit_, internal::kLargestSharedBatch));
    if (!batch.ok()) return batch.status();
    if (batch->empty()) {
      if (inbox_.size() == 0) inbox_.Clear();
      OpenWindow();
      return peer_has_ended_ && inbox_.size() > 0 ? Status::Corruption("the last message was cut short") : Status();
    }
    readers_credit_ -= static_cast<int64_t>(batch->size());
    stream_->Receive({readers_credit_ <= 0 ? uint32_t{internal::StreamSignals::kOutOfCredit} : 0},
                     {pool_.shared_from_this(), *batch, {}});
  }
  return {};
}

Status Exchange::TakeOnlyMessage() {
  OpenWindow();
  if (!message_) {
    const Result<std::string_view> taken = inbox_.TakeMessages(1);
    if (!taken.ok()) return taken.status();
    if (taken->empty()) {
      return peer_has_ended_ && inbox_.size() > 0 ? Status::Corruption("the message was cut short") : Status();
    }
    message_.emplace(pool_.shared_from_this(), taken->substr(internal::kMessagePrefixBytes), std::vector<Sidecar>());
  }
  if (inbox_.size() > 0) return Status::NotSupported("several messages came where the method has one");
  inbox_.Clear();
  return {};
}

Status NoSidecars() { return Status::NotSupported("gRPC and HTTP cannot carry sidecars; use a bytes field"); }

}  // namespace krpc::http
