#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/recycling.h"
#include "call/stream.h"
#include "chunk.h"
#include "framing.h"
#include "inbox.h"

namespace krpc::http {

using internal::Streaming;

// The body that has yet to be sent.
class Outbox {
 public:
  size_t size() const { return size_; }
  size_t bytes_counted() const { return bytes_counted_; }
  bool has_ended() const { return has_ended_; }
  std::string_view trailers() const { return trailers_; }

  void Add(Chunk&& chunk);
  void End(std::string_view trailers = {}) {
    trailers_ = trailers;
    has_ended_ = true;
  }
  void MoveTo(std::string& output, size_t bytes);

 private:
  std::vector<Chunk, internal::Recycling<Chunk>> chunks_;
  size_t next_ = 0;
  size_t size_ = 0;
  size_t bytes_counted_ = 0;
  std::string trailers_;
  bool has_ended_ = false;
};

// One request and its answer, on either side. Use it on its connection's loop.
//
// For a streaming call it joins HTTP/2's flow control to the Stream's: a writer gets credit for what has been sent, and
// the peer gets window while the reader has credit to give.
class Exchange {
 public:
  Exchange(const Exchange&) = delete;
  Exchange& operator=(const Exchange&) = delete;
  virtual ~Exchange() = default;

  static void* operator new(size_t size) { return internal::Recycler::Take(size); }
  static void operator delete(void* exchange, size_t size) { internal::Recycler::Return(exchange, size); }

  // For the framing.

  // Names are in lower case.
  virtual void OnField(std::string_view name, std::string_view value) = 0;
  virtual void OnFieldsEnd() = 0;
  void OnData(std::string_view bytes);
  void OnEnd();
  virtual void OnSent(size_t bytes);
  // The framing has let go of it, with one of HTTP/2's error codes. That may destroy it.
  virtual void OnClosed(uint32_t error_code) = 0;

  Outbox outbox;
  int32_t stream_id = 0;

 protected:
  Exchange(Framing& framing, internal::BufferPool& pool, size_t largest_message)
      : framing_(framing), pool_(pool), inbox_(pool, largest_message) {}

  // Does what can be done with what has come.
  virtual void Advance() = 0;

  void Send(Chunk&& chunk);
  // Lets the peer send as much again as it has.
  void OpenWindow();
  // From now on.
  void Discard();
  // Gives `stream_` the whole messages that it has credit for.
  Status Feed();
  // For a call that has one message this way. Moves it to `message_` once it is whole.
  Status TakeOnlyMessage();

  Framing& framing_;
  internal::BufferPool& pool_;
  Inbox inbox_;
  std::optional<internal::Payload> message_;
  bool peer_has_ended_ = false;
  bool is_discarding_ = false;

  std::shared_ptr<internal::Stream> stream_;
  int64_t readers_credit_ = internal::kFirstWindow;

 private:
  size_t unconsumed_ = 0;
  bool has_sent_ = false;
};

// Why a message with sidecars is not sent.
Status NoSidecars();

}  // namespace krpc::http
