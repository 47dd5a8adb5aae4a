// Calls and streams between peers that compress. internals/compressed_framing_test.cc has the format.
#include <krpc/compression.h>
#include <krpc/stats.h>

#include "call/codec.h"
#include "pipes_fixture.h"

namespace krpc::test {
namespace {

std::atomic<size_t> bytes_decompressed = 0;

// Zstandard, with a count of what it has given on both sides.
const Codec* CountingCodec() {
  static const Codec kCounting{Zstd()->id, Zstd()->name, Zstd()->compress,
                               [](std::string_view packed, std::span<char> out) {
                                 bytes_decompressed += out.size();
                                 return Zstd()->decompress(packed, out);
                               }};
  return &kCounting;
}

class Compressing : public PipesTest {
 protected:
  Compressing() {
    server_options_.compression = {Lz4(), CountingCodec()};
    proxy_options_.compression = CountingCodec();
    bytes_decompressed = 0;
  }

  static std::string Prose(size_t size) {
    std::string text;
    while (text.size() < size) text += "line " + std::to_string(text.size()) + " of a text that repeats itself\n";
    return text.substr(0, size);
  }

  std::vector<std::string> CodecsInUse() const {
    std::vector<std::string> names;
    for (const ClientStats::Connection& it : client_->GetStats().connections) names.push_back(it.compression);
    return names;
  }
};

TEST_F(Compressing, MessagesAndSidecarsShrinkBothWays) {
  StartPipes();
  const std::string borrowed = Prose(300'000);
  const std::vector sidecars{Sidecar::Borrow(borrowed.data(), borrowed.size()), Sidecar(), Sidecar::FromString("end")};
  std::vector<Sidecar> returned;
  const Request request = Text(Prose(5000));
  EXPECT_EQ(TextOf(proxy_->Echo(request, {.sidecars = sidecars, .response_sidecars = &returned})), request.text());
  EXPECT_TRUE(std::ranges::equal(returned, sidecars, {}, &Sidecar::view, &Sidecar::view));
  EXPECT_EQ(bytes_decompressed, 2 * (request.ByteSizeLong() + 300'003));
}

TEST_F(Compressing, StreamsShrinkBothWays) {
  StartPipes();
  Duplex<Item, Item> stream = OpenMirror();
  for (const size_t size : {2000, 30'000, 1'000'000}) {
    const std::vector sidecars{Sidecar::FromString(Prose(size))};
    std::vector<Sidecar> returned;
    ASSERT_TRUE(Succeeded(stream.writer.Write(ItemOf(1, Prose(size)), sidecars)));
    const Next next = stream.reader.Next(&returned);
    ASSERT_EQ(Shown(next), "1");
    EXPECT_TRUE((*next)->text() == Prose(size) && returned.at(0).view() == Prose(size));
  }
  EXPECT_GT(bytes_decompressed, 4 * 1'032'000);
}

TEST_F(Compressing, EachProxyGetsTheCodecThatItAsksFor) {
  StartPipes();
  for (const Codec* codec : {Lz4(), CountingCodec(), static_cast<const Codec*>(nullptr)}) {
    const TestServiceProxy proxy(*client_, server_->address(), {.compression = codec});
    EXPECT_EQ(TextOf(proxy.Echo(Text(Prose(5000)))), Prose(5000));
  }
  EXPECT_THAT(CodecsInUse(), testing::UnorderedElementsAre("lz4", "zstd", ""));
}

TEST_F(Compressing, AServerWithoutTheCodecIsCalledPlainly) {
  server_options_.compression = {Lz4(), nullptr};
  StartPipes();
  EXPECT_EQ(TextOf(proxy_->Echo(Text(Prose(5000)))), Prose(5000));
  EXPECT_THAT(CodecsInUse(), testing::ElementsAre(""));
  EXPECT_EQ(bytes_decompressed, 0);
}

TEST_F(Compressing, LimitsApplyToThePlainBytes) {
  server_options_.max_frame_bytes = 100'000;
  proxy_options_.single_lane = true;
  StartPipes();
  const Address first = ConnectionOf(*proxy_);
  EXPECT_TRUE(Failed(proxy_->Echo(Text(std::string(100'000, 'x'))), RpcErrorCode::kInvalidRequest, Execution::kNotRun,
                     "max_frame_bytes"));
  EXPECT_EQ(bytes_decompressed, 0);
  EXPECT_EQ(ConnectionOf(*proxy_), first);
}

TEST_F(Compressing, SmallFramesCannotFillTheServersMemory) {
  server_options_.max_memory_bytes_per_connection = 1 << 20;
  StartPipes();
  const std::vector sidecars{Sidecar::FromString(std::string(50'000, 'x'))};
  std::vector<Call> calls;
  while (calls.size() < 100) calls.push_back(proxy_->HoldAsync(Text(), {.sidecars = sidecars}));
  EXPECT_TRUE(Failed(calls.back().Get(), RpcErrorCode::kServerTooBusy, Execution::kNotRun, "max_memory_bytes"));
  EXPECT_GT(bytes_decompressed, 500'000);
  EXPECT_LT(bytes_decompressed, 1'200'000);
}

}  // namespace
}  // namespace krpc::test
