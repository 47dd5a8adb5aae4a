// The exchange's decoder. An input is a seed for the schema, the size of the header, the header, and then the body.
// A batch that is accepted must be safe to read, hash and copy, and must pass the checks of an import.
#include <algorithm>
#include <memory>

#include "batch/dictionaries.h"
#include "batch/hash.h"
#include "exchange/arrays.h"
#include "target.h"

namespace krpc::fuzz {
namespace {

namespace codec = exchange::internal;
using exchange::Batch;
using exchange::Schema;

constexpr size_t kSchemas = 256;

const Schema& SchemaFor(uint8_t seed) {
  static const std::vector<Schema> schemas = [] {
    std::vector<Schema> all;
    for (std::mt19937 random; all.size() < kSchemas;) all.push_back(*Schema::Create({test::RandomField(random, 2)}));
    return all;
  }();
  return schemas[seed];
}

// Rows that take no bytes can be many, and only slow the fuzzer.
bool HasFewRows(const exchange::BatchHeaderPB& header) {
  const auto few = [](size_t rows) { return rows <= 4096; };
  return few(header.rows()) && std::ranges::all_of(header.child_rows(), few) &&
         std::ranges::all_of(header.dictionaries(), [](const auto& sent) { return HasFewRows(sent.values()); });
}

void CheckUsable(const Batch& batch) {
  const std::vector<std::string> texts = test::TextsOf(batch);
  std::vector<uint64_t> hashes(batch.rows());
  codec::HashColumn(batch.column(0), 0, hashes);
  ArrowArray record;
  batch.Slice(1).Export(&record);
  const Result<Batch> rest = Batch::Import(batch.schema(), &record);
  FUZZ_CHECK(rest.ok());
  const Batch copy = codec::Unpack(batch.schema(), *codec::Pack(*rest));
  FUZZ_CHECK(std::ranges::equal(test::TextsOf(copy), std::span(texts).subspan(1)));
}

void RunBatch(std::string_view input) {
  const Schema& schema = SchemaFor(TakeByte(input));
  const size_t header_bytes = TakeByte(input);
  exchange::BatchHeaderPB header;
  if (header_bytes > input.size() || !header.ParseFromArray(input.data(), static_cast<int>(header_bytes))) return;
  const auto body = std::make_shared<std::vector<char>>(input.begin() + header_bytes, input.end());
  const Sidecar sidecars[] = {Sidecar::Share(body, body->data(), body->size())};
  if (const Status checked = codec::CheckHeader(schema, header, body->size()); !checked.ok()) {
    return CheckFitForLog(checked);
  }
  if (codec::ChargeOf(header) > 1 << 20) return;  // A receiver has a limit too.
  Result<codec::Decoded> decoded = codec::Decode(schema, header, sidecars, codec::CanDecodeInPlace(header, sidecars));
  std::vector<codec::Dictionary> dictionaries;
  const Status bound = decoded.ok() ? decoded->bindings.Bind(dictionaries) : decoded.status();
  if (!bound.ok()) return CheckFitForLog(bound);
  if (HasFewRows(header)) CheckUsable(decoded->batch);
}

std::vector<std::string> BatchSeeds(const std::vector<Capture>& /*captures*/) {
  std::vector<std::string> seeds;
  std::mt19937 random;
  for (size_t seed = 0; seed < kSchemas; ++seed) {
    const Schema& schema = SchemaFor(seed);
    ArrowArray record = test::RecordOf({test::RandomArray(schema.field(0), 1 + seed % 20, random, seed)});
    const codec::Packed packed = *codec::Pack(*Batch::Import(schema, &record));
    const bool compress = seed % 4 == 0;
    codec::SentDictionaries sent(1);
    const codec::EncodedBatch encoded =
        codec::Encoder().Encode(packed, compress, *sent.Update(0, packed.dictionaries, compress));
    const std::string header = encoded.header.SerializeAsString();
    std::string& input =
        seeds.emplace_back(std::string{static_cast<char>(seed), static_cast<char>(header.size())} + header);
    for (const Sidecar& sidecar : encoded.sidecars) input += sidecar.view();
  }
  return seeds;
}

}  // namespace

const Target kBatchTarget = {"batch", BatchSeeds, RunBatch};

}  // namespace krpc::fuzz
