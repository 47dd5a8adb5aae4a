#include <krpc/exchange/data_stream_service.h>
#include <krpc/exchange/data_stream_service.service.h>

#include <algorithm>
#include <utility>

#include "base/machine.h"
#include "common/access_check.h"
#include "common/wire.h"
#include "filter/filter_registry.h"
#include "stream/poll_sessions.h"
#include "stream/registry.h"

namespace krpc::exchange {
namespace internal {

// No handler blocks: a call that must wait keeps no thread.
class DataStreamService final : public DataStreamServiceIf {
 public:
  DataStreamService(common::AccessCheck access, const StreamManager& streams, const FilterManager* filters)
      : access_(std::move(access)),
        registry_(streams.registry_),
        sessions_(std::make_shared<PollSessions>(registry_)),
        filters_(filters != nullptr ? filters->registry_ : nullptr) {}

  void TransmitData(const TransmitDataRequestPB* request, StreamResponsePB* response, RpcContext* context) override {
    if (access_.Refuses(context)) return;
    if (!request->has_batch()) return registry_->OnPoll(*request, AnswerLater(response, context));
    const std::vector<Sidecar> sidecars = common::SidecarsOf(*context);
    *response = registry_->OnBatch(*request, {.sidecars = sidecars, .arrived = context->GetTimeReceived()});
    context->RespondSuccess();
  }

  void PollChannels(const PollChannelsRequestPB* request, PollChannelsResponsePB* response,
                    RpcContext* context) override {
    if (access_.Refuses(context)) return;
    sessions_->OnCall(*request, {.reply = AnswerLater(response, context),
                                 .is_last = [context] { return context->drain_token().stop_requested(); }});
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

  template <typename Response>
  static std::function<void(Result<Response>)> AnswerLater(Response* response, RpcContext* context) {
    return [call = std::make_shared<CallHandle>(context->TakeHandle()), response](Result<Response> answer) {
      if (!answer.ok()) return (*call)->RespondRpcFailure(RpcErrorCode::kServerTooBusy, answer.status());
      *response = std::move(*answer);
      (*call)->RespondSuccess();
    };
  }

  const common::AccessCheck access_;
  const std::shared_ptr<Registry> registry_;
  const std::shared_ptr<PollSessions> sessions_;
  const std::shared_ptr<FilterRegistry> filters_;
};

}  // namespace internal

namespace {

void ServeDataStreams(Server& server, StreamManager& streams, FilterManager* filters, ServiceOptions options,
                      const Authorizer& authorizer) {
  // The handlers only compute, so more workers would gain nothing. With two, a large filter does not stop the streams.
  if (options.threads == 0) options.threads = std::max(2, krpc::internal::CoreCount());
  for (const char* method : {"PollChannels", "EndDataStream"}) {
    options.methods.try_emplace(
        method, MethodOptions{.priority = 1, .reserved_calls = 4096, .reserved_bytes = size_t{4} << 20});
  }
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
