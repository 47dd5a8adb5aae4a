#include <krpc/exchange/data_stream_service.h>
#include <krpc/exchange/data_stream_service.service.h>

#include <utility>

#include "stream/registry.h"

namespace krpc::exchange {

// No handler blocks: a poll that must wait keeps its call, and no thread.
class DataStreamService final : public DataStreamServiceIf {
 public:
  explicit DataStreamService(const StreamManager& streams) : registry_(streams.registry_) {}

  void TransmitData(const TransmitDataRequestPB* request, StreamResponsePB* response, RpcContext* context) override {
    if (!request->has_batch()) return Poll(*request, response, context);
    std::vector<Sidecar> sidecars;
    sidecars.reserve(context->inbound_sidecar_count());
    for (int i = 0; i < context->inbound_sidecar_count(); ++i) sidecars.push_back(*context->GetInboundSidecar(i));
    *response = registry_->OnBatch(*request, {.sidecars = sidecars, .arrived = context->GetTimeReceived()});
    context->RespondSuccess();
  }

  void EndDataStream(const EndDataStreamRequestPB* request, StreamResponsePB* response, RpcContext* context) override {
    *response = registry_->OnEnd(*request);
    context->RespondSuccess();
  }

 private:
  void Poll(const TransmitDataRequestPB& request, StreamResponsePB* response, RpcContext* context) {
    context->DiscardTransfer();
    const auto call = std::make_shared<CallHandle>(context->TakeHandle());
    registry_->OnPoll(request, [call, response](Result<StreamResponsePB> answer) {
      if (!answer.ok()) return (*call)->RespondRpcFailure(RpcErrorCode::kServerTooBusy, answer.status());
      *response = std::move(*answer);
      (*call)->RespondSuccess();
    });
  }

  const std::shared_ptr<internal::Registry> registry_;
};

void AddDataStreamService(Server& server, StreamManager& streams, ServiceOptions options) {
  options.methods.try_emplace("EndDataStream",
                              MethodOptions{.priority = 1, .reserved_calls = 4096, .reserved_bytes = size_t{4} << 20});
  server.AddService(std::make_shared<DataStreamService>(streams), options);
}

}  // namespace krpc::exchange
