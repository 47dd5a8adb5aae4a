#include "testing/mock_stream.h"

#include <atomic>
#include <optional>
#include <utility>

#include "base/scope_guard.h"

namespace krpc::internal {
namespace {

// The connection of one mocked stream, which owns it. It does its work on whichever thread gives it some.
class ScriptedCarrier final : public StreamCarrier {
 public:
  ScriptedCarrier(std::shared_ptr<MockScript> script, const std::shared_ptr<Stream>& stream,
                  std::shared_ptr<BufferPool> buffers, OutcomeReceiver answer)
      : script_(std::move(script)), stream_(stream), buffers_(std::move(buffers)), answer_(std::move(answer)) {}

  void EnqueueForStream(int32_t /*call_id*/, StreamSignals signals, MessageRef messages,
                        std::span<const Sidecar> sidecars) override {
    if ((signals.flags & StreamSignals::kFailed) != 0) return;
    std::string_view rest = messages.bytes;
    while (const std::optional<std::string_view> message = TakeMessage(rest)) script_->AddRequest(*message);
    size_t bytes = messages.bytes.size();
    for (const Sidecar& sidecar : sidecars) bytes += sidecar.size();
    owed_ += CostOfBatch(bytes, sidecars.size());
    credit_ += signals.credit;
    if ((signals.flags & StreamSignals::kEnd) != 0) is_closed_ = true;
  }

  void FlushStreams(bool /*on_this_thread*/) override {
    while (ServeLine()) {
    }
    // Play comes here again by way of the stream, and other threads may.
    if (requests_to_play_++ > 0) return;
    const OnException leave([this] { requests_to_play_ = 0; });
    for (int seen = 1; seen > 0; seen = requests_to_play_ -= seen) Play();
  }

 private:
  void Play() {
    const std::shared_ptr<Stream> stream = stream_.lock();
    if (stream == nullptr) return;
    if (const uint32_t owed = owed_.exchange(0); owed > 0) stream->Receive({.credit = owed}, Payload());

    MockScript::Progress progress = script_->ReadFrom(sent_);
    if (Includes(stream->kind(), Streaming::kResponses)) {
      for (const MockOutcome& response : progress.responses) {
        if (credit_ <= 0) return;
        OutboundBatch batch(buffers_, kMessagePrefixBytes + response.response.size(), response.sidecars);
        batch.Add(MessageRef(response.response));
        credit_ -= static_cast<int64_t>(batch.cost());
        ++sent_;
        stream->Receive({}, Payload(buffers_, batch.messages(), {batch.sidecars().begin(), batch.sidecars().end()}));
      }
    } else if (progress.end && progress.end->status.ok() && !progress.responses.empty()) {
      progress.end = std::move(progress.responses.back());
    }
    const bool is_writing = Includes(stream->kind(), Streaming::kRequests) && !is_closed_;
    if (progress.end && !(progress.awaits_close && is_writing)) answer_(*progress.end);
  }

  const std::shared_ptr<MockScript> script_;
  const std::weak_ptr<Stream> stream_;
  const std::shared_ptr<BufferPool> buffers_;
  const OutcomeReceiver answer_;
  std::atomic<int64_t> credit_ = kFirstWindow;
  std::atomic<uint32_t> owed_ = 0;
  std::atomic<bool> is_closed_ = false;
  std::atomic<int> requests_to_play_ = 0;
  size_t sent_ = 0;  // The playing thread's.
};

}  // namespace

void PlayScript(const std::shared_ptr<MockScript>& script, const std::shared_ptr<Stream>& stream,
                std::shared_ptr<BufferPool> buffers, OutcomeReceiver answer) {
  // As a server's refusal does, a failure with nothing before it comes before the stream has begun.
  if (const MockScript::Progress all = script->ReadFrom(0); all.responses.empty() && all.end && !all.end->status.ok()) {
    return answer(*all.end);
  }
  const auto carrier = std::make_shared<ScriptedCarrier>(script, stream, std::move(buffers), std::move(answer));
  stream->Begin(carrier, /*call_id=*/0);
  script->Watch([weak = std::weak_ptr(carrier)] {
    if (const auto alive = weak.lock()) alive->FlushStreams(/*on_this_thread=*/true);
  });
  carrier->FlushStreams(/*on_this_thread=*/true);
}

void MockScript::Send(MockOutcome response) {
  std::unique_lock lock(mutex_);
  if (!whole_.end) whole_.responses.push_back(std::move(response));
  TellWatchers(lock);
}

void MockScript::End(MockOutcome outcome, bool awaits_close) {
  std::unique_lock lock(mutex_);
  if (whole_.end) return;
  whole_.end = std::move(outcome);
  whole_.awaits_close = awaits_close;
  TellWatchers(lock);
}

void MockScript::TellWatchers(std::unique_lock<std::mutex>& lock) const {
  const std::vector<std::function<void()>> watchers = watchers_;
  lock.unlock();
  for (const std::function<void()>& watcher : watchers) watcher();
}

std::vector<std::string> MockScript::requests() const {
  const std::lock_guard lock(mutex_);
  return requests_;
}

void MockScript::Watch(std::function<void()> on_change) {
  const std::lock_guard lock(mutex_);
  watchers_.push_back(std::move(on_change));
}

MockScript::Progress MockScript::ReadFrom(size_t response) const {
  const std::lock_guard lock(mutex_);
  return {{whole_.responses.begin() + static_cast<ptrdiff_t>(response), whole_.responses.end()},
          whole_.end,
          whole_.awaits_close};
}

void MockScript::AddRequest(std::string_view serialized) {
  const std::lock_guard lock(mutex_);
  requests_.emplace_back(serialized);
}

}  // namespace krpc::internal
