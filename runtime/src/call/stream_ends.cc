// What is behind Reader and Writer.
#include <krpc/stream.h>

#include <optional>
#include <stop_token>
#include <utility>

#include "base/user_code.h"
#include "call/stream.h"

namespace krpc::internal {
namespace {

Status MovedFrom() { return Status::IllegalState("this end of the stream has been moved from"); }

struct Interrupter {
  // With a copy, as the coroutine may end meanwhile.
  void operator()() const { std::shared_ptr<Stream>(stream)->Interrupt(side); }

  std::shared_ptr<Stream> stream;
  Stream::Side side;
};

bool Suspend(const std::shared_ptr<Stream>& stream, Stream::Side side, Continuation coroutine,
             std::shared_ptr<void>& stop_watch) {
  if (const std::stop_token& token = coroutine.stop_token(); token.stop_possible()) {
    stop_watch = std::make_shared<std::stop_callback<Interrupter>>(token, Interrupter{stream, side});
  }
  return std::shared_ptr<Stream>(stream)->Suspend(side, coroutine);  // With a copy, for the same reason.
}

}  // namespace

bool UntypedRead::await_suspend(Continuation coroutine) {
  was_awaited_ = true;
  was_stopped_ = coroutine.stop_token().stop_requested();
  if (was_stopped_ || stream_ == nullptr || stream_->has_message_at_hand()) return false;
  return Suspend(stream_, Stream::kReading, coroutine, stop_watch_);
}

Result<bool> UntypedRead::Take(google::protobuf::MessageLite* message) {
  if (stream_ == nullptr) return MovedFrom();
  // Or a task that reads more slowly than its peer writes could never be stopped.
  if (was_stopped_ && stream_->HasMessage()) return TaskStopped();
  const bool could_be_stopped = std::exchange(stop_watch_, nullptr) != nullptr || was_stopped_;
  while (true) {
    if (std::optional<Result<bool>> read = stream_->Read(message, sidecars_)) return *std::move(read);
    if (could_be_stopped) return TaskStopped();
    if (was_awaited_) return Status::IllegalState("another thread or coroutine is reading the stream");
    KRPC_RETURN_IF_ERROR(stream_->Block(Stream::kReading));
  }
}

Status UntypedRead::TakeResponse(google::protobuf::MessageLite* response) {
  KRPC_RETURN_IF_ERROR(Take(response).status());
  return stream_->ReadResponse(response);
}

bool PendingWrite::await_suspend(Continuation coroutine) {
  was_awaited_ = true;
  if (is_held_) return Suspend(stream_, Stream::kWriting, coroutine, stop_watch_);
  // Or a task that writes more slowly than its peer reads could never be stopped.
  if (coroutine.stop_token().stop_requested()) stream_->Cancel(status_ = TaskStopped());
  return false;
}

Status PendingWrite::Wait() {
  stop_watch_ = nullptr;
  is_held_ = false;
  const std::shared_ptr<Stream> stream = std::move(stream_);
  status_ = was_awaited_ ? Status() : stream->Block(Stream::kWriting);
  if (status_.ok()) return status_ = stream->EndHeldWrite();
  stream->Cancel(status_);
  return status_;
}

UntypedReader& UntypedReader::operator=(UntypedReader&& other) noexcept {
  UntypedReader taken(std::move(other));
  stream_.swap(taken.stream_);
  return *this;
}

UntypedReader::~UntypedReader() {
  if (stream_ != nullptr) RunLoggingExceptions("the runtime", [this] { stream_->DropReader(); });
}

void UntypedReader::Cancel(const Status& reason) const {
  // With a copy, as whoever is woken may destroy this end.
  if (const std::shared_ptr<Stream> stream = stream_) stream->Cancel(reason);
}

UntypedWriter& UntypedWriter::operator=(UntypedWriter&& other) noexcept {
  UntypedWriter taken(std::move(other));
  stream_.swap(taken.stream_);
  return *this;
}

UntypedWriter::~UntypedWriter() {
  if (stream_ != nullptr) RunLoggingExceptions("the runtime", [this] { stream_->DropWriter(); });
}

PendingWrite UntypedWriter::Write(const google::protobuf::MessageLite& message,
                                  std::span<const Sidecar> sidecars) const {
  PendingWrite write;
  Stream::Written written = Stream::Written::kInBurst;
  write.status_ = stream_ != nullptr ? stream_->Write(message, sidecars, &written) : MovedFrom();
  if (written != Stream::Written::kInBurst) write.stream_ = stream_;
  write.is_held_ = written == Stream::Written::kHeld;
  return write;
}

void UntypedWriter::Close() const {
  if (const std::shared_ptr<Stream> stream = stream_) stream->Close();
}

void UntypedWriter::Cancel(const Status& reason) const {
  if (const std::shared_ptr<Stream> stream = stream_) stream->Cancel(reason);
}

}  // namespace krpc::internal
