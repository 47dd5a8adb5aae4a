#pragma once

#include <krpc/status.h>

#include <cstddef>
#include <string>
#include <string_view>

#include "framing/frame_writer.h"

namespace krpc::internal {

// One side of all that comes before the first call: a state machine over bytes, with no socket, thread or clock.
class Negotiation {
 public:
  Negotiation() = default;
  Negotiation(const Negotiation&) = delete;
  Negotiation& operator=(const Negotiation&) = delete;
  virtual ~Negotiation() = default;

  // Consumes `input`, but not beyond the end of negotiation. After a failure, output() may hold a parting error.
  virtual Status Feed(std::string_view& input) = 0;

  // Once this is true and output() has been sent, calls may follow.
  virtual bool done() const = 0;

  // What is to be sent. The caller removes what it sends.
  std::string& output() { return output_; }

 protected:
  // Room for the largest Kerberos tickets and certificate chains. Whoever sends these frames is still a stranger.
  static constexpr size_t kMaxFrameBytes = size_t{128} << 10;

  template <typename Fields>
  void Send(const Fields& header, MessageRef message) {
    const Result<OutboundFrame> frame = EncodeFrame(header, message);
    output_.append(frame->head.bytes.get(), frame->head.size);
  }

 private:
  std::string output_;
};

}  // namespace krpc::internal
