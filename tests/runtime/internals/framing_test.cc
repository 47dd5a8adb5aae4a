#include <random>

#include "support/checks.h"
#include "support/raw_frame.h"
#include "wire/krpc/frame_reader.h"
#include "wire/krpc/frame_writer.h"

namespace krpc::test {
namespace {

using internal::BufferPool;
using internal::EncodeFrame;
using internal::FrameEvent;
using internal::kLargestFrame;
using internal::MessageRef;
using internal::OutboundFrame;
using internal::Payload;
using internal::RequestFields;
using internal::ResponseFields;
using Reader = internal::FrameReader<wire::RequestHeader>;

std::string BytesOf(const Result<OutboundFrame>& frame) {
  std::string bytes(frame->head.bytes.get(), frame->head.size);
  for (const Sidecar& sidecar : frame->sidecars) bytes += sidecar.view();
  EXPECT_EQ(bytes.size(), frame->size);
  return bytes;
}

// Gives `piece` to the reader, as a socket would if `in_place`, and collects the frames that it completes.
Status Feed(Reader& reader, std::string_view piece, bool in_place, std::vector<std::pair<int, Payload>>& frames) {
  if (const std::span<char> space = reader.body_space(); in_place && !space.empty()) {
    const size_t copied = piece.copy(space.data(), space.size());
    reader.Filled(copied);
    piece.remove_prefix(copied);
  }
  while (true) {
    const Result<FrameEvent> event = reader.Next(piece);
    if (!event.ok() || *event != FrameEvent::kFrame) return event.status();
    frames.emplace_back(reader.header().call_id(), reader.TakePayload());
  }
}

class FramingTest : public testing::Test {
 protected:
  std::shared_ptr<BufferPool> pool_ = std::make_shared<BufferPool>();
  std::vector<std::pair<int, Payload>> frames_;
};

TEST_F(FramingTest, WritesEveryFieldWithItsNumber) {
  const std::vector<uint32_t> features{1, UINT32_MAX};
  const RequestId id{"c", 300, -1, 0};
  const std::vector sidecars{Sidecar::FromString("ab"), Sidecar(), Sidecar::FromString("c")};
  const RequestFields fields{INT32_MAX, "krpc.test.TestService", "M", 5000, features, &id};
  EXPECT_EQ(BytesOf(EncodeFrame(fields, MessageRef("m"), sidecars)),
            Frame(CallHeader(INT32_MAX, "M") + Field(10, 5000) + Field(11, 1) + Field(11, UINT32_MAX) +
                      Field(15, Field(1, "c") + Field(2, 300) + Field(3, -1) + Field(4, int64_t{0})) + Field(16, 1) +
                      Field(16, 3) + Field(16, 3),
                  "mabc"));
  EXPECT_EQ(BytesOf(EncodeFrame(ResponseFields{-33, true}, MessageRef(""), std::span(sidecars).first(1))),
            Frame(Field(1, -33) + Field(2, 1) + Field(3, int64_t{0}), "ab"));
  EXPECT_EQ(EncodeFrame(fields, MessageRef(""), sidecars)->sidecars.at(0).data(), sidecars[0].data());
}

TEST_F(FramingTest, BulkDataIsKeptFromTheDistancesAtWhichCopiesAreSlow) {
  const auto source = std::make_shared<const std::string>(Pattern(40'000));
  const auto distance = [](uintptr_t to, uintptr_t from) { return (to - from) % 4096; };
  Reader reader(kLargestFrame, pool_);
  int padded = 0;
  for (size_t shift = 0; shift < 4096; shift += 7) {
    const Sidecar bulk = Sidecar::Share(source, source->data() + shift, 32'000);
    const std::string plain = BytesOf(EncodeFrame(RequestFields{.call_id = 1}, MessageRef("m"), {&bulk, 1}));
    const std::string frame =
        BytesOf(EncodeFrame(RequestFields{.call_id = 1, .may_pad = true}, MessageRef("m"), {&bulk, 1}));
    ASSERT_EQ(plain, Frame(Field(3, 1) + Field(16, 1), "m" + std::string(bulk.view())));
    padded += frame != plain ? 1 : 0;
    const size_t offset = frame.size() - bulk.size();
    EXPECT_GE(distance(offset, reinterpret_cast<uintptr_t>(bulk.data())), 32U);

    ASSERT_TRUE(Feed(reader, frame, /*in_place=*/false, frames_).ok());
    const Result<Sidecar> received = frames_.back().second.GetSidecar(0);
    ASSERT_EQ(received->view(), bulk.view());
    EXPECT_GE(distance(reinterpret_cast<uintptr_t>(received->data()) - 1, offset), 31U);
    if (frames_.size() == 16) frames_.clear();
  }
  EXPECT_THAT(padded, testing::AllOf(testing::Gt(0), testing::Lt(20)));
}

// Kudu c4db6521e.
TEST_F(FramingTest, HoweverAStreamIsSplitItGivesTheSameAlignedFrames) {
  const Sidecar source = Sidecar::FromString(Pattern(1 << 18));
  for (unsigned seed = 1; seed <= 90; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    const unsigned largest_piece = std::array{1, 9, 70'000}[seed % 3];
    const auto some_bytes = [&] {
      return source.Slice(random() % 999, random() % (1 << random() % (largest_piece > 9 ? 18 : 9)));
    };

    std::vector<std::vector<Sidecar>> sent(6);  // Each frame's message, then its sidecars.
    std::string stream;
    for (int id = 0; std::vector<Sidecar> & parts : sent) {
      std::generate_n(std::back_inserter(parts), 1 + random() % 4, some_bytes);
      const std::string method(random() % 200, 'm');
      stream += BytesOf(
          EncodeFrame(RequestFields{id++, "s", method}, MessageRef(parts[0].view()), std::span(parts).subspan(1)));
    }

    Reader reader(kLargestFrame, pool_);
    for (std::string_view rest = stream; !rest.empty();) {
      const std::string piece(rest.substr(0, 1 + random() % largest_piece));  // A copy, so that reading past it shows.
      ASSERT_TRUE(Feed(reader, piece, random() % 2 == 0, frames_).ok());
      rest.remove_prefix(piece.size());
    }

    ASSERT_EQ(frames_.size(), sent.size());
    for (int id = 0; const auto& [call_id, payload] : frames_) {
      const std::span<const Sidecar> parts = sent[id];
      EXPECT_EQ(call_id, id++);
      EXPECT_TRUE(payload.message() == parts[0].view());
      ASSERT_TRUE(std::ranges::equal(payload.sidecars(), parts.subspan(1), {}, &Sidecar::view, &Sidecar::view));
      EXPECT_TRUE(parts.size() == 1 || reinterpret_cast<uintptr_t>(payload.sidecars()[0].data()) % 64 == 0);
    }
    frames_.clear();
    EXPECT_EQ(pool_->bytes_in_use(), 0);
  }
}

TEST_F(FramingTest, AHeaderIsWhatProtobufMakesOfItWhateverCameBefore) {
  const std::string method = Field(6, Field(1, "s") + Field(2, "m"));
  const std::array<std::string, 7> tails{"",
                                         method,
                                         method + Field(10, 5),
                                         method + Field(3, 7),  // A second id, which wins.
                                         method + Field(11, 1) + Field(2000, "unknown"),
                                         method + Field(1001, Field(1, "k") + Field(2, Pattern(300))),
                                         Field(6, Field(1, "no method's name"))};
  std::mt19937 random(1);
  auto reader = std::make_unique<Reader>(kLargestFrame, pool_);
  for (int round = 0; round < 2000; ++round) {
    const std::string id = Field(3, std::array<int64_t, 6>{0, 7, 300, INT32_MAX, int64_t{1} << 32, -33}[random() % 6]);
    const std::string& tail = tails[random() % tails.size()];
    const std::string bytes = random() % 8 == 0 ? tail + id : id + tail;
    wire::RequestHeader expected;
    const bool valid = expected.ParsePartialFromString(bytes) && expected.IsInitialized();
    const std::string frame = Frame(bytes, "");
    std::string_view input = frame;
    ASSERT_EQ(reader->Next(input).ok(), valid) << round;
    if (valid) {
      ASSERT_EQ(reader->header().SerializeAsString(), expected.SerializeAsString()) << round;
      reader->TakePayload();
    } else {
      reader = std::make_unique<Reader>(kLargestFrame, pool_);
    }
  }
}

TEST_F(FramingTest, ALargeHeadIsMadeInABlockThatWasReturned) {
  const std::string message = Pattern(100'000);
  const auto encode = [&](size_t size) {
    return *EncodeFrame(ResponseFields{}, MessageRef(std::string_view{message}.substr(0, size)), {}, kLargestFrame,
                        pool_.get());
  };
  OutboundFrame first = encode(99'000);
  const void* const block = first.head.bytes.get();
  pool_->Return(std::move(first.head));
  OutboundFrame second = encode(100'000);
  EXPECT_EQ(second.head.bytes.get(), block);
  EXPECT_TRUE(BytesOf(std::move(second)) == Frame(Field(1, int64_t{0}), message));
}

TEST_F(FramingTest, AMalformedFrameIsRefusedWholeOrInPieces) {
  for (const MalformedFrame& frame : MalformedFrames(CallHeader(0, "M"), 16)) {
    for (const size_t piece : {frame.bytes.size(), size_t{1}}) {
      Reader reader(1 << 20, pool_);
      Status status;
      for (size_t at = 0; status.ok() && at < frame.bytes.size(); at += piece) {
        status = Feed(reader, frame.bytes.substr(at, piece), false, frames_);
      }
      EXPECT_TRUE(Failed(status, StatusCode::kCorruption)) << frame.flaw;
    }
  }
  EXPECT_TRUE(frames_.empty());
}

TEST_F(FramingTest, MemoryFollowsTheBytesReceivedNotThosePromised) {
  {
    Reader reader(kLargestFrame, pool_);
    ASSERT_TRUE(Succeeded(Feed(reader, Preamble(CallHeader(0, "M"), 2'000'000'000), false, frames_)));
    const std::string piece(5000, 'x');
    for (size_t received = 0; received < 4'000'000; received += piece.size()) {
      ASSERT_GE(pool_->bytes_in_use(), received);
      ASSERT_LE(pool_->bytes_in_use(), 4096 + 5 * received);
      ASSERT_TRUE(Feed(reader, piece, true, frames_).ok());
    }
  }
  EXPECT_EQ(pool_->bytes_in_use(), 0);
}

TEST_F(FramingTest, ALongHeaderCountsWhileItIsHeldAndLeavesNothingBehind) {
  const std::string frame = Frame(CallHeader(0, "M") + Field(1001, Field(1, "") + Field(2, Pattern(90'000))), "x");
  Reader reader(kLargestFrame, pool_);
  ASSERT_TRUE(Succeeded(Feed(reader, frame.substr(0, 50'000), false, frames_)));
  EXPECT_GE(pool_->bytes_in_use(), 50'000);
  ASSERT_TRUE(Succeeded(Feed(reader, frame.substr(50'000), false, frames_)));
  EXPECT_GE(pool_->bytes_in_use(), 90'000);
  frames_.clear();
  EXPECT_EQ(pool_->bytes_in_use(), 0);
  EXPECT_EQ(reader.header().metadata().Capacity(), 0);
}

TEST_F(FramingTest, ALargeFrameAfterAnotherIsReadInPlace) {
  Reader reader(kLargestFrame, pool_);
  const std::string body = Pattern(1 << 20);
  const std::string preamble = Preamble(CallHeader(0, "M") + Field(16, 3), body.size());
  ASSERT_TRUE(Succeeded(Feed(reader, preamble + body + preamble, false, frames_)));
  const std::span<char> space = reader.body_space();
  EXPECT_EQ(space.size(), body.size());
  ASSERT_TRUE(Succeeded(Feed(reader, body, true, frames_)));
  EXPECT_EQ(static_cast<const void*>(frames_.at(1).second.sidecars().at(0).data()), space.data() + 3);
}

TEST_F(FramingTest, OverBudgetABodyIsSkippedOrAllowedAndTheStreamGoesOn) {
  Reader reader(kLargestFrame, std::make_shared<BufferPool>(0));
  const std::string stream = CallFrame(1, "M", Pattern(5000)) + CallFrame(2, "M", "allowed");
  std::string_view input = stream;
  EXPECT_EQ(*reader.Next(input), FrameEvent::kNeedsRoom);
  EXPECT_EQ(reader.header().call_id(), 1);
  reader.SkipBody();
  EXPECT_EQ(*reader.Next(input), FrameEvent::kNeedsRoom);
  reader.AllowBody(/*over_budget=*/true);
  ASSERT_EQ(*reader.Next(input), FrameEvent::kFrame);
  EXPECT_EQ(reader.TakePayload().message(), Field(1, "allowed"));
}

// KUDU-2305. The sidecars are never read, so they need no memory.
TEST_F(FramingTest, NoLengthWrapsAroundTheLargestFrame) {
  const auto encode = [](std::initializer_list<size_t> sizes) {
    std::vector<Sidecar> sidecars;
    for (const size_t size : sizes) sidecars.push_back(Sidecar::Borrow("", size));
    return EncodeFrame(RequestFields{0, "s", "m"}, MessageRef("message"), sidecars);
  };
  constexpr size_t kGiB = size_t{1} << 30;
  const size_t room = kLargestFrame - encode({kGiB, kGiB / 2})->head.size - kGiB;

  const Result<OutboundFrame> largest = encode({kGiB, room});
  ASSERT_TRUE(Succeeded(largest));
  EXPECT_EQ(largest->size, INT32_MAX);
  const std::string_view head(largest->head.bytes.get(), largest->head.size);
  Reader reader(kLargestFrame, pool_);
  EXPECT_TRUE(Succeeded(Feed(reader, head, false, frames_)));
  EXPECT_EQ(reader.body_size(), 7 + kGiB + room);
  Reader smaller(kLargestFrame - 1, pool_);
  EXPECT_TRUE(Failed(Feed(smaller, head, false, frames_), StatusCode::kCorruption, "max_frame_bytes"));

  for (const auto& over : {encode({kGiB, room + 1}), encode({kGiB, kGiB - 1}), encode({2 * kGiB, 2 * kGiB}),
                           encode({SIZE_MAX, 1}), encode({SIZE_MAX / 2, SIZE_MAX / 2, 2})}) {
    EXPECT_TRUE(Failed(over, StatusCode::kInvalidArgument, "max_frame_bytes"));
  }
}

}  // namespace
}  // namespace krpc::test
