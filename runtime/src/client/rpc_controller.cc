#include <krpc/rpc_controller.h>

#include <utility>

#include "call/outbound.h"
#include "client/outbound_call.h"

namespace krpc {

RpcController::RpcController() = default;

RpcController::~RpcController() = default;

void RpcController::set_timeout(TimeLimit timeout) {
  timeout_ = timeout;
  deadline_ = kNoDeadline;
}

void RpcController::set_deadline(TimePoint deadline) {
  timeout_ = kNoTimeout;
  deadline_ = deadline;
}

Status RpcController::AddOutboundSidecar(Sidecar sidecar, int* index) {
  return internal::AppendSidecar(sidecars_, std::move(sidecar), index);
}

void RpcController::Cancel() {
  std::unique_lock lock(mutex_);
  const std::shared_ptr<internal::OutboundCall> call = call_;
  cancel_next_ = call == nullptr;
  lock.unlock();
  if (call != nullptr) call->Cancel();
}

std::shared_ptr<internal::OutboundCall> RpcController::FinishedCall() const {
  const std::lock_guard lock(mutex_);
  return call_ != nullptr && call_->response_read() ? call_ : nullptr;
}

bool RpcController::finished() const { return FinishedCall() != nullptr; }

Status RpcController::status() const {
  const auto call = FinishedCall();
  return call != nullptr ? call->status() : Status();
}

const RemoteError* RpcController::error_response() const { return status().remote_error(); }

std::vector<MetadataEntry> RpcController::response_metadata() const {
  const auto call = FinishedCall();
  return call != nullptr ? call->metadata() : std::vector<MetadataEntry>();
}

Result<Sidecar> RpcController::GetInboundSidecar(int index) const {
  const auto call = FinishedCall();
  if (call == nullptr) return Status::IllegalState("the call has not finished");
  return call->payload().GetSidecar(index);
}

Status RpcController::GetInboundSidecar(int index, Sidecar* sidecar) const {
  return internal::MoveTo(GetInboundSidecar(index), sidecar);
}

void RpcController::Reset() {
  request_id_.reset();
  required_features_.clear();
  metadata_.clear();
  sidecars_.clear();
  std::shared_ptr<internal::OutboundCall> forgotten;
  const std::lock_guard lock(mutex_);
  forgotten.swap(call_);
  cancel_next_ = false;
}

}  // namespace krpc
