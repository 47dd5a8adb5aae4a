// The role that decides which queries run, and knows the executors.
#include <krpc/admission/controller.h>

#include <utility>

#include "common/wire.h"
#include "krpcd/process.h"
#include "pages/pages.h"

namespace krpc::daemon {
namespace {

class AdmissionDuties final : public Duties {
 public:
  AdmissionDuties(Process& process, std::unique_ptr<admission::Controller> controller)
      : controller_(std::move(controller)) {
    admission::AddAdmissionServices(process.server, *controller_, process.daemons_only);
  }

  void Describe(GetStatusResponsePB* status) const override {
    const admission::ControllerSnapshot snapshot = controller_->Snapshot();
    if (snapshot.recovering) {
      common::ToProto(Status::ServiceUnavailable("it is learning which queries run"), status->mutable_readiness());
    }
    for (const admission::ExecutorSnapshot& executor : snapshot.executors) {
      if (executor.state == admission::ExecutorState::kLive) status->add_executors(executor.address.ToString());
    }
    status->set_coordinators(snapshot.coordinators);
  }

  void AddPages(StatusServer& status) const override { AddPoolsPage(status, *controller_); }

 private:
  const std::unique_ptr<admission::Controller> controller_;
};

Result<std::vector<admission::PoolOptions>> PoolsOf(const DaemonOptions& options) {
  if (!options.pools_file.empty()) return admission::ReadPoolsFile(options.pools_file);
  admission::PoolOptions pool = {.max_running = options.max_running};
  pool.max_queued = options.max_queued.value_or(pool.max_queued);
  return std::vector{pool};
}

}  // namespace

Result<std::shared_ptr<Duties>> StartAdmission(Process& process) {
  const Result<std::vector<admission::PoolOptions>> pools = PoolsOf(process.options);
  KRPC_RETURN_IF_ERROR(pools.status().Prepend("--pools_file"));
  Result<std::unique_ptr<admission::Controller>> controller = admission::Controller::Create(
      {.pools = *pools, .recovery_period = process.options.recovery_period, .io_threads = process.io_threads});
  KRPC_RETURN_IF_ERROR(controller.status());
  return {std::make_shared<AdmissionDuties>(process, *std::move(controller))};
}

}  // namespace krpc::daemon
