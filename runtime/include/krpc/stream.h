// The ends of a stream. docs/rpc/streams.md is their manual.
#pragma once

#include <krpc/continuation.h>
#include <krpc/export.h>
#include <krpc/fwd.h>
#include <krpc/result.h>
#include <krpc/sidecar.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <utility>
#include <vector>

namespace google::protobuf {
class MessageLite;
}

namespace krpc {
namespace internal {

class Stream;

// Which sides of a method are streams. The numbers are those on the wire.
enum class Streaming : uint8_t { kNone = 0, kRequests = 1, kResponses = 2, kBoth = 3 };

constexpr bool Includes(Streaming kind, Streaming side) { return kind == side || kind == Streaming::kBoth; }

// One read, of a message of any type. Take ends it, and blocks unless it has been awaited.
class KRPC_EXPORT UntypedRead {
 public:
  UntypedRead(std::shared_ptr<Stream> stream, std::vector<Sidecar>* sidecars)
      : stream_(std::move(stream)), sidecars_(sidecars) {}

  bool await_ready() const { return false; }  // Only await_suspend can tell if the task has been stopped.
  bool await_suspend(Continuation coroutine);

  // False at the end of the stream.
  Result<bool> Take(google::protobuf::MessageLite* message);
  // For the caller of a method that gives one response.
  Status TakeResponse(google::protobuf::MessageLite* response);

 private:
  std::shared_ptr<Stream> stream_;
  std::vector<Sidecar>* sidecars_;
  std::shared_ptr<void> stop_watch_;  // Null unless it has waited, and can be stopped.
  bool was_awaited_ = false;
  bool was_stopped_ = false;  // Before it was awaited.
};

// One write, whose message has been serialized already.
class [[nodiscard]] KRPC_EXPORT PendingWrite {
 public:
  bool await_ready() const { return stream_ == nullptr; }
  bool await_suspend(Continuation coroutine);
  Status await_resume() { return is_held_ ? Wait() : std::move(status_); }

 private:
  friend class UntypedWriter;

  PendingWrite() = default;
  Status Wait();

  Status status_;
  std::shared_ptr<Stream> stream_;  // Null if the write failed, or only added to a burst.
  std::shared_ptr<void> stop_watch_;
  bool is_held_ = false;
  bool was_awaited_ = false;
};

// The parts of Reader and Writer that do not depend on the type of the messages.
class KRPC_EXPORT UntypedReader {
 public:
  explicit UntypedReader(std::shared_ptr<Stream> stream) : stream_(std::move(stream)) {}
  UntypedReader(UntypedReader&&) noexcept = default;
  UntypedReader& operator=(UntypedReader&& other) noexcept;
  ~UntypedReader();

  UntypedRead Read(std::vector<Sidecar>* sidecars = nullptr) const { return {stream_, sidecars}; }
  void Cancel(const Status& reason) const;

 private:
  std::shared_ptr<Stream> stream_;
};

class KRPC_EXPORT UntypedWriter {
 public:
  explicit UntypedWriter(std::shared_ptr<Stream> stream) : stream_(std::move(stream)) {}
  UntypedWriter(UntypedWriter&&) noexcept = default;
  UntypedWriter& operator=(UntypedWriter&& other) noexcept;
  ~UntypedWriter();

  PendingWrite Write(const google::protobuf::MessageLite& message, std::span<const Sidecar> sidecars = {}) const;
  void Close() const;
  void Cancel(const Status& reason) const;

 private:
  std::shared_ptr<Stream> stream_;
};

template <typename Message>
struct [[nodiscard]] PendingRead : UntypedRead {
  explicit PendingRead(UntypedRead read) : UntypedRead(std::move(read)) {}

  Result<std::optional<Message>> await_resume() {
    Result<std::optional<Message>> next = std::optional<Message>();
    const Result<bool> found = Take(&next->emplace());
    if (!found.ok()) {
      next = found.status();
    } else if (!*found) {
      next->reset();
    }
    return next;
  }
};

template <typename Response>
struct [[nodiscard]] PendingResponse : UntypedRead {
  explicit PendingResponse(UntypedRead read) : UntypedRead(std::move(read)) {}

