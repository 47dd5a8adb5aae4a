#pragma once

#include <atomic>
#include <cstdint>

#include "probe.service.h"

namespace krpc::probe {

// Does what the comments in probe.proto say.
class ProbeService : public ProbeIf {
 public:
  void Add(const AddRequest* request, AddResponse* response, RpcContext* context) override;
  void Echo(const EchoRequest* request, EchoResponse* response, RpcContext* context) override;
  void Sleep(const SleepRequest* request, SleepResponse* response, RpcContext* context) override;
  void Sidecars(const SidecarsRequest* request, SidecarsResponse* response, RpcContext* context) override;
  void Fail(const FailRequest* request, FailResponse* response, RpcContext* context) override;
  void AppError(const AppErrorRequest* request, AppErrorResponse* response, RpcContext* context) override;
  void WhoAmI(const WhoAmIRequest* request, WhoAmIResponse* response, RpcContext* context) override;
  void Once(const OnceRequest* request, OnceResponse* response, RpcContext* context) override;
  void Denied(const DeniedRequest* request, DeniedResponse* response, RpcContext* context) override;

  bool RefuseAll(const google::protobuf::Message* request, google::protobuf::Message* response,
                 RpcContext* context) override;
  bool SupportsFeature(uint32_t feature) const override { return feature == 1; }

 private:
  std::atomic<uint32_t> once_runs_ = 0;
};

}  // namespace krpc::probe
