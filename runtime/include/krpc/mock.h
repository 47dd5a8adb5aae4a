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

// What the copies of a MockStream share. Any thread may call it.
class KRPC_EXPORT MockScript {
 public:
  struct Progress {
    std::vector<MockOutcome> responses;
    std::optional<MockOutcome> end;  // Only with the last of them.
    bool awaits_close = false;       // Whether the end comes only after that of the requests.
  };

  void Send(MockOutcome response);
  void End(MockOutcome outcome, bool awaits_close);
  std::vector<std::string> requests() const;

  // For the calls that follow it. `on_change` is called with no lock held.
  void Watch(std::function<void()> on_change);
  Progress ReadFrom(size_t response) const;
  void AddRequest(std::string_view serialized);

 private:
  void TellWatchers(std::unique_lock<std::mutex>& lock) const;

  mutable std::mutex mutex_;
  Progress whole_;
  std::vector<std::string> requests_;
  std::vector<std::function<void()>> watchers_;
};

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

  // In place of all that, for a stream.
  std::shared_ptr<MockScript> script;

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
  // The request is null where the requests are a stream.
  using Handler = std::function<UntypedAnswer(std::string_view method, const Channel::Message*, const CallOptions&)>;

  MockClient(std::shared_ptr<IoThreads> io_threads, Handler handler);
  ~MockClient();
};

inline Status NoMockAction() { return Status::IllegalState("the mock has no action for this call"); }

// What a mocked handler does by default.
inline void FailMockedCall(const void* /*request*/, void* /*response*/, RpcContext* context) {
  context->RespondFailure(NoMockAction());
}

struct FailMockedStream {
  template <typename In, typename Out>
  Task<Status> operator()(In /*in*/, Out /*out*/, RpcContext* /*context*/) const {
    co_return NoMockAction();
  }
};

}  // namespace internal

// How a call to a mock proxy ends: with a response, with a failure, or later. Copies share one outcome, and any
// thread may call them.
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
  using UntypedAnswer::script;
  using UntypedAnswer::WhenGiven;
};

// The server's part in a stream that is opened on a mock proxy. Copies share it, and any thread may call them.
template <typename Request, typename Response>
class MockStream : public internal::UntypedAnswer {
 public:
  // What GoogleMock returns where no action is set.
  MockStream() : MockStream(internal::NoMockAction()) {}
  MockStream(const Status& end) : MockStream({}, end) {}
  // Sends `responses`, of which a method with a single response takes the last, and then `end`. If the method takes
  // a stream of requests, an OK `end` waits until the caller has closed that stream.
  MockStream(const std::vector<Response>& responses, const Status& end = {}) : MockStream(std::nullopt) {
    for (const Response& response : responses) Send(response);
    script->End({end}, /*awaits_close=*/end.ok());
  }

  // Leaves streams open for Send, until End.
  static MockStream Later() { return MockStream(std::nullopt); }

  void Send(const Response& response, std::vector<Sidecar> sidecars = {}) const {
    script->Send({Status::OK(), response.SerializePartialAsString(), std::move(sidecars)});
  }
  // Ends it at once, as a handler does by returning, so later writes fail.
  void End(const Status& status = {}) const { script->End({status}, /*awaits_close=*/false); }

  // What callers have written so far.
  std::vector<Request> requests() const {
    std::vector<Request> parsed;
    for (const std::string& bytes : script->requests()) static_cast<void>(parsed.emplace_back().ParseFromString(bytes));
    return parsed;
  }

 private:
  explicit MockStream(std::nullopt_t /*outcome*/) { script = std::make_shared<internal::MockScript>(); }

  using UntypedAnswer::Give;
  using UntypedAnswer::script;
  using UntypedAnswer::WhenGiven;
};

}  // namespace krpc
