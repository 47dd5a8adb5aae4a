#include "stream/link.h"

#include <tuple>
#include <utility>

#include "batch/layout.h"

namespace krpc::exchange::internal {

Link::Link(Peers& peers, std::shared_ptr<Registry> registry, const SenderOptions& options, const RoutingPB& routing,
           size_t position, uint64_t sender_token)
    : registry_(std::move(registry)),
      options_(options),
      routing_(routing),
      position_(position),
      sender_token_(sender_token) {
  if (const std::optional<Address>& address = options.destinations[position].address) peer_ = peers.At(*address);
}

std::optional<StreamResponsePB> Link::Send(const Envelope& envelope, Respond respond) const {
  const Channel::Call& call = envelope.call;
  const bool local = IsLocal(envelope.manager_token);
  if (call.kind == Channel::Call::Kind::kEnd) {
    EndDataStreamRequestPB request;
    Describe(envelope.manager_token, request.mutable_channel());
    *request.mutable_totals() = envelope.totals;
    if (local) return registry_->OnEnd(request);
    peer_->proxy().EndDataStreamAsync(request, OptionsForCall()).Then(std::move(respond));
    return {};
  }

  if (call.kind == Channel::Call::Kind::kPoll && !local) {
    peer_->Poll([this, envelope](TransmitDataRequestPB* poll) { Describe(envelope, poll); }, std::move(respond));
    return {};
  }

  TransmitDataRequestPB request;
  Describe(envelope, &request);
  CallOptions options = OptionsForCall();
  if (call.parcel != nullptr && call.parcel->encoded) {
    *request.mutable_batch() = call.parcel->encoded->header;
    options.sidecars = call.parcel->encoded->sidecars;
  }
  if (local) return SendLocally(request, call.parcel.get(), std::move(respond));
  peer_->proxy().TransmitDataAsync(request, options).Then(std::move(respond));
  return {};
}

std::optional<StreamResponsePB> Link::SendLocally(const TransmitDataRequestPB& request, const Parcel* parcel,
                                                  Respond respond) const {
  const SharedState& shared = *registry_->shared();
  if (parcel != nullptr) {
    Delivery delivery{.arrived = shared.Now()};
    if (parcel->batch) {
      delivery.batch = &*parcel->batch;
    } else {
      delivery.sidecars = parcel->encoded->sidecars;
    }
    return registry_->OnBatch(request, delivery);
  }
  // Not on the thread that answers, which may be the consumer's, or this one.
  registry_->OnPoll(request, [io = shared.io_threads, respond = std::move(respond)](Result<StreamResponsePB> answer) {
    io->Execute([respond, answer = std::move(answer)] { respond(answer); });
  });
  return {};
}

void Link::SendFailure(uint64_t manager_token, const Status& failure) const {
  EndDataStreamRequestPB request;
  Describe(manager_token, request.mutable_channel());
  common::ToProto(failure, request.mutable_failure());
  if (IsLocal(manager_token)) {
    registry_->OnEnd(request);
  } else {
    std::ignore = peer_->retrying_proxy().EndDataStreamAsync(request);
  }
}

void Link::Describe(uint64_t manager_token, ChannelPB* channel) const {
  const ReceiverId& receiver = options_.destinations[position_].receiver;
  common::ToProto(receiver.fragment_instance, channel->mutable_fragment_instance());
  channel->set_node(receiver.node);
  channel->set_sender(options_.sender);
  channel->set_sender_token(sender_token_);
  channel->set_manager_token(manager_token);
}

void Link::Describe(const Envelope& envelope, TransmitDataRequestPB* request) const {
  const Channel::Call& call = envelope.call;
  Describe(envelope.manager_token, request->mutable_channel());
  request->set_sequence(call.sequence);
  request->mutable_wanted_credit()->Assign(call.wanted_credit.begin(), call.wanted_credit.end());
  if (envelope.manager_token != 0) return;
  for (size_t i = 0; i < options_.schema.size(); ++i) request->add_column_formats(FullFormat(options_.schema.field(i)));
  *request->mutable_routing() = routing_;
  request->mutable_routing()->set_position(position_);
}

CallOptions Link::OptionsForCall() const {
  return {.timeout = registry_->shared()->call_timeout(), .stop_token = &stop_token_};
}

}  // namespace krpc::exchange::internal
