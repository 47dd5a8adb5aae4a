#include <krpc/compression.h>

#include <random>

#include "support/checks.h"
#include "support/raw_frame.h"
#include "wire/krpc/frame_reader.h"
#include "wire/krpc/frame_writer.h"

namespace krpc::test {
namespace {

class CompressedFramingTest : public testing::TestWithParam<const Codec*> {
 protected:
  using Event = internal::FrameEvent;

  CompressedFramingTest() { reader_.SetCodec(GetParam()); }

  // Half of each 200 bytes are noise.
  static std::string Compressible(size_t size) {
    std::string bytes = Noise(size);
    for (size_t i = 0; i < size; ++i) bytes[i] = i % 200 < 100 ? 'x' : bytes[i];
    return bytes;
  }

  static std::string Noise(size_t size) {
    std::minstd_rand random(size);
    std::string bytes(size, '\0');
    for (char& byte : bytes) byte = static_cast<char>(random() >> 8);
    return bytes;
  }

  static std::string Encoded(std::string_view message, std::span<const Sidecar> sidecars = {},
                             size_t limit = internal::kLargestFrame) {
    const internal::OutboundFrame frame = *internal::EncodeFrame(
        internal::ResponseFields{.call_id = 1, .codec = GetParam()}, internal::MessageRef(message), sidecars, limit);
    std::string bytes(frame.head.bytes.get(), frame.head.size);
    for (const Sidecar& sidecar : frame.sidecars) bytes += sidecar.view();
    return bytes;
  }

  // Gives the reader pieces of up to `most` bytes, until it has an event.
  Result<Event> Read(std::string_view& stream, size_t most = SIZE_MAX) {
    while (true) {
      const size_t size = std::min(stream.size(), 1 + random_() % most);
      const std::vector<char> copy(stream.begin(), stream.begin() + size);  // So that a read past its end is seen.
      std::string_view piece(copy.data(), size);
      Result<Event> event = reader_.Next(piece);
      stream.remove_prefix(size - piece.size());
      if (!event.ok() || *event != Event::kNeedMore || stream.empty()) return event;
    }
  }

  Status FailureOf(std::string_view stream) {
    internal::FrameReader<wire::ResponseHeader> fresh(kLimit, pool_);
    fresh.SetCodec(GetParam());
    return fresh.Next(stream).status();
  }

  static constexpr size_t kLimit = 1 << 20;

