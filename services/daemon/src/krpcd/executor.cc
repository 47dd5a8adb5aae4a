// The role that offers its memory and cores to admission, and takes fragments and their rows.
#include <krpc/admission/member.h>
#include <krpc/control/node.h>
#include <krpc/exchange/data_stream_service.h>

#include <utility>

#include "base/machine.h"
#include "common/wire.h"
#include "krpcd/process.h"
#include "pages/pages.h"
#include "run/engine.h"

namespace krpc::daemon {
namespace {

// A query's fragments mostly wait for each other, so a core keeps several threads going.
constexpr int kSlotsPerCore = 4;

// What runs fragments and carries their rows.
struct Machinery {
  explicit Machinery(Client& client) : streams(client), filters(client) {}

  // The node may keep the engine for longer than these.
  ~Machinery() {
    if (engine != nullptr) engine->Shutdown();
  }

  exchange::StreamManager streams;
  exchange::FilterManager filters;
  std::shared_ptr<exec::Engine> engine;
};

// A controller that is out of reach acknowledges no drain, but it schedules nothing here once the lease has ended.
void AcknowledgeWhenLeaseEnds(IoThreads& io_threads, const std::weak_ptr<admission::Member>& weak_member,
                              const std::function<void()>& acknowledge) {
  const std::shared_ptr<admission::Member> member = weak_member.lock();
  if (member == nullptr) return;
  if (!member->status().ok()) return acknowledge();
  io_threads.RunAfter(std::chrono::milliseconds(100), [&io_threads, weak_member, acknowledge] {
    AcknowledgeWhenLeaseEnds(io_threads, weak_member, acknowledge);
  });
}

class ExecutorDuties final : public Duties {
 public:
  ExecutorDuties(Process& process, std::shared_ptr<admission::Member> member, std::unique_ptr<Machinery> machinery,
                 std::unique_ptr<control::Node> node)
      : member_(std::move(member)), machinery_(std::move(machinery)), node_(std::move(node)) {
    exchange::AddDataStreamService(process.server, machinery_->streams, machinery_->filters, {}, process.daemons_only);
    control::AddControlService(process.server, *node_, process.daemons_only);
  }

  control::Node* node() const override { return node_.get(); }

  void Describe(GetStatusResponsePB* status) const override {
    common::ToProto(member_->status().Prepend("it has no lease with admission"), status->mutable_readiness());
  }

  void AddPages(StatusServer& status) const override {
    AddExecutorPage(status, {*node_, machinery_->streams, machinery_->filters}, *machinery_->engine);
  }

 private:
  const std::shared_ptr<admission::Member> member_;
  const std::unique_ptr<Machinery> machinery_;
  const std::unique_ptr<control::Node> node_;
};

}  // namespace

Result<std::shared_ptr<Duties>> StartExecutor(Process& process) {
  const auto machine = krpc::internal::Machine::Read();
  auto machinery = std::make_unique<Machinery>(process.client);
  const Result<std::shared_ptr<exec::Engine>> engine = exec::Engine::Create(
      machinery->streams, machinery->filters,
      {.scratch_dir = process.options.scratch_dir, .secret_files = process.SecretFiles(), .cores = machine.cores});
  KRPC_RETURN_IF_ERROR(engine.status());
  machinery->engine = *engine;

  const uint64_t memory = process.options.memory_bytes.value_or(machine.memory_bytes / 2);
  Result<std::unique_ptr<admission::Member>> created = admission::Member::Create(
      {process.AdmissionEndpoint()}, {.address = process.PublicAddress(),
                                      .memory_bytes = memory,
                                      .slots = process.options.slots.value_or(kSlotsPerCore * machine.cores)});
  KRPC_RETURN_IF_ERROR(created.status());
  const std::shared_ptr<admission::Member> member = *std::move(created);

  const auto announce = [member, &io_threads = *process.io_threads](const std::function<void()>& acknowledge) {
    member->Drain(acknowledge);
    AcknowledgeWhenLeaseEnds(io_threads, member, acknowledge);
  };
  Result<std::unique_ptr<control::Node>> node =
      control::Node::Create(process.client, {.runner = *engine,
                                             .id = member->id(),
                                             .max_memory_bytes = memory,
                                             .drain = {.announce = announce, .on_may_exit = process.may_exit}});
  KRPC_RETURN_IF_ERROR(node.status());
  return {std::make_shared<ExecutorDuties>(process, member, std::move(machinery), *std::move(node))};
}

}  // namespace krpc::daemon
