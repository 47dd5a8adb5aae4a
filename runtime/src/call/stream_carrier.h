#pragma once

#include <krpc/export.h>

#include <atomic>
#include <cstdint>
#include <list>
#include <memory>
#include <span>
#include <string_view>

#include "base/mutex.h"
#include "base/recycling.h"
#include "call/outbound.h"
#include "call/sink.h"

namespace krpc::internal {

class Stream;

// What one side of a stream tells the other, beside messages. The numbers are those on the wire.
struct StreamSignals {
  enum Flag : uint32_t {
    kEnd = 1,          // No messages follow these. A server does not say so, as its answer does.
    kOutOfCredit = 2,  // After these messages, the sender must wait for more.
    kNotReading = 4,   // The sender has dropped its reader.
    kFailed = 8,       // The stream has failed, and in place of messages comes the text of the status.
  };

  uint32_t flags = 0;
  uint32_t credit = 0;  // How many more bytes the receiver of this may send.
};

// A connection, as its streams see it. Each wire derives from it. Any thread may call it.
//
// A stream keeps its batches until the wire has room for them, and streams take turns. So a call or a cancel waits
// behind little, and a batch goes on filling for as long as the socket is busy.
class KRPC_EXPORT StreamCarrier {
 public:
  virtual ~StreamCarrier() = default;

  // Under the stream's lock, and with none of these throwing but the first.

  // The stream has something to send. It is asked for that once.
  void AddToLine(std::shared_ptr<Stream> stream);
  // Queues a frame. If that fails, the connection closes.
  virtual void EnqueueForStream(int32_t call_id, StreamSignals signals, MessageRef messages,
                                std::span<const Sidecar> sidecars) = 0;

  // A thread that waits for a stream may be asked to read the connection meanwhile, through CallHolder::WaitFor.
  virtual void BeginWait(CallControl& /*thread*/) {}
  virtual void EndWait(CallControl& /*thread*/) {}
  // Whether the stream needs the connection read only while such a thread waits. At first it needs that always.
  virtual void SetAttended(int32_t /*call_id*/, bool /*is_attended*/) {}

  // With no lock held. Writes what is queued or in line: on this thread, or soon on the loop, with what follows.
  virtual void FlushStreams(bool on_this_thread) = 0;

 protected:
  bool has_line() const { return has_line_; }
  // Has the stream that has waited longest queue one frame. False if there is none.
  bool ServeLine();

 private:
  using Line = std::list<std::shared_ptr<Stream>, Recycling<std::shared_ptr<Stream>>>;

  void Append(Line& streams);

  Mutex line_mutex_;
  Line line_ KRPC_GUARDED_BY(line_mutex_);
  std::atomic<bool> has_line_ = false;  // It changes under the lock.
};

}  // namespace krpc::internal
