#include <krpc/admission/client.h>

#include <future>
#include <optional>
#include <utility>

#include "admission/client_core.h"

namespace krpc::admission {

// Where a method copies `core_`, a callback on another thread may destroy the object before the core's method has
// returned.

Ticket::Ticket(std::shared_ptr<internal::ClientCore> core, uint64_t sequence, Schedule schedule)
    : core_(std::move(core)), sequence_(sequence), schedule_(std::move(schedule)) {}

Ticket& Ticket::operator=(Ticket&& other) noexcept {
  if (this == &other) return *this;
  Release();
  core_ = std::move(other.core_);
  sequence_ = other.sequence_;
  schedule_ = std::move(other.schedule_);
  return *this;
}

Ticket::~Ticket() { Release(); }

Status Ticket::status() const {
  return core_ ? std::shared_ptr(core_)->StatusOf(sequence_) : Status::Aborted("the ticket is empty");
}

void Ticket::OnLost(std::function<void(const Status&)> callback) {
  if (core_) std::shared_ptr(core_)->OnLost(sequence_, std::move(callback));
}

void Ticket::ReleaseHost(const UniqueId& executor_id) {
  if (core_) core_->ReleaseHost(sequence_, executor_id);
}

void Ticket::Release() {
  if (core_) std::shared_ptr(core_)->Release(sequence_);
}

AdmissionClient::AdmissionClient(const Endpoint& controller, const AdmissionClientOptions& options)
    : usable_(
          options.call_timeout > Duration::zero() && options.silence_timeout > Duration::zero()
              ? controller.io_threads_->status()
              : Status::InvalidArgument("AdmissionClientOptions::call_timeout and silence_timeout must be above 0")),
      core_(internal::ClientCore::Create(options, controller.transport_,
                                         common::Environment::On(controller.io_threads_))) {}

AdmissionClient::~AdmissionClient() {
  core_->Stop();
  core_->AwaitDeferred();
}

Result<Ticket> AdmissionClient::Admit(const Request& request, AdmitOptions options) {
  if (IoThreads::OnIoThread()) return Status::IllegalState("Admit would block an I/O thread; use AdmitAsync");
  const auto verdict = std::make_shared<std::promise<Result<Ticket>>>();
  std::future<Result<Ticket>> future = verdict->get_future();
  AdmitAsync(request, std::move(options), [verdict](Result<Ticket> result) { verdict->set_value(std::move(result)); });
  return future.get();
}

void AdmissionClient::AdmitAsync(const Request& request, AdmitOptions options,
                                 std::function<void(Result<Ticket>)> done) {
  if (!usable_.ok()) return done(usable_);
  const std::shared_ptr<internal::ClientCore> core = core_;
  const std::weak_ptr<internal::ClientCore> weak = core;

  // The verdict's callback owns the watch on the stop token, which therefore ends with the wait.
  using Watch = std::optional<std::stop_callback<std::function<void()>>>;
  const auto watch = options.stop_token.stop_possible() ? std::make_shared<Watch>() : nullptr;
  auto on_verdict = [weak, watch, done = std::move(done)](uint64_t sequence, Result<Schedule> schedule) {
    if (!schedule.ok()) return done(schedule.status());
    done(Ticket(weak.lock(), sequence, *std::move(schedule)));
  };
  const uint64_t sequence =
      core->Submit(request, {std::move(on_verdict), std::move(options.on_queued)}, options.stop_token.stop_requested());
  if (watch == nullptr) return;
  watch->emplace(options.stop_token, [weak, sequence] {
    if (const auto alive = weak.lock()) alive->Cancel(sequence);
  });
}

ClientSnapshot AdmissionClient::Snapshot() const { return core_->Snapshot(); }

}  // namespace krpc::admission
