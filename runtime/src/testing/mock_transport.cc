// What is behind a generated mock proxy. It is in the runtime's library because a mock needs only its header.
#include <krpc/mock.h>

#include <utility>

#include "client/client_core.h"
#include "client/pending_calls.h"
#include "testing/mock_stream.h"

namespace krpc::internal {
namespace {

class MockTransport final : public Transport, public PendingCalls {
 public:
  MockTransport(ClientCore& client, MockClient::Handler handler)
      : PendingCalls(client.shared_from_this(), client.loops().NextLoop()), handler_(std::move(handler)) {}

  void Start(const std::shared_ptr<CallSink>& sink, const OutboundRequest& request) override {
    const ShutdownDelay delay(client());  // The mock must outlast its action.
    const std::shared_ptr<Stream> stream = sink->control().ShareStream();
    const uint64_t id = NextCallId();
    MutexLock lock(mutex_);
    const Status added = closed() ? client().usable() : AddLocked({.sink = sink, .id = id}, request, 0).status();
    lock.Unlock();
    if (!added.ok()) return sink->Fail(added, Execution::kNotRun);
    const UntypedAnswer answer = handler_(request.head.method, request.message.object, *request.options);
    OutcomeReceiver receiver = [this, weak = weak_from_this(), id](const MockOutcome& outcome) {
      if (const auto alive = weak.lock()) Answer(id, outcome);
    };
    if (stream == nullptr) return answer.WhenGiven(std::move(receiver));
    PlayScript(answer.script, stream, client().buffers(), std::move(receiver));
  }

 private:
  void Answer(uint64_t id, const MockOutcome& outcome) {
    const ShutdownDelay delay(client());
    Outcome answer{outcome.status, Payload(client().buffers(), outcome.response, outcome.sidecars), /*is_answer=*/true};
    answer.metadata = outcome.metadata;
    answer.is_verbatim = true;
    WakeBatch wake;
    MutexLock lock(mutex_);
    std::optional<Entry> entry = TakeLocked(WireId(id), wake);
    lock.Unlock();
    if (entry) Complete(*entry, std::move(answer), wake);
  }

  bool Withdraw(const Entry& /*entry*/, bool /*is_cancelled*/) override { return true; }

  const MockClient::Handler handler_;
};

}  // namespace

MockClient::MockClient(std::shared_ptr<IoThreads> io_threads, Handler handler)
    : Client(
          {.io_threads = io_threads != nullptr ? std::move(io_threads) : std::make_shared<IoThreads>(IoOptions{1})}) {
  ClientCore& core = ClientCore::Of(*this);
  if (!core.usable().ok()) return;  // Each call then reports why.
  const auto transport = std::make_shared<MockTransport>(core, std::move(handler));
  if (core.Register(transport).ok()) core.ReplaceTransports(transport);
}

MockClient::~MockClient() { ClientCore::Of(*this).Shutdown(Status::Aborted("the mock has been destroyed")); }

}  // namespace krpc::internal
