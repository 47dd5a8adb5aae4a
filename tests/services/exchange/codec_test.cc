// Batches to and from sidecars, whole and damaged.
#include "batch/codec.h"

#include "exchange/rows.h"

namespace krpc::test {
namespace {

using exchange::internal::EncodedBatch;
using exchange::internal::Encoder;

// As a receiver does. The bytes are in memory of their exact size.
Result<Batch> DecodeCopy(const Schema& schema, const exchange::BatchHeaderPB& header,
                         const std::vector<std::string>& pieces, bool prefer_in_place) {
  namespace codec = exchange::internal;
  std::vector<Sidecar> sidecars;
  size_t bytes = 0;
  for (const std::string& piece : pieces) {
    const auto copy = std::make_shared<std::vector<char>>(piece.data(), piece.data() + piece.size());
    sidecars.push_back(Sidecar::Share(copy, copy->data(), copy->size()));
    bytes += piece.size();
  }
  KRPC_RETURN_IF_ERROR(codec::CheckHeader(schema, header, bytes));
  const auto decoded =
      codec::Decode(schema, header, sidecars, prefer_in_place && codec::CanDecodeInPlace(header, sidecars));
  if (!decoded.ok()) return decoded.status();
  return decoded->batch;
}

std::string BodyOf(const EncodedBatch& encoded) {
  std::string body;
  for (const Sidecar& sidecar : encoded.sidecars) body += sidecar.view();
  return body;
}

TEST(CodecTest, EveryTypeComesBack) {
  const Schema schema = SchemaOf(AllFormats());
  std::mt19937 random(3);
  const Rows rows = RandomRows(schema, 300, random);
  const Batch batch = BatchOf(schema, rows).Slice(3);
  for (const bool compress : {false, true}) {
    const EncodedBatch encoded = Encoder().Encode(batch, compress);
    EXPECT_EQ(encoded.header.compressed_bytes().empty(), !compress);
    EXPECT_EQ(exchange::internal::ChargeOf(encoded.header), exchange::internal::ChargeOf(batch));
    for (const bool in_place : {false, true}) {
      const Batch decoded = DecodeCopy(schema, encoded.header, {BodyOf(encoded)}, in_place).value();
      EXPECT_TRUE(SameRows(RowsOf(decoded), Part(rows, 3, rows.size())));
    }
  }
}

TEST(CodecTest, MoreLargeBuffersThanSidecarsStillFit) {
  const Schema schema = SchemaOf(std::vector<std::string>(kMaxSidecars / 2 + 10, "c"));
  const std::string values = Pattern(4097);  // Each needs padding, which is another sidecar.
  const Batch batch = Batch::FromBuffers(schema, values.size(), {schema.size(), {values.data()}}, nullptr).value();
  const EncodedBatch encoded = Encoder().Encode(batch, false);
  EXPECT_LE(encoded.sidecars.size(), kMaxSidecars);
  const Batch decoded = exchange::internal::Decode(schema, encoded.header, encoded.sidecars, false)->batch;
  for (size_t i = 0; i < schema.size(); ++i) {
    ASSERT_EQ(std::string_view(static_cast<const char*>(decoded.column(i).buffers.values), values.size()), values);
  }
}

TEST(CodecTest, CompressionIsTriedAgainWhenTheDataChanges) {
  Encoder encoder;
  const Batch noise = BatchOf(Noise(512));
  const Batch zeros = BatchOf(Numbers(512));
  for (int i = 0; i < 50; ++i) EXPECT_EQ(encoder.Encode(noise, true).stored_bytes, noise.bytes());
  int skipped = 0;
  while (skipped < 1000 && encoder.Encode(zeros, true).stored_bytes == zeros.bytes()) ++skipped;
  EXPECT_GT(skipped, 0);
  EXPECT_LE(skipped, 256);
  EXPECT_LT(encoder.Encode(zeros, true).stored_bytes, 100);
}

void DamageAtRandom(exchange::BatchHeaderPB& header, std::vector<std::string>& pieces, std::mt19937& random) {
  const auto near = [&random](uint32_t right) {
    const uint32_t choices[] = {0, right + 1, right - 1, right + 16, right * 2, INT32_MAX, UINT32_MAX};
    return choices[random() % std::size(choices)];
  };
  const auto change_one = [&](google::protobuf::RepeatedField<uint32_t>& sizes) {
    if (sizes.empty()) return sizes.Resize(header.buffer_bytes_size(), random() % 2);
    uint32_t& size = sizes[static_cast<int>(random() % sizes.size())];
    size = near(size);
  };
  std::string& body = pieces.back();
  const size_t at = random() % (body.size() + 1);
  switch (random() % 10) {
    case 0:
      return header.set_rows(near(header.rows()));
    case 1:
      return change_one(*header.mutable_buffer_bytes());
    case 2:
      return change_one(*header.mutable_compressed_bytes());
    case 3:
      return header.mutable_buffer_bytes()->Resize(static_cast<int>(random() % 16), 0);
    case 4:
      return body.resize(at);
    case 5:
      pieces.push_back(body.substr(at));
      return pieces[pieces.size() - 2].resize(at);
    case 6:
      body.replace(at / 4 * 4, 4, *CellOf(near(at)));
      return;
    default:
      if (at < body.size()) body[at] = static_cast<char>(random());
  }
}

// The sanitizer is the judge of the reads. A batch that is accepted must also pass the checks of an import.
TEST(CodecTest, DamagedBatchIsRefusedOrSafeToRead) {
  const std::vector<std::string> formats = AllFormats();
  int refused = 0;
  int accepted = 0;
  for (unsigned seed = 0; seed < 60; ++seed) {
    std::mt19937 random(seed);
    const Schema schema = SchemaOf({seed % 3 == 0 ? "Z" : "u", formats[random() % formats.size()], "b"});
    const Batch batch = BatchOf(schema, RandomRows(schema, 1 + random() % 100, random));
    const EncodedBatch encoded = Encoder().Encode(batch, seed % 2 == 0);
    for (int round = 0; round < 100; ++round) {
      exchange::BatchHeaderPB header = encoded.header;
      std::vector<std::string> pieces = {BodyOf(encoded)};
      for (size_t flaws = 1 + random() % 2; flaws > 0; --flaws) DamageAtRandom(header, pieces, random);
      if (exchange::internal::ChargeOf(header) > 1 << 20) header.set_rows(0);  // A receiver has a limit too.
      const Result<Batch> decoded = DecodeCopy(schema, header, pieces, round % 2 == 0);
      ++(decoded.ok() ? accepted : refused);
      if (!decoded.ok()) {
        ASSERT_TRUE(Failed(decoded, StatusCode::kCorruption)) << "seed " << seed;
        continue;
      }
      ASSERT_EQ(RowsOf(*decoded).size(), header.rows());
      ArrowArray array;
      decoded->Export(&array);
      ASSERT_TRUE(Succeeded(Batch::Import(schema, &array))) << "seed " << seed;
    }
  }
  EXPECT_GT(refused, 1000);
  EXPECT_GT(accepted, 300);
}

}  // namespace
}  // namespace krpc::test
