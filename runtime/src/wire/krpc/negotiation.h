#pragma once

#include <krpc/clock.h>
#include <krpc/status.h>

#include <array>
#include <cstddef>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "io/tls_session.h"
#include "krpc/wire.pb.h"
#include "wire/krpc/frame_writer.h"

namespace krpc::internal {

// One side of all that comes before the first call: a state machine over bytes, with no socket, thread or clock.
// After any failure, output() may hold a parting error.
class Negotiation {
 public:
  // What the connection goes on with.
  struct Outcome {
    std::unique_ptr<TlsSession> tls;  // Null unless the connection is encrypted.
    std::string surplus;              // What came after the negotiation, decrypted.
  };

  Negotiation() = default;
  Negotiation(const Negotiation&) = delete;
  Negotiation& operator=(const Negotiation&) = delete;
  virtual ~Negotiation() = default;

  // Takes all of `bytes`, and goes as far as it can without blocking.
  Status Feed(std::string_view bytes);

  // While this is true, nothing happens until RunBlockingStep is called, on a thread that may block.
  bool has_blocking_step() const { return blocking_step_ != nullptr; }
  Status RunBlockingStep();

  // What is to be sent. The caller removes what it sends.
  std::string& output() { return output_; }

  // Once this is true and output() has been sent, calls may follow.
  virtual bool done() const = 0;
  Outcome TakeOutcome();

 protected:
  // Room for the largest Kerberos tickets and certificate chains. Whoever sends these frames is still a stranger.
  static constexpr size_t kMaxFrameBytes = size_t{128} << 10;
  static constexpr size_t kMaxHeaderBytes = 1024;

  // What KRPC adds that every client offers, and a server then lists too.
  static constexpr std::array kOurFeatures{wire::Negotiate::CANCEL,   wire::Negotiate::METADATA,
                                           wire::Negotiate::TERMS,    wire::Negotiate::LANES,
                                           wire::Negotiate::FAILOVER, wire::Negotiate::STREAMS};

  static bool Lists(const wire::Negotiate& message, wire::Negotiate::Feature feature);
  static wire::Negotiate::Feature FeatureOf(const Codec& codec) {
    return static_cast<wire::Negotiate::Feature>(codec.id);
  }
  static Status ExpectStep(const wire::Negotiate& message, wire::Negotiate::Step step);
  static wire::Negotiate NewMessage(wire::Negotiate::Step step);

  // Consumes `input`, but no more than one frame of it.
  virtual Status Consume(std::string_view& input) = 0;

  template <typename Fields>
  Status Send(const Fields& header, MessageRef message) {
    const Result<OutboundFrame> frame = EncodeFrame(header, message, {}, kMaxFrameBytes);
    return frame.ok() ? SendBytes({frame->head.bytes.get(), frame->head.size}) : frame.status();
  }

  void Block(std::function<Status()> step) { blocking_step_ = std::move(step); }

  Status StartTls(const TlsContext& context, const TlsSession::Settings& settings);
  // Null if there is no TLS handshake.
  TlsSession* tls() const { return tls_.get(); }
  // All later bytes, both ways, are TLS records.
  void StartEncrypting() { encrypted_ = true; }

 private:
  Status SendBytes(std::string_view bytes);
  Status AddInput(std::string_view bytes);

  std::string input_;
  std::string output_;
  std::function<Status()> blocking_step_;
  std::unique_ptr<TlsSession> tls_;
  bool encrypted_ = false;
};

}  // namespace krpc::internal
