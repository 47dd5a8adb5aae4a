// The frame parser. An input is a byte of options, a seed for the splits, a byte of size, and then the stream.
// The stream is read whole, then in pieces, then in pieces on a small budget, and the three readings must agree.
#include <memory>
#include <optional>

#include "call/error.h"
#include "target.h"
#include "wire/krpc/error_body.h"
#include "wire/krpc/frame_reader.h"
#include "wire/krpc/frame_writer.h"

namespace krpc::fuzz {
namespace {

using internal::BufferPool;
using internal::FrameEvent;
using internal::Payload;

enum Option : uint8_t {
  kResponses = 1,
  kLowLimit = 2,
  kErrorBodyOnly = 4,
  kLargeFramesFirst = 0xf0,  // All four bits, as it is slow.
};

struct Frame {
  std::string header;
  std::optional<std::string> body;  // Unset if it was skipped.
};

struct Reading {
  std::vector<Frame> frames;
  StatusCode outcome = Status().code();
  bool ends_in_mid_frame = false;
};

void CheckErrorBody(std::string_view body) {
  const Status status = internal::StatusOfErrorBody(body);
  const Result<RemoteError> error = RemoteError::Parse(body);
  FUZZ_CHECK(status.code() == (error.ok() ? StatusCode::kRemoteError : StatusCode::kIOError));
  if (!error.ok()) return CheckFitForLog(status);

  const Status cause = error->cause();
  FUZZ_CHECK(!cause.ok() && error->message().ends_with(cause.message()));
  const RemoteError again = *RemoteError::Parse(
      internal::ErrorBody(*internal::MakeError(error->code(), cause, error->unsupported_feature_flags())));
  FUZZ_CHECK(again.code() == error->code() && again.unsupported_feature_flags() == error->unsupported_feature_flags());

  wire::ConnectionContext details;
  const Status found = error->GetDetails(internal::kFirstErrorExtension, &details);
  if (!found.ok()) CheckFitForLog(found);

  const std::optional<Address> leader = error->redirect();
  if (!leader) return;
  FUZZ_CHECK(status.execution() == Execution::kNotRun && leader->ToString().size() <= 2048);
  FUZZ_CHECK(!RemoteError::Parse(internal::ErrorBody(*error, /*takes_redirects=*/false))->redirect());
}

// The whole frames, found by their length prefixes alone.
std::vector<std::string_view> CutByLength(std::string_view stream) {
  std::vector<std::string_view> frames;
  while (stream.size() >= internal::kLengthBytes) {
    size_t size = 0;
    for (const char byte : stream.substr(0, internal::kLengthBytes)) size = size * 256 + static_cast<uint8_t>(byte);
    size += internal::kLengthBytes;
    if (size > stream.size()) break;
    frames.push_back(stream.substr(0, size));
    stream.remove_prefix(size);
  }
  return frames;
}

// Joins the message and the sidecars, each of which must start where the header says.
std::string BodyOf(const Payload& payload, const auto& offsets) {
  const std::vector<Sidecar>& sidecars = payload.sidecars();
  const int count = offsets.size();
  FUZZ_CHECK(sidecars.size() == static_cast<size_t>(count));
  FUZZ_CHECK(count == 0 || reinterpret_cast<uintptr_t>(sidecars.front().data()) % kSidecarAlignment == 0);
  FUZZ_CHECK(!payload.GetSidecar(-1).ok() && !payload.GetSidecar(count).ok());
  std::string body(payload.message());
  for (int i = 0; i < count; ++i) {
    FUZZ_CHECK(body.size() == offsets[i]);
    body += payload.GetSidecar(i)->view();
  }
  FUZZ_CHECK(body.size() == payload.size());
  return body;
}

// Uses a FrameReader as a connection does.
template <typename Header>
class Receiver {
 public:
  Receiver(size_t max_frame_bytes, uint8_t split_seed, std::shared_ptr<BufferPool> pool, bool keeps_payloads)
      : keeps_payloads_(keeps_payloads),
        splitter_(split_seed),
        pool_(pool),
        reader_(max_frame_bytes, std::move(pool)) {}

  Reading Read(std::string_view stream) {
    const size_t total = stream.size();
    while (!stream.empty()) {
      const Status status = ReadPiece(stream);
      if (!status.ok()) {
        CheckFitForLog(status);
        reading_.outcome = status.code();
        return reading_;
      }
      // Memory follows the bytes that came, not the length that was claimed.
      const size_t for_parsed_header = 24 * reader_.header_size();
      FUZZ_CHECK(keeps_payloads_ || pool_->bytes_in_use() <= 5 * (total - stream.size()) + for_parsed_header + 4096);
    }
    reading_.ends_in_mid_frame = reader_.in_mid_frame();
    return reading_;
  }

