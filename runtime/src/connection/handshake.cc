#include "connection/handshake.h"

#include <array>
#include <tuple>
#include <utility>

#include "base/text.h"
#include "base/time.h"

namespace krpc::internal {

Handshake::Handshake(EventLoop& loop, const Socket& socket, Negotiation& negotiation, Duration timeout, Done done)
    : socket_(socket),
      negotiation_(negotiation),
      done_(std::move(done)),
      read_watcher_(loop, IoWatcher::kRead, [this] { OnReadable(); }),
      write_watcher_(loop, IoWatcher::kWrite, [this] { SendOutput(); }),
      timer_(loop) {
  timer_.Set(After(loop.Now(), timeout),
             [this, timeout] { Finish(Status::TimedOut("the handshake took over " + DurationText(timeout))); });
  (negotiation_.output().empty() ? read_watcher_ : write_watcher_).Start(socket_.fd());
}

void Handshake::OnReadable() {
  std::array<char, 4096> bytes{};
  iovec piece{bytes.data(), bytes.size()};
  const Result<size_t> read = socket_.Read({&piece, 1});
  if (!read.ok()) return Finish(read.status());
  std::string_view input(bytes.data(), *read);
  if (const Status fed = negotiation_.Feed(input); !fed.ok()) {
    std::ignore = WriteSome();  // A parting error gets one try.
    return Finish(fed);
  }
  surplus_ = input;
  SendOutput();
}

// Nothing is read while there is output, so a peer that does not read cannot make it grow.
void Handshake::SendOutput() {
  if (const Status written = WriteSome(); !written.ok()) return Finish(written);
  const bool all_sent = negotiation_.output().empty();
  if (all_sent && negotiation_.done()) return Finish(std::move(surplus_));
  (all_sent ? write_watcher_ : read_watcher_).Stop();
  (all_sent ? read_watcher_ : write_watcher_).Start(socket_.fd());
}

Status Handshake::WriteSome() {
  std::string& output = negotiation_.output();
  if (output.empty()) return {};
  iovec piece{output.data(), output.size()};
  const Result<size_t> written = socket_.Write({&piece, 1});
  if (written.ok()) output.erase(0, *written);
  return written.status();
}

void Handshake::Finish(Result<std::string> outcome) {
  read_watcher_.Stop();
  write_watcher_.Stop();
  timer_.Cancel();
  std::exchange(done_, nullptr)(std::move(outcome));
}

}  // namespace krpc::internal
