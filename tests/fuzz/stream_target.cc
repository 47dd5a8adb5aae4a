// One side of a stream. Whatever frames its peer sends, among whatever the application does, messages are read once and
// in order, the end comes only after all of them, and memory stays within the window.
#include <memory>
#include <optional>

#include "call/stream.h"
#include "target.h"
#include "wire/krpc/frame_reader.h"
#include "wire/krpc/frame_writer.h"

namespace krpc::fuzz {
namespace {

using internal::MessageRef;
using internal::StreamSignals;
using Text = wire::Negotiate::Jwt;  // Any message with one field of bytes would do.

constexpr size_t kLargestStreamFrame = size_t{128} << 10;

// Each is a byte, and takes what it needs of those that follow.
enum StreamMove {
  kRawFrame,      // Flags, credit, where a sidecar begins or 0, the body's length, and the body.
  kGoodMessages,  // How many, and their size.
  kRead,          // How often.
  kWrite,         // The size, which is odd for a message with a sidecar.
  kTakeTurns,
  kClose,
  kAnswer,
  kCancel,
  kStreamMoves
};

size_t TakeSize(std::string_view& input) {
  const size_t root = TakeByte(input);
  return root * root;
}

// The reference for the prefix of a message, apart from the runtime's.
std::string WithPrefix(const std::string& message) {
  std::string bytes(1, '\0');
  for (int shift = 24; shift >= 0; shift -= 8) bytes += static_cast<char>(message.size() >> shift);
  return bytes + message;
}

Text TextOf(size_t size, uint64_t number) {
  Text text;
  text.set_jwt_data(std::to_string(number) + std::string(size, '.'));
  return text;
}

// Plays the peer's receiving side.
class CheckingCarrier final : public internal::StreamCarrier {
 public:
  void EnqueueForStream(int32_t /*call_id*/, StreamSignals signals, MessageRef messages,
                        std::span<const Sidecar> sidecars) override {
    if ((signals.flags & StreamSignals::kFailed) != 0) return;
    credit_given += signals.credit;
    if (!messages.bytes.empty()) {
      FUZZ_CHECK(senders_credit > 0 && unsent.starts_with(messages.bytes) && !saw_end);
      senders_credit -= static_cast<int64_t>(messages.bytes.size());
      for (const Sidecar& sidecar : sidecars) senders_credit -= static_cast<int64_t>(1024 + 32 + sidecar.size());
      unsent.erase(0, messages.bytes.size());
    }
    saw_end |= (signals.flags & StreamSignals::kEnd) != 0;
  }
  void FlushStreams(bool /*on_this_thread*/) override {}

  using StreamCarrier::ServeLine;

  std::string unsent;
  int64_t senders_credit = internal::kFirstWindow;
  int64_t credit_given = internal::kFirstWindow;
  bool saw_end = false;
};

class BareStream final : public internal::Stream {
 public:
  BareStream(const internal::StreamHome* home, bool is_client) : Stream(home, internal::Streaming::kBoth, is_client) {}

  using Stream::End;
  using Stream::EndForAnswer;
  using Stream::failure;

 private:
  void OnFailed() override { End({}, /*discards=*/false); }
  Status PeersFailure(std::string_view text) const override { return Status::Aborted(std::string(text)); }
  void CountBytes(size_t /*received*/, size_t /*sent*/) override {}
};

class StreamGame {
 public:
  explicit StreamGame(bool is_client)
      : is_client_(is_client), stream_(std::make_shared<BareStream>(&home_, is_client)) {
    stream_->Begin(carrier_, 0);
  }

  ~StreamGame() {
    stream_->End({}, /*discards=*/true);
    while (carrier_->ServeLine()) {
    }
    stream_ = nullptr;
    FUZZ_CHECK(received_->bytes_in_use() + home_.unsent->bytes_in_use() + home_.windows->bytes_in_use() == 0);
    FUZZ_CHECK(home_.held->bytes_in_use() == 0);
  }

  uint64_t messages_read() const { return stream_->messages_read(); }

  void Play(StreamMove move, std::string_view& input) {
    if (move == kRawFrame) SendRaw(input);
    if (move == kGoodMessages) SendGood(input);
    for (int left = move == kRead ? TakeByte(input) : 0; left > 0; --left) Read();
    if (move == kWrite) Write(TakeSize(input));
    while (move == kTakeTurns && carrier_->ServeLine()) {
    }
    if (move == kClose) stream_->Close();
    if (move == kCancel) stream_->Cancel({});
    if (move == kAnswer) Answer();
    FUZZ_CHECK(received_->bytes_in_use() <= 12 * internal::kFirstWindow + 2 * kLargestStreamFrame);
    FUZZ_CHECK(home_.unsent->bytes_in_use() <= 4 * kLargestStreamFrame);
  }

 private:
  void SendRaw(std::string_view& input) {
    const StreamSignals signals{TakeByte(input), static_cast<uint32_t>(TakeSize(input))};
    const size_t sidecar_at = TakeByte(input);
    const size_t length = TakeByte(input);
    const std::string_view body = input.substr(0, length);
    input.remove_prefix(body.size());
    if (sidecar_at == 0 || sidecar_at > body.size()) return Send(signals, body, {});
    Send(signals, body.substr(0, sidecar_at), {Sidecar::FromString(std::string(body.substr(sidecar_at)))});
  }

