// MockAnswer, and what else a generated NAME.mock.h needs.
#pragma once

#include <krpc/client.h>
#include <krpc/proxy.h>
#include <krpc/rpc_context.h>

#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace krpc {
namespace internal {

struct MockOutcome {
  Status status;
  std::string response{};
  std::vector<Sidecar> sidecars{};
  std::vector<MetadataEntry> metadata{};
};
using OutcomeReceiver = std::function<void(const MockOutcome&)>;

// The part of MockAnswer that does not depend on the response's type.
class UntypedAnswer {
 public:
  void Give(const MockOutcome& outcome) const {
    std::unique_lock lock(state_->mutex);
    if (state_->outcome) return;
    state_->outcome = outcome;
    const std::vector<OutcomeReceiver> waiting = std::exchange(state_->waiting, {});
    lock.unlock();
    for (const OutcomeReceiver& receiver : waiting) receiver(outcome);
  }

  void WhenGiven(OutcomeReceiver receiver) const {
    std::unique_lock lock(state_->mutex);
    if (!state_->outcome) return state_->waiting.push_back(std::move(receiver));
    lock.unlock();
    receiver(*state_->outcome);
  }

 private:
  struct State {
    std::mutex mutex;
    std::optional<MockOutcome> outcome;
    std::vector<OutcomeReceiver> waiting;
  };

  std::shared_ptr<State> state_ = std::make_shared<State>();
};

// A client whose calls go to a function.
class KRPC_EXPORT MockClient : public Client {
 public:
  using Handler = std::function<UntypedAnswer(std::string_view method, const Channel::Message&, const CallOptions&)>;

  MockClient(std::shared_ptr<IoThreads> io_threads, Handler handler);
  ~MockClient();
};

inline Status NoMockAction() { return Status::IllegalState("the mock has no action for this call"); }

// What a mocked handler does by default.
inline void FailMockedCall(const void* /*request*/, void* /*response*/, RpcContext* context) {
  context->RespondFailure(NoMockAction());
}

}  // namespace internal

// How a call to a mock proxy ends: with a response, with a failure, or later. Copies share one outcome.
template <typename Response>
class MockAnswer : public internal::UntypedAnswer {
 public:
  // What GoogleMock returns where no action is set.
  MockAnswer() : MockAnswer(internal::NoMockAction()) {}
  MockAnswer(const Response& response, std::vector<Sidecar> sidecars = {}, std::vector<MetadataEntry> metadata = {}) {
    Respond(response, std::move(sidecars), std::move(metadata));
  }
  MockAnswer(const Status& failure, std::vector<MetadataEntry> metadata = {}) { Fail(failure, std::move(metadata)); }

  // Leaves calls open until Respond or Fail, their deadlines, their cancellation, or the end of the mock.
  static MockAnswer Later() { return MockAnswer(std::nullopt); }

  // Each ends the calls that wait for this answer, and those that get it later. Only the first counts.
  // Any thread may call them.
  void Respond(const Response& response, std::vector<Sidecar> sidecars = {},
               std::vector<MetadataEntry> metadata = {}) const {
    Give({Status::OK(), response.SerializePartialAsString(), std::move(sidecars), std::move(metadata)});
  }
  void Fail(const Status& failure, std::vector<MetadataEntry> metadata = {}) const {
    Give({failure.ok() ? Status::IllegalState("a mock's answer was made from an OK status") : failure,
          {},
          {},
          std::move(metadata)});
  }

 private:
  explicit MockAnswer(std::nullopt_t /*outcome*/) {}

  using UntypedAnswer::Give;
  using UntypedAnswer::WhenGiven;
};

}  // namespace krpc