  Result<Response> await_resume() {
    Result<Response> response = Response();
    KRPC_RETURN_IF_ERROR(TakeResponse(&*response));
    return response;
  }
};

}  // namespace internal

// Where the messages of a stream arrive. One thread or coroutine at a time may read, while another writes.
//
// A caller that drops it before the end cancels the stream. If a handler does, its caller's writes fail.
template <typename Message>
class [[nodiscard]] Reader {
 public:
  explicit Reader(std::shared_ptr<internal::Stream> stream) : reader_(std::move(stream)) {}

  // Gives the next message, nothing once the other side has finished, or why the stream failed. The message's
  // sidecars go to `sidecars`, unless that is null. On an I/O thread it fails with IllegalState if it would have to
  // wait.
  Result<std::optional<Message>> Next(std::vector<Sidecar>* sidecars = nullptr) {
    return NextAsync(sidecars).await_resume();
  }

  // The same, for co_await. A stopped task gets Aborted in place of a message, and the stream stays as it was.
  internal::PendingRead<Message> NextAsync(std::vector<Sidecar>* sidecars = nullptr) {
    return internal::PendingRead<Message>(reader_.Read(sidecars));
  }

  // Fails the stream in both directions, and drops what is unread. The other side is told `reason`, if there is one.
  // Any thread may call this.
  void Cancel(const Status& reason = {}) const { reader_.Cancel(reason); }

 private:
  internal::UntypedReader reader_;
};

// Where the messages of a stream are written. One thread or coroutine at a time may write, while another reads.
//
// A caller that drops it without Close cancels the stream. A handler ends its stream by returning.
template <typename Message>
class [[nodiscard]] Writer {
 public:
  explicit Writer(std::shared_ptr<internal::Stream> stream) : writer_(std::move(stream)) {}

  // Waits until the reader has room, and sends `message`. OK means that it is on its way, not that it has been read.
  // After a failure no later write succeeds. Sidecars are not copied, unless they are borrowed.
  Status Write(const Message& message, std::span<const Sidecar> sidecars = {}) {
    return WriteAsync(message, sidecars).await_resume();
  }

  // The same, for co_await. Its arguments need last only until it returns. A stopped task cancels the stream.
  internal::PendingWrite WriteAsync(const Message& message, std::span<const Sidecar> sidecars = {}) {
    return writer_.Write(message, sidecars);
  }

  // Says that no more messages follow. It does not wait.
  void Close() { writer_.Close(); }

  // As Reader::Cancel. Any thread may call this.
  void Cancel(const Status& reason = {}) const { writer_.Cancel(reason); }

 private:
  internal::UntypedWriter writer_;
};

// The caller's end of a method that takes a stream and gives one response. Dropping it unfinished cancels the stream.
// One thread or coroutine at a time may use it, but any thread may call Cancel.
template <typename Request, typename Response>
class [[nodiscard]] Upload : private Writer<Request> {
 public:
  explicit Upload(std::shared_ptr<internal::Stream> stream) : Writer<Request>(stream), response_(std::move(stream)) {}

  using Writer<Request>::Cancel;
  using Writer<Request>::Write;
  using Writer<Request>::WriteAsync;

  // Ends the requests, and waits for the response. After a write has failed, it tells how the call ended.
  Result<Response> Finish() { return FinishAsync().await_resume(); }

  // The same, for co_await.
  internal::PendingResponse<Response> FinishAsync() {
    this->Close();
    return internal::PendingResponse<Response>(response_.Read());
  }

 private:
  internal::UntypedReader response_;
};

// The caller's ends of a method with a stream each way. They may be moved apart, as to two threads.
template <typename Request, typename Response>
struct [[nodiscard]] Duplex {
  explicit Duplex(std::shared_ptr<internal::Stream> stream) : writer(stream), reader(std::move(stream)) {}

  Writer<Request> writer;
  Reader<Response> reader;
};

}  // namespace krpc
