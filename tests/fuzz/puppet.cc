#include "puppet.h"

#include <utility>

#include "target.h"
#include "wire/krpc/frame_reader.h"

namespace krpc::fuzz {
namespace {

using internal::Negotiation;
using internal::Side;
using internal::TlsContext;

constexpr std::string_view kSeparator = "\xfe|";
constexpr uint8_t kMoveMask = 7;
constexpr uint8_t kHoldBack = 8;  // The move's bytes arrive together with the next one's.
constexpr size_t kMostMoves = 24;

const TlsContext& ContextOf(Side side, uint8_t settings) {
  // A process has puppets of one side only.
  static const auto kContexts = [side] {
    std::vector<TlsContext> contexts;
    for (int i = 0; i < 2 * kIdentities; ++i) {
      TlsOptions options = TlsOptionsOf(static_cast<Identity>(i % kIdentities), /*with_authority=*/false);
      options.max_version = static_cast<TlsVersion>(i / kIdentities);
      RewindRandomness();
      contexts.push_back(*TlsContext::Load(side, options));
    }
    return contexts;
  }();
  return kContexts[settings % kContexts.size()];
}

template <Side kSide>
class Puppet {
 public:
  Puppet(uint8_t tls_settings, uint8_t split_seed, Negotiation& subject)
      : context_(ContextOf(kSide, tls_settings)), splitter_(split_seed), subject_(subject) {
    transcript_.identity = static_cast<Identity>(tls_settings % kIdentities);
  }

  Transcript Play(std::string_view moves) {
    RewindRandomness();
    if (!kIsClient) {
      FUZZ_CHECK(subject_.output().starts_with(internal::kConnectionHeader));
      subject_.output().erase(0, internal::kConnectionHeader.size());
      Listen();
    }
    for (size_t count = 0; count < kMostMoves && !moves.empty() && IsGoing(); ++count) {
      std::string_view bytes = moves.substr(0, moves.find(kSeparator));
      moves.remove_prefix(std::min(moves.size(), bytes.size() + kSeparator.size()));
      const uint8_t move = TakeByte(bytes);
      Make(static_cast<Move>(move & kMoveMask), bytes);
      if ((move & kHoldBack) == 0) Deliver();
    }
    Deliver();
    Finish();
    return transcript_;
  }

  bool met_tls() const { return tls_ != nullptr || !their_flights_.empty(); }
  // The bytes that are left for calls.
  const std::string& leftover() const { return unsent_; }

 private:
  static constexpr bool kIsClient = kSide == Side::kClient;

  bool IsGoing() const { return transcript_.status.ok() && !subject_.done(); }

  void Make(Move move, std::string_view bytes) {
    switch (move) {
      case Move::kStep:
        return SendFrame(bytes);
      case Move::kLastWord:
        return SendFrame(bytes, /*is_last_word=*/true);
      case Move::kTlsFlight:
        return SendFlight(bytes);
      case Move::kEncrypt:
        encrypting_ = handshake_ended_;
        return;
      case Move::kToken:
        return SendToken(bytes);
      case Move::kClearBytes:
        unsent_ += bytes;
        return;
      default:
        return Send(bytes);
    }
  }

  void Send(std::string_view bytes) {
    if (encrypting_) {
      transcript_.sent_encrypted += bytes;
      FUZZ_CHECK(bytes.empty() || tls_->Encrypt(bytes, unsent_).ok());
    } else {
      unsent_ += bytes;
    }
  }

  void SendFrame(std::string_view body, bool is_last_word = false) {
    using internal::kNegotiationCallId;
    const internal::MessageRef message(body);
    const internal::RequestFields request{is_last_word ? internal::kConnectionContextCallId : kNegotiationCallId};
    const internal::ResponseFields response{kNegotiationCallId, is_last_word};
    const internal::OutboundFrame frame = *(kIsClient ? EncodeFrame(request, message) : EncodeFrame(response, message));
    Send({frame.head.bytes.get(), frame.head.size});
  }

  void SendFlight(std::string_view changes) {
    if (handshake_ended_) return;
    if (tls_ == nullptr) tls_ = *internal::TlsSession::Create(context_, {});
    wire::Negotiate step = NewStep(wire::Negotiate::TLS_HANDSHAKE);
    std::string& flight = *step.mutable_tls_handshake();
    const Result<bool> ended = tls_->Handshake(std::exchange(their_flights_, {}), flight);
    handshake_ended_ = ended.ok() && *ended;
    if (flight.empty()) return;
    while (changes.size() >= 3) {
      const size_t high = TakeByte(changes);
      char& changed = flight[(high << 8 | TakeByte(changes)) % flight.size()];
      changed = static_cast<char>(changed ^ TakeByte(changes));
    }
    transcript_.sent_tls_flight = true;
    SendFrame(step.SerializeAsString());
  }