  std::mt19937_64 random_{1};
  std::shared_ptr<internal::BufferPool> pool_ = std::make_shared<internal::BufferPool>(kLimit);
  internal::FrameReader<wire::ResponseHeader> reader_{kLimit, pool_};
};

INSTANTIATE_TEST_SUITE_P(Codecs, CompressedFramingTest, testing::Values(Lz4(), Zstd()),
                         [](const auto& info) { return std::string(info.param->name); });

TEST_P(CompressedFramingTest, AnyPartsComeBackHoweverTheStreamIsSplit) {
  const std::vector<size_t> sizes{0, 1, 700, 65'535, 65'536, 65'537};
  for (const size_t most : {1, 3, 1000, 1000, 1000, 70'000, 70'000, 1 << 20}) {
    const std::string message = Compressible(sizes[random_() % sizes.size()]);
    // The noise is a block or more that must be stored as it is.
    std::vector sidecars{Sidecar::FromString(Noise(most > 3 ? 140'000 : 9)),
                         Sidecar::FromString(std::string(most > 3 ? 200'000 : 70'000, 'z'))};
    for (int i = 0; i < 3; ++i) sidecars.push_back(Sidecar::FromString(Compressible(sizes[random_() % sizes.size()])));
    std::ranges::shuffle(sidecars, random_);

    const std::string bytes = Encoded(message, sidecars);
    std::string_view stream = bytes;
    ASSERT_EQ(*Read(stream, most), Event::kFrame);
    EXPECT_TRUE(stream.empty());
    const internal::Payload payload = reader_.TakePayload();
    EXPECT_LT(bytes.size(), payload.size() - 60'000);
    EXPECT_TRUE(payload.message() == message);
    EXPECT_TRUE(std::ranges::equal(payload.sidecars(), sidecars, {}, &Sidecar::view, &Sidecar::view));
    EXPECT_EQ(reinterpret_cast<uintptr_t>(payload.sidecars()[0].data()) % kSidecarAlignment, 0);
  }
  EXPECT_EQ(pool_->bytes_in_use(), 0);
}

TEST_P(CompressedFramingTest, WhatIsSmallOrHardlyShrinksGoesAsItIs) {
  for (const std::string& body : {std::string(1023, 'x'), Noise(100'000), Noise(90'000) + std::string(10'000, 'x')}) {
    EXPECT_TRUE(Encoded(body) == Frame(Field(1, 1), body));
  }
  EXPECT_LT(Encoded(std::string(1024, 'x')).size(), 100);
}

TEST_P(CompressedFramingTest, AFrameThatFitsTheLimitPlainIsNeverRefusedCompressed) {
  for (size_t size = kLimit - 20; size <= kLimit - 10; ++size) {
    const std::string bytes = Encoded(std::string(size, 'x'), {}, kLimit);
    std::string_view stream = bytes;
    ASSERT_EQ(*Read(stream), Event::kFrame) << size;
    EXPECT_EQ(reader_.TakePayload().size(), size);
  }
}

TEST_P(CompressedFramingTest, AFrameThatWouldBeOverTheLimitIsPassedOverUnopened) {
  const std::string bytes = Encoded(std::string(kLimit, 'x')) + Encoded(Compressible(5000));
  std::string_view stream = bytes;
  ASSERT_EQ(*Read(stream), Event::kTooLarge);
  EXPECT_EQ(pool_->bytes_in_use(), 0);
  ASSERT_EQ(*Read(stream, 50), Event::kFrame);
  EXPECT_TRUE(reader_.TakePayload().message() == Compressible(5000));
}

TEST_P(CompressedFramingTest, DecompressingStopsWhenTheBudgetIsSpent) {
  const std::string large = Compressible(900'000);
  for (const bool goes_on : {false, true}) {
    const std::string bytes = Encoded(large) + Encoded("next");
    std::string_view start = std::string_view(bytes).substr(0, 1000);
    std::string_view rest = std::string_view(bytes).substr(1000);
    ASSERT_EQ(*Read(start), Event::kNeedMore);
    pool_->Charge(kLimit);
    ASSERT_EQ(*Read(rest, 5000), Event::kNeedsRoom);
    EXPECT_LT(reader_.bytes_counted(), 400'000);
    pool_->Charge(-static_cast<ptrdiff_t>(kLimit));
    if (goes_on) {
      reader_.AllowBody(/*over_budget=*/false);
      ASSERT_EQ(*Read(rest, 5000), Event::kFrame);
      EXPECT_TRUE(reader_.TakePayload().message() == large);
    } else {
      reader_.SkipBody();
    }
    ASSERT_EQ(*Read(rest, 5000), Event::kFrame);
    EXPECT_EQ(reader_.TakePayload().message(), "next");
    EXPECT_EQ(pool_->bytes_in_use(), 0);
  }
}

TEST_P(CompressedFramingTest, EachMalformedBodyHasItsReason) {
  std::string block(100, '\0');
  block.resize(GetParam()->compress(std::string(2000, 'x'), block));
  const std::string body = std::string{'\0', static_cast<char>(block.size())} + block;
  const auto fails = [this](int64_t plain_size, const std::string& bytes, std::string_view words) {
    return Failed(FailureOf(Frame(Field(1, 1) + Field(1040, plain_size), bytes)), StatusCode::kCorruption, words);
  };
  EXPECT_TRUE(Succeeded(FailureOf(Frame(Field(1, 1) + Field(1040, 2000), body))));
  EXPECT_TRUE(fails(1999, body, "cannot decompress"));
  EXPECT_TRUE(fails(2001, body, "cannot decompress"));
  EXPECT_TRUE(fails(2000, body + "x", "too long"));
  EXPECT_TRUE(fails(2000, body.substr(0, body.size() - 1), "too short"));
  EXPECT_TRUE(fails(2000, std::string(2, '\0'), "too short"));
  EXPECT_TRUE(fails(2000, "", "too short"));
  EXPECT_TRUE(fails(3, body, "no smaller"));

  reader_.SetCodec(nullptr);
  const std::string unasked = Encoded(std::string(2000, 'x'));
  std::string_view stream = unasked;
  EXPECT_TRUE(Failed(Read(stream), StatusCode::kCorruption, "no codec was agreed"));
}

TEST_P(CompressedFramingTest, DamageIsRefusedOrReadAndLeaksNothing) {
  const std::string whole = Encoded(std::string(70'000, 'x') + Compressible(1000));
  int refused = 0;
  for (int i = 0; i < 1000; ++i) {
    std::string damaged = whole;
    damaged[random_() % (i % 2 == 0 ? 40 : damaged.size())] = static_cast<char>(random_());
    refused += FailureOf(damaged).IsCorruption() ? 1 : 0;
    ASSERT_EQ(pool_->bytes_in_use(), 0);
  }
  EXPECT_GT(refused, 100);
}

}  // namespace
}  // namespace krpc::test