  void SendGood(std::string_view& input) {
    const int count = TakeByte(input);
    const size_t size = TakeSize(input);
    std::string body;
    for (int i = 0; i < count && body.size() < internal::kLargestSharedBatch / 2; ++i) {
      body += WithPrefix(TextOf(size, ++numbers_).SerializeAsString());
    }
    Send({}, body, {});
  }

  // Through the wire's own writer and reader.
  void Send(StreamSignals signals, std::string_view messages, const std::vector<Sidecar>& sidecars) {
    if (was_answered_) return;
    const internal::OutboundFrame frame =
        *internal::EncodeFrame(internal::StreamFields{true, 0, signals}, MessageRef(messages), sidecars);
    std::string bytes(frame.head.bytes.get(), frame.head.size);
    for (const Sidecar& sidecar : sidecars) bytes += sidecar.view();
    std::string_view rest = bytes;
    FUZZ_CHECK(*frames_.Next(rest) == internal::FrameEvent::kFrame && rest.empty());
    carrier_->senders_credit += signals.credit;
    const bool had_credit = carrier_->credit_given > 0;
    carrier_->credit_given -= static_cast<int64_t>(frame.body_size + (sidecars.empty() ? 0 : 1024 + 32));
    stream_->Receive({frames_.header().stream_flags(), frames_.header().stream_credit()}, frames_.TakePayload());
    if (!stream_->failure().ok()) return;
    FUZZ_CHECK(messages.empty() || (had_credit && !peer_ended_));
    unread_ += messages;
    peer_ended_ |= !is_client_ && (signals.flags & StreamSignals::kEnd) != 0;
  }

  void Read() {
    Text text;
    const std::optional<Result<bool>> read = stream_->Read(&text, nullptr);
    if (read && !read->ok()) return;
    if (!read || !**read) return FUZZ_CHECK(unread_.empty() && read.has_value() == peer_ended_);
    std::string_view rest = unread_;
    Text expected;
    FUZZ_CHECK(expected.ParseFromString(std::string(internal::TakeMessage(rest).value())));
    FUZZ_CHECK(expected.SerializeAsString() == text.SerializeAsString());
    unread_ = std::string(rest);
  }

  void Write(size_t size) {
    const Text text = TextOf(size, ++numbers_);
    const std::vector<Sidecar> sidecars(size % 2, Sidecar::FromString("beside"));
    internal::Stream::Written written{};
    if (stream_->Write(text, sidecars, &written).ok()) carrier_->unsent += WithPrefix(text.SerializeAsString());
  }

  void Answer() {
    if (std::exchange(was_answered_, true)) return;
    if (is_client_) {
      stream_->End({}, /*discards=*/false);
      peer_ended_ = true;
    } else if (stream_->EndForAnswer().ok()) {
      FUZZ_CHECK(carrier_->unsent.empty());
    }
  }

  const bool is_client_;
  internal::WaitQueue sleepers_;
  const internal::SteadyClock clock_{};
  const internal::StreamHome home_{nullptr,
                                   std::make_shared<internal::BufferPool>(),
                                   std::make_shared<internal::BufferPool>(),
                                   sleepers_,
                                   clock_,
                                   kLargestStreamFrame,
                                   std::make_shared<internal::BufferPool>()};
  const std::shared_ptr<internal::BufferPool> received_ = std::make_shared<internal::BufferPool>();
  internal::FrameReader<wire::RequestHeader> frames_{kLargestStreamFrame, received_};
  const std::shared_ptr<CheckingCarrier> carrier_ = std::make_shared<CheckingCarrier>();
  std::shared_ptr<BareStream> stream_;
  std::string unread_;
  uint64_t numbers_ = 0;
  bool peer_ended_ = false;
  bool was_answered_ = false;
};

// Gives how many messages were read.
uint64_t PlayStream(std::string_view input) {
  StreamGame game(TakeByte(input) % 2 == 0);
  for (int moves = 0; !input.empty() && moves < 200; ++moves) {
    game.Play(static_cast<StreamMove>(TakeByte(input) % kStreamMoves), input);
  }
  return game.messages_read();
}

std::vector<std::string> StreamSeeds(const std::vector<Capture>& /*captures*/) {
  std::vector<std::string> seeds;
  for (const char side : {'\0', '\1'}) {
    std::string seed = {side, kGoodMessages, 3, 2, kGoodMessages, 2, 120, kRead, 2, kWrite, 3, kWrite, 120, kTakeTurns};
    seed += {kRawFrame, 0, 100, 5, 7, 0, 0, 0, 0, 0, 'a', 'b', kRawFrame, StreamSignals::kEnd, 0, 0, 0};
    seed += {kClose, kTakeTurns, kRead, 9, kAnswer, kRead, 1, kCancel};
    FUZZ_CHECK(PlayStream(seed) == 6);  // Or the fuzzer would go on passing while it saw next to nothing.
    seeds.push_back(seed);
  }
  return seeds;
}

}  // namespace

const Target kStreamTarget = {"stream", StreamSeeds, [](std::string_view input) { PlayStream(input); }};

}  // namespace krpc::fuzz
