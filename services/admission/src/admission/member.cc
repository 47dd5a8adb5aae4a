#include <krpc/admission/member.h>

#include <utility>

#include "admission/member_core.h"

namespace krpc::admission {

Result<std::unique_ptr<Member>> Member::Create(const std::vector<Endpoint>& controllers, const MemberOptions& options) {
  if (controllers.empty()) return Status::InvalidArgument("an executor needs at least one controller");
  std::vector<std::shared_ptr<internal::Transport>> transports;
  transports.reserve(controllers.size());
  for (const Endpoint& controller : controllers) {
    KRPC_RETURN_IF_ERROR(controller.io_threads_->status());
    transports.push_back(controller.transport_);
  }
  auto core = internal::MemberCore::Create(options, transports, common::Environment::On(controllers[0].io_threads_));
  KRPC_RETURN_IF_ERROR(core.status());
  return std::unique_ptr<Member>(new Member(*std::move(core)));
}

Member::Member(std::shared_ptr<internal::MemberCore> core) : core_(std::move(core)) {}

Member::~Member() {
  core_->Stop();
  core_->AwaitDeferred();
}

UniqueId Member::id() const { return core_->id(); }

Status Member::status() const { return core_->status(); }

// The callback may destroy this object before the core's method has returned.
void Member::Drain(std::function<void()> on_acknowledged) { std::shared_ptr(core_)->Drain(std::move(on_acknowledged)); }

}  // namespace krpc::admission
