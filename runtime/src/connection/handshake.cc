#include "connection/handshake.h"

#include <array>
#include <utility>

#include "base/text.h"
#include "base/time.h"

namespace krpc::internal {
namespace {

// libev may use a descriptor after its watchers have stopped, so no other thread may close it, whichever lets go last.
std::shared_ptr<Stream> ShareClosingOn(std::shared_ptr<EventLoop> loop, Socket socket,
                                       std::unique_ptr<TlsSession> tls) {
  return {new Stream(std::move(socket), std::move(tls)), [loop = std::move(loop)](const Stream* unused) {
            if (loop->IsCurrent() || !loop->Post([unused] { delete unused; })) delete unused;
          }};
}

}  // namespace

Handshake::Handshake(std::shared_ptr<EventLoop> loop, BlockingPool& pool, Socket socket,
                     std::shared_ptr<Negotiation> negotiation, Duration timeout, Done done)
    : loop_(std::move(loop)),
      pool_(pool),
      socket_(std::move(socket)),
      negotiation_(std::move(negotiation)),
      done_(std::move(done)),
      read_watcher_(*loop_, IoWatcher::kRead, [this] { OnReadable(); }),
      write_watcher_(*loop_, IoWatcher::kWrite, [this] { Continue({}); }),
      timer_(*loop_) {
  timer_.Set(After(loop_->Now(), timeout),
             [this, timeout] { Finish(Status::TimedOut("the handshake took over " + DurationText(timeout))); });
  if (negotiation_->has_blocking_step()) {
    Continue({});
    return;
  }
  (negotiation_->output().empty() ? read_watcher_ : write_watcher_).Start(socket_.fd());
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
    blocking_step_ = pool_.Run<Status>(
        loop_, [negotiation = negotiation_] { return negotiation->RunBlockingStep(); },
        [this](const Status& stepped) { Continue(stepped); });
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