 private:
  Status ReadPiece(std::string_view& stream) {
    const std::span<char> space = reader_.body_space();
    if (!space.empty() && splitter_.Draw(2) == 0) {
      const size_t filled = splitter_.Take(stream, space.size()).copy(space.data(), space.size());
      reader_.Filled(filled);
      // A scattering read brings more only once the space is full.
      if (filled < space.size() || splitter_.Draw(2) == 0) return Consume({});
    }
    const std::string_view piece = splitter_.Take(stream);
    const std::vector<char> exact_copy(piece.begin(), piece.end());  // So that a read past its end is seen.
    return Consume({exact_copy.data(), exact_copy.size()});
  }

  Status Consume(std::string_view input) {
    while (true) {
      const Result<FrameEvent> event = reader_.Next(input);
      if (!event.ok()) return event.status();
      if (*event == FrameEvent::kNeedMore) break;
      *event == FrameEvent::kFrame ? OnFrame() : OnBudgetSpent();
    }
    FUZZ_CHECK(input.empty());
    return {};
  }

  void OnFrame() {
    Payload payload = reader_.TakePayload();
    const Header& header = reader_.header();
    reading_.frames.push_back({header.SerializeAsString(), BodyOf(payload, header.sidecar_offsets())});
    allowed_ = false;
    if (!keeps_payloads_) return;
    if (splitter_.Draw(4) == 0) kept_.clear();
    kept_.push_back(std::move(payload));
  }

  void OnBudgetSpent() {
    FUZZ_CHECK(!kept_.empty() && !allowed_);
    allowed_ = splitter_.Draw(3) == 0;
    if (allowed_) return reader_.AllowBody(/*over_budget=*/true);
    reading_.frames.push_back({reader_.header().SerializeAsString(), std::nullopt});
    reader_.SkipBody();
  }

