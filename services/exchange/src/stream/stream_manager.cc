#include <krpc/client.h>
#include <krpc/exchange/stream_manager.h>

#include <utility>

#include "stream/consumer.h"
#include "stream/producer.h"

namespace krpc::exchange {
namespace {

Status CheckShared(const internal::SharedState& shared) {
  const StreamOptions& options = shared.options;
  if (options.heartbeat_interval <= Duration::zero() || options.silence_timeout / 4 < options.heartbeat_interval) {
    return Status::InvalidArgument("StreamOptions needs 0 < heartbeat_interval <= silence_timeout / 4");
  }
  if (options.start_timeout <= Duration::zero() || options.slow_wait_threshold <= Duration::zero()) {
    return Status::InvalidArgument("StreamOptions::start_timeout and slow_wait_threshold must be above 0");
  }
  if (options.max_batch_bytes > size_t{1} << 30) {
    return Status::InvalidArgument("StreamOptions::max_batch_bytes can be at most 1 GiB");
  }
  return shared.io_threads->status();
}

}  // namespace

StreamManager::StreamManager(Client& client, StreamOptions options)
    : registry_(std::make_shared<internal::Registry>(
          std::make_shared<internal::SharedState>(internal::SharedState{std::move(options), client.io_threads()}))),
      peers_(std::make_unique<internal::Peers>(client, registry_->shared()->call_timeout())) {}

StreamManager::~StreamManager() { registry_->Shutdown(); }

Result<Receiver> StreamManager::CreateReceiver(ReceiverOptions options) {
  KRPC_RETURN_IF_ERROR(CheckShared(*registry_->shared()));
  KRPC_RETURN_IF_ERROR(internal::Consumer::Check(options));
  const Result<std::shared_ptr<internal::Inbox>> inbox = registry_->Open(std::move(options));
  if (!inbox.ok()) return inbox.status();
  return Receiver(std::make_unique<internal::Consumer>(registry_, *inbox));
}

Result<Sender> StreamManager::CreateSender(SenderOptions options) {
  KRPC_RETURN_IF_ERROR(CheckShared(*registry_->shared()));
  KRPC_RETURN_IF_ERROR(internal::Producer::Check(options, registry_->shared()->options));
  const auto outbox = std::make_shared<internal::Outbox>(*peers_, registry_, std::move(options));
  outbox->Open();
  return Sender(std::make_unique<internal::Producer>(outbox));
}

StreamStats StreamManager::GetStats() const { return registry_->GetStats(); }

}  // namespace krpc::exchange
