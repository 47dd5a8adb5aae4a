// Admission: whole cycles beside empty calls to the same server, and the controller's decisions with a queue.

#include <krpc/admission/client.h>
#include <krpc/admission/controller.h>
#include <krpc/admission/member.h>
#include <krpc/client.h>
#include <krpc/server.h>

#include <chrono>

#include "admission/controller_core.h"
#include "admission/messages.h"
#include "harness/program.h"
#include "krpc_bench.proxy.h"
#include "krpc_bench.service.h"

namespace krpc_bench {
namespace {

namespace admission = krpc::admission;
using admission::VerdictPB;
using std::chrono::steady_clock;

constexpr int kExecutors = 4;
constexpr uint64_t kExecutorMemory = uint64_t{1} << 40;

template <typename T>
T Must(krpc::Result<T> result) {
  if (!result.ok()) Fail(result.status().ToString());
  return *std::move(result);
}

template <typename Step>
void Repeat(Lane& lane, const Step& step) {
  while (lane.Begin()) {
    const steady_clock::time_point began = steady_clock::now();
    step();
    lane.Record(steady_clock::now() - began);
  }
}

class EmptyHandler final : public KrpcEchoIf {
 public:
  void Echo(const KrpcMessage*, KrpcMessage*, krpc::RpcContext* context) override { context->RespondSuccess(); }
};

void Serve(const Config& /*config*/, const Listening& listening) {
  const auto controller = Must(admission::Controller::Create({.recovery_period = krpc::Duration::zero()}));
  std::vector<std::unique_ptr<admission::Member>> members;
  for (uint16_t port = 1; port <= kExecutors; ++port) {
    members.push_back(Must(admission::Member::Create({*controller}, {{kLoopback, port}, kExecutorMemory, 1024})));
  }
  krpc::Server server;
  server.AddService(std::make_shared<EmptyHandler>());
  AddAdmissionServices(server, *controller);
  if (const krpc::Status started = server.Start({kLoopback, 0}); !started.ok()) Fail(started.ToString());
  listening(server.port());
}

// Calls the controller's logic directly, so that no socket or thread switch hides how its cost grows.
class Decider {
 public:
  // The executors have room for kRunning queries, so each decision looks at the queue's front and finds most blocked.
  explicit Decider(uint32_t queued)
      : core_(Must(admission::internal::ControllerCore::Create(
            {.pools = {{.max_queued = queued, .queue_timeout = kLong}},
             .coordinator_lease = kLong,
             .executor_lease = kLong,
             .recovery_period = krpc::Duration::zero()},
            krpc::common::Environment::On(std::make_shared<krpc::IoThreads>())))) {
    for (int i = 1; i <= kExecutors; ++i) {
      admission::RenewMembershipRequestPB renewal;
      renewal.mutable_executor_id()->set_low(i);
      renewal.set_address(krpc::Address(kLoopback, i).ToString());
      renewal.set_memory_bytes(kExecutorMemory);
      renewal.set_slots(kRunning);
      renewal.set_lease_id(Call<admission::RenewMembershipResponsePB>(renewal).lease_id());
      Call<admission::RenewMembershipResponsePB>(renewal);
    }
    submission_.mutable_key()->set_lease_id(
        Call<admission::AdmissionHeartbeatResponsePB>(admission::AdmissionHeartbeatRequestPB()).lease_id());
    admission::internal::ToProto({.memory_per_host_bytes = 1 << 20}, submission_.mutable_demand());
    *release_.mutable_key() = submission_.key();
    for (uint32_t i = 0; i < kRunning + queued; ++i) Submit(i < kRunning ? VerdictPB::ADMITTED : VerdictPB::QUEUED);
  }

  // The oldest query ends, the first in the queue starts, and a new one takes the place that this frees.
  void Decide() {
    release_.mutable_key()->set_sequence(release_.key().sequence() + 1);
    Call<admission::AcknowledgementPB>(release_);
    Submit(VerdictPB::QUEUED);
  }

 private:
  static constexpr uint32_t kRunning = 8;
  static constexpr krpc::Duration kLong = std::chrono::hours(2);

  template <typename Response, typename Message>
  Response Call(const Message& request) {
    Response response;
    core_->Handle(request, [&](krpc::Result<Response> result) { response = Must(std::move(result)); });
    return response;
  }

  void Submit(VerdictPB::State expected) {
    submission_.mutable_key()->set_sequence(submission_.key().sequence() + 1);
    if (Call<VerdictPB>(submission_).state() != expected) Fail("a query got the wrong verdict");
  }

  const std::shared_ptr<admission::internal::ControllerCore> core_;
  admission::AdmitQueryRequestPB submission_;
  admission::ReleaseQueryRequestPB release_;
};

void Call(const Config& config, std::span<Lane> lanes) {
  const std::string& work = config.settings.at("work");
  if (work == "decision") {
    Decider decider(std::stoi(config.settings.at("queued")));
    return Repeat(lanes.front(), [&] { decider.Decide(); });
  }
  krpc::Client client;
  const krpc::Address address(kLoopback, config.port);
  const KrpcEchoProxy proxy(client, address);
  admission::AdmissionClient coordinator({client, address});
  RunOnThreads(lanes, lanes.size(), [&](std::span<Lane> share) {
    if (work == "empty") return Repeat(share.front(), [&] { Must(proxy.Echo({})); });
    Repeat(share.front(), [&] {
      const admission::Ticket ticket =
          Must(coordinator.Admit({.memory_per_host_bytes = 1 << 20, .min_hosts = kExecutors}));
      if (ticket.schedule().hosts.size() != kExecutors) Fail("a schedule has the wrong hosts");
    });
  });
}

}  // namespace
}  // namespace krpc_bench

int main(int argc, char** argv) {
  return krpc_bench::Main(argc, argv,
                          {{{"work", {"cycle", "empty", "decision"}, "What counts as one call"},
                            {"queued", {"100", "10000"}, "The length of the queue, for decisions"}},
                           krpc_bench::Serve,
                           krpc_bench::Call});
}
