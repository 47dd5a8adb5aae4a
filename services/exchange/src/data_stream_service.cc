#include <krpc/exchange/data_stream_service.h>
#include <krpc/exchange/data_stream_service.service.h>

#include <utility>

#include "common/access_check.h"
#include "common/wire.h"
#include "filter/filter_registry.h"
#include "stream/registry.h"

namespace krpc::exchange {
namespace internal {

// No handler blocks: a poll that must wait keeps its call, and no thread.
class DataStreamService final : public DataStreamServiceIf {
 public:
  DataStreamService(common::AccessCheck access, const StreamManager& streams, const FilterManager* filters)
      : access_(std::move(access)),
        registry_(streams.registry_),
        filters_(filters != nullptr ? filters->registry_ : nullptr) {}

  void TransmitData(const TransmitDataRequestPB* request, StreamResponsePB* response, RpcContext* context) override {
    if (access_.Refuses(context)) return;
    if (!request->has_batch()) return Poll(*request, response, context);
    const std::vector<Sidecar> sidecars = common::SidecarsOf(*context);
    *response = registry_->OnBatch(*request, {.sidecars = sidecars, .arrived = context->GetTimeReceived()});
    context->RespondSuccess();
  }

  void EndDataStream(const EndDataStreamRequestPB* request, StreamResponsePB* response, RpcContext* context) override {
    if (access_.Refuses(context)) return;
    *response = registry_->OnEnd(*request);
    context->RespondSuccess();
  }

  void UpdateFilter(const UpdateFilterRequestPB* request, FilterResponsePB* response, RpcContext* context) override {
    if (access_.Refuses(context)) return;
    if (filters_ == nullptr) return RefuseFilter(context);
    *response = filters_->OnUpdate(*request, common::SidecarsOf(*context));
    context->RespondSuccess();
  }

  void PublishFilter(const PublishFilterRequestPB* request, FilterResponsePB* response, RpcContext* context) override {
    if (access_.Refuses(context)) return;
    if (filters_ == nullptr) return RefuseFilter(context);
    *response = filters_->OnPublish(*request, common::SidecarsOf(*context));
    context->RespondSuccess();
  }

 private:
  static void RefuseFilter(RpcContext* context) {
    context->RespondFailure(
        Status::NotSupported("this server takes no runtime filters: AddDataStreamService was given no FilterManager"));
  }

  void Poll(const TransmitDataRequestPB& request, StreamResponsePB* response, RpcContext* context) {
    const auto call = std::make_shared<CallHandle>(context->TakeHandle());
    registry_->OnPoll(request, [call, response](Result<StreamResponsePB> answer) {
      if (!answer.ok()) return (*call)->RespondRpcFailure(RpcErrorCode::kServerTooBusy, answer.status());
      *response = std::move(*answer);
      (*call)->RespondSuccess();
    });
  }

  const common::AccessCheck access_;
  const std::shared_ptr<Registry> registry_;
  const std::shared_ptr<FilterRegistry> filters_;
};

}  // namespace internal

namespace {

void ServeDataStreams(Server& server, StreamManager& streams, FilterManager* filters, ServiceOptions options,
                      const Authorizer& authorizer) {
  options.methods.try_emplace("EndDataStream",
                              MethodOptions{.priority = 1, .reserved_calls = 4096, .reserved_bytes = size_t{4} << 20});
  server.AddService(
      std::make_shared<internal::DataStreamService>(common::AccessCheck(server, authorizer), streams, filters),
      options);
}

}  // namespace

void AddDataStreamService(Server& server, StreamManager& streams, ServiceOptions options,
                          const Authorizer& authorizer) {
  ServeDataStreams(server, streams, nullptr, std::move(options), authorizer);
}

void AddDataStreamService(Server& server, StreamManager& streams, FilterManager& filters, ServiceOptions options,
                          const Authorizer& authorizer) {
  // Merging megabytes would hold up an I/O thread.
  for (const char* method : {"UpdateFilter", "PublishFilter"}) {
    options.methods.try_emplace(method, MethodOptions{.dispatch = Dispatch::kWorkers, .priority = 1});
  }
  ServeDataStreams(server, streams, &filters, std::move(options), authorizer);
}

}  // namespace krpc::exchange