  const bool keeps_payloads_;
  Splitter splitter_;
  const std::shared_ptr<BufferPool> pool_;
  internal::FrameReader<Header> reader_;
  std::vector<Payload> kept_;
  bool allowed_ = false;
  Reading reading_;
};

void CheckAgreement(const Reading& whole, Reading other) {
  FUZZ_CHECK(other.outcome == whole.outcome && other.ends_in_mid_frame == whole.ends_in_mid_frame);
  // A frame is skipped before it is known to be cut short.
  if (other.ends_in_mid_frame && other.frames.size() == whole.frames.size() + 1 && !other.frames.back().body) {
    other.frames.pop_back();
  }
  FUZZ_CHECK(other.frames.size() == whole.frames.size());
  for (size_t i = 0; i < whole.frames.size(); ++i) {
    FUZZ_CHECK(other.frames[i].header == whole.frames[i].header);
    FUZZ_CHECK(!other.frames[i].body || other.frames[i].body == whole.frames[i].body);
  }
}

template <typename Header>
Reading CheckStream(std::string_view stream, size_t max_frame_bytes, uint8_t seed, size_t budget) {
  const auto unlimited = std::make_shared<BufferPool>();
  Reading whole = Receiver<Header>(max_frame_bytes, 0, unlimited, false).Read(stream);
  const std::vector<std::string_view> cut = CutByLength(stream);
  FUZZ_CHECK(whole.outcome == Status().code() ? whole.frames.size() == cut.size() : whole.frames.size() <= cut.size());
  for (size_t i = 0; i < whole.frames.size(); ++i) {
    FUZZ_CHECK(cut[i].size() <= max_frame_bytes && cut[i].ends_with(*whole.frames[i].body));
  }
  CheckAgreement(whole, Receiver<Header>(max_frame_bytes, seed, unlimited, false).Read(stream));

  // Either the connection's share or the server's whole budget runs out first.
  const auto parent = std::make_shared<BufferPool>(seed % 2 == 0 ? budget : SIZE_MAX);
  const auto share = std::make_shared<BufferPool>(seed % 2 == 0 ? SIZE_MAX : budget, parent);
  CheckAgreement(whole, Receiver<Header>(max_frame_bytes, seed, share, true).Read(stream));
  FUZZ_CHECK(unlimited->bytes_in_use() == 0 && parent->bytes_in_use() == 0 && share->bytes_in_use() == 0);
  return whole;
}

// Mutation does not make frames so long that a body grows several times, or that blocks are reused.
std::string LargeFrames(const auto& header, size_t size) {
  static const std::string kNoise = [] {
    std::string noise(size_t{132} << 10, '\0');
    std::minstd_rand random;
    for (char& byte : noise) byte = static_cast<char>(random() >> 8);
    return noise;
  }();
  const std::string_view bytes = std::string_view(kNoise).substr(0, size);
  const std::vector<Sidecar> sidecars = {Sidecar::Borrow(bytes.data(), bytes.size())};
  const internal::OutboundFrame frame =
      *internal::EncodeFrame(header, internal::MessageRef(bytes.substr(0, size % 101)), sidecars);
  const std::string one = std::string(frame.head.bytes.get(), frame.head.size).append(bytes);
  return one + one;
}

void RunFrames(std::string_view input) {
  const uint8_t options = TakeByte(input);
  const uint8_t seed = TakeByte(input);
  const size_t size = TakeByte(input);
  if ((options & kErrorBodyOnly) != 0) return CheckErrorBody(input);

  const bool responses = (options & kResponses) != 0;
  const size_t max_frame_bytes = (options & kLowLimit) != 0 ? 1024 : internal::kLargestFrame;
  std::string stream;
  if ((options & kLargeFramesFirst) == kLargeFramesFirst) {
    stream = responses ? LargeFrames(internal::ResponseFields{}, size * 521)
                       : LargeFrames(internal::RequestFields{}, size * 521);
  }
  const size_t large_frames = stream.empty() || max_frame_bytes == 1024 ? 0 : 2;
  stream += input;
  const size_t budget = 2048 + size * size;
  const Reading reading = responses ? CheckStream<wire::ResponseHeader>(stream, max_frame_bytes, seed, budget)
                                    : CheckStream<wire::RequestHeader>(stream, max_frame_bytes, seed, budget);
  FUZZ_CHECK(reading.frames.size() >= large_frames);
  if (!responses) return;
  for (const Frame& frame : reading.frames) {
    wire::ResponseHeader header;
    if (header.ParseFromString(frame.header) && header.is_error()) CheckErrorBody(*frame.body);
  }
}

std::vector<std::string> FramesSeeds(const std::vector<Capture>& captures) {
  const auto seed = [](int options, uint8_t size, std::string_view stream) {
    return std::string{static_cast<char>(options), '\7', static_cast<char>(size)}.append(stream);
  };
  std::vector<std::string> seeds = {seed(kLargeFramesFirst, 200, ""), seed(kLargeFramesFirst | kResponses, 9, "")};
  for (const Capture& capture : captures) {
    const size_t skipped = std::min(capture.from_client.size(), internal::kConnectionHeader.size());
    seeds.push_back(seed(0, 0, capture.from_client.substr(skipped)));
    seeds.push_back(seed(kResponses, 0, capture.from_server));
  }

  // What a Kudu peer never sends.
  const std::vector<MetadataEntry> metadata = {{"key", "value"}};
  const internal::OutboundFrame ours = *internal::EncodeFrame(
      internal::RequestFields{.metadata = metadata, .cancel = true}, internal::MessageRef(std::string_view("body")));
  seeds.push_back(seed(0, 0, {ours.head.bytes.get(), ours.head.size}));
  for (const bool from_client : {true, false}) {
    const internal::OutboundFrame of_stream = *internal::EncodeFrame(
        internal::StreamFields{from_client, 1, {.flags = 1, .credit = 9}}, internal::MessageRef("messages"), {});
    seeds.push_back(seed(from_client ? 0 : kResponses, 0, {of_stream.head.bytes.get(), of_stream.head.size}));
  }
  for (const int32_t id : {internal::kPingCallId, internal::kDrainingCallId, internal::kFarewellCallId}) {
    const internal::OutboundFrame notice =
        *internal::EncodeFrame(internal::ResponseFields{id}, internal::MessageRef(""));
    seeds.push_back(seed(kResponses, 0, {notice.head.bytes.get(), notice.head.size}));
  }
  for (const char* leader : {"", "leader:7000", "[::1]:1,unix:/a,b"}) {
    seeds.push_back(seed(kErrorBodyOnly, 0, internal::ErrorBody(*internal::MakeRedirect(leader), true)));
  }
  wire::ConnectionContext details;
  details.mutable_user()->set_real_user("alice");
  seeds.push_back(
      seed(kErrorBodyOnly, 0, internal::ErrorBody(**internal::MakeApplicationError(100, "Not found: it", details))));
  return seeds;
}

}  // namespace

const Target kFramesTarget = {"frames", FramesSeeds, RunFrames};

}  // namespace krpc::fuzz
