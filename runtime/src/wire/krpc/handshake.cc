#include "wire/krpc/handshake.h"

#include <array>
#include <utility>

#include "base/text.h"
#include "base/time.h"

namespace krpc::internal {
namespace {

// libev may use a descriptor after its watchers have stopped, so no other thread may close it, whichever lets go last.
std::shared_ptr<ByteStream> ShareClosingOn(std::shared_ptr<EventLoop> loop, Socket socket,
                                           std::unique_ptr<TlsSession> tls) {
  return {new ByteStream(std::move(socket), std::move(tls)), [loop = std::move(loop)](const ByteStream* unused) {
            if (loop->IsCurrent() || !loop->Post([unused] { delete unused; })) delete unused;
          }};
}

}  // namespace

Handshake::Handshake(std::shared_ptr<EventLoop> loop, BlockingPool& pool, Socket socket,
                     std::shared_ptr<Negotiation> negotiation, HandshakePermit& permit, Duration timeout, Done done)
    : loop_(std::move(loop)),
      pool_(pool),
      socket_(std::move(socket)),
      negotiation_(std::move(negotiation)),
      permit_(permit),
      has_asked_for_permit_(negotiation_->has_blocking_step() || !negotiation_->output().empty()),
      timeout_(timeout),
      done_(std::move(done)),
      read_watcher_(*loop_, IoWatcher::kRead, [this] { OnReadable(); }),
      write_watcher_(*loop_, IoWatcher::kWrite, [this] { Continue({}); }),
      timer_(*loop_) {
  SetTimer();
  if (negotiation_->has_blocking_step()) {
    Continue({});
    return;
  }
  (negotiation_->output().empty() ? read_watcher_ : write_watcher_).Start(socket_.fd());
}

void Handshake::Interrupt(std::function<Status()> refuse) {
  if (blocking_step_ == nullptr) return Continue(refuse());
  interruption_ = std::move(refuse);
}

void Handshake::SetTimer() {
  timer_.Set(After(loop_->Now(), timeout_),
             [this] { Finish(Status::TimedOut("the handshake took over " + DurationText(timeout_))); });
}

void Handshake::OnReadable() {
  std::array<char, 4096> bytes{};
  iovec piece{bytes.data(), bytes.size()};
  const Result<size_t> read = socket_.Read({&piece, 1});
  if (!read.ok()) return Finish(write_failure_.ok() ? read.status() : write_failure_);
  Continue(negotiation_->Feed({bytes.data(), *read}));
}

// It waits for one thing at a time. So a peer that does not read cannot make the output grow.
void Handshake::Continue(const Status& so_far) {
  StopWaiting();
  const auto on_granted = [this] {
    SetTimer();
    Continue({});
  };
  if (so_far.ok() && !negotiation_->output().empty() && !std::exchange(has_asked_for_permit_, true) &&
      !permit_.Acquire(on_granted)) {
    return timer_.Cancel();  // The peer is not to blame for this wait.
  }
  // Bytes that bring no step do not count, or a trickle could keep the permit.
  if (!negotiation_->output().empty()) permit_.AwaitPeer();
  const Status written = WriteSome();  // After a failure, this is the one try that a parting error gets.
  if (!so_far.ok()) return Finish(so_far);
  if (!written.ok()) {
    // A server that has refused us closes, and its reason, which is still to be read, says more than a failed write.
    write_failure_ = written;
    negotiation_->output().clear();
    return read_watcher_.Start(socket_.fd());
  }

  if (!negotiation_->output().empty()) {
    write_watcher_.Start(socket_.fd());
  } else if (negotiation_->has_blocking_step()) {
    permit_.AwaitOurselves();
    blocking_step_ = pool_.Run<Status>(
        loop_, [negotiation = negotiation_] { return negotiation->RunBlockingStep(); },
        [this](const Status& stepped) {
          permit_.AwaitPeer();
          Continue(stepped.ok() && interruption_ ? interruption_() : stepped);
        });
  } else if (negotiation_->done()) {
    Negotiation::Outcome outcome = negotiation_->TakeOutcome();
    Finish(Established{ShareClosingOn(loop_, std::move(socket_), std::move(outcome.tls)), std::move(outcome.surplus)});
  } else {
    read_watcher_.Start(socket_.fd());
  }
}

Status Handshake::WriteSome() {
  std::string& output = negotiation_->output();
  if (output.empty()) return {};
  iovec piece{output.data(), output.size()};
  const Result<size_t> written = socket_.Write({&piece, 1});
  if (written.ok()) output.erase(0, *written);
  return written.status();
}

void Handshake::StopWaiting() {
  read_watcher_.Stop();
  write_watcher_.Stop();
  blocking_step_ = nullptr;
}

void Handshake::Finish(Result<Established> outcome) {
  StopWaiting();
  timer_.Cancel();
  std::exchange(done_, nullptr)(std::move(outcome));
}

}  // namespace krpc::internal