  void SendToken(std::string_view contents) {
    wire::Negotiate step = NewStep(wire::Negotiate::TOKEN_EXCHANGE);
    if (kIsClient) step.set_authn_token(SignAnything(contents));
    transcript_.signed_contents.emplace(contents);
    SendFrame(step.SerializeAsString());
  }

  void Deliver() {
    std::string_view rest = unsent_;
    Status& status = transcript_.status;
    while (!rest.empty() && IsGoing()) {
      status = subject_.Feed(splitter_.Take(rest));
      while (status.ok() && subject_.has_blocking_step()) status = subject_.RunBlockingStep();
    }
    unsent_.erase(0, unsent_.size() - rest.size());
    Listen();
  }

  // Collects the TLS flights, for as long as the subject speaks in clear.
  void Listen() {
    const std::string output = std::exchange(subject_.output(), {});
    transcript_.output += output;
    for (std::string_view rest = output; !rest.empty() && !hears_records_;) {
      const Result<internal::FrameEvent> event = reader_.Next(rest);
      hears_records_ = !event.ok();
      if (hears_records_) return FUZZ_CHECK(transcript_.sent_tls_flight);
      FUZZ_CHECK(*event == internal::FrameEvent::kFrame);
      const internal::Payload payload = reader_.TakePayload();
      wire::Negotiate step;
      if (internal::ParseMessage(payload.message(), &step).ok()) their_flights_ += step.tls_handshake();
    }
  }

  void Finish() {
    if (!transcript_.status.ok()) return CheckFitForLog(transcript_.status);
    transcript_.done = subject_.done();
    if (!transcript_.done) return;
    const Negotiation::Outcome outcome = subject_.TakeOutcome();
    transcript_.encrypted = outcome.tls != nullptr;
    // Nothing that came in clear may pass for having been encrypted.
    FUZZ_CHECK(!transcript_.encrypted || transcript_.sent_encrypted.find(outcome.surplus) != std::string::npos);
    unsent_.insert(0, outcome.surplus);
  }

  const TlsContext& context_;
  Splitter splitter_;
  Negotiation& subject_;
  internal::FrameReader<std::conditional_t<kIsClient, wire::ResponseHeader, wire::RequestHeader>> reader_{
      size_t{1} << 20, std::make_shared<internal::BufferPool>()};
  std::unique_ptr<internal::TlsSession> tls_;
  bool handshake_ended_ = false;
  bool encrypting_ = false;
  bool hears_records_ = false;
  std::string their_flights_;
  std::string unsent_;
  Transcript transcript_;
};

template <Side kSide>
Transcript PlayAs(std::string_view input, const std::function<Negotiation&()>& start) {
  const uint8_t tls_settings = TakeByte(input);
  const uint8_t split_seed = TakeByte(input);
  Puppet<kSide> in_pieces(tls_settings, split_seed, start());
  Transcript split = in_pieces.Play(input);
  // TLS is too slow to run twice, and when it reports a damaged record does depend on the splits.
  if (in_pieces.met_tls() || split_seed == 0) return split;

  Puppet<kSide> at_once(tls_settings, 0, start());
  const Transcript whole = at_once.Play(input);
  FUZZ_CHECK(whole.status.code() == split.status.code() && whole.done == split.done && whole.output == split.output);
  FUZZ_CHECK(!whole.done || at_once.leftover() == in_pieces.leftover());
  return split;
}

}  // namespace

Script::Script(size_t policy, Identity identity, TlsVersion version)
    : input_{static_cast<char>(policy),
             static_cast<char>(static_cast<int>(version) * kIdentities + static_cast<int>(identity)), '\7'} {}

Script& Script::Add(Move move, std::string_view bytes) {
  FUZZ_CHECK(bytes.find(kSeparator) == std::string_view::npos);
  if (move == Move::kEncrypt && pace_ == Pace::kEagerInClear) return *this;
  const int code = static_cast<int>(move) | (pace_ == Pace::kInTurn ? 0 : kHoldBack);
  input_.append(1, static_cast<char>(code)).append(bytes).append(kSeparator);
  return *this;
}

Script& Script::AddHandshake(Pace pace) {
  Add(Move::kTlsFlight);
  pace_ = pace;
  return Add(Move::kTlsFlight).Add(Move::kTlsFlight);
}

Transcript Play(Side puppet_side, std::string_view input, const std::function<Negotiation&()>& start) {
  return puppet_side == Side::kClient ? PlayAs<Side::kClient>(input, start) : PlayAs<Side::kServer>(input, start);
}

wire::Negotiate NewStep(wire::Negotiate::Step step) {
  wire::Negotiate message;
  message.set_step(step);
  return message;
}

}  // namespace krpc::fuzz
