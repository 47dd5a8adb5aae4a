#include <lz4.h>

#include <algorithm>
#include <utility>

#include "batch/codec.h"

namespace krpc::exchange::internal {
namespace {

// A buffer this small is copied together with its neighbours, as a sidecar of its own would cost more.
constexpr size_t kSmallestSidecar = 4096;
// Each may be followed by one of small buffers and padding.
constexpr size_t kMostSharedBuffers = kMaxSidecars / 2 - 1;

constexpr size_t kSmallestCompressed = 256;
constexpr unsigned kMostSkips = 256;

}  // namespace

// Puts buffers end to end in as few sidecars as pays.
class Encoder::Writer {
 public:
  BatchHeaderPB& header() { return encoded_.header; }

  // `is_copy` says that the bytes are not in the batch's own memory.
  void Add(Sidecar bytes, bool is_copy) {
    if (bytes.size() < kSmallestSidecar || ++shared_buffers_ > kMostSharedBuffers) return Copy(bytes.view());
    EndSmallBuffers();
    encoded_.stored_bytes += bytes.size();
    if (is_copy) encoded_.copied_bytes += bytes.size();
    encoded_.sidecars.push_back(std::move(bytes));
  }

  void AddCompressed(Sidecar bytes, size_t index) {
    auto& sizes = *header().mutable_compressed_bytes();
    sizes.Resize(static_cast<int>(index), 0);
    sizes.Add(bytes.size());
    Add(std::move(bytes), /*is_copy=*/true);
  }

  void Copy(std::string_view bytes) {
    small_buffers_ += bytes;
    encoded_.stored_bytes += bytes.size();
    encoded_.copied_bytes += bytes.size();
  }

  void Pad() {
    static constexpr char kZeros[kBufferAlignment] = {};
    Copy({kZeros, Padded(encoded_.stored_bytes) - encoded_.stored_bytes});
  }

  EncodedBatch Finish(std::span<const EncodedDictionary> dictionaries) {
    if (!header().compressed_bytes().empty())
      header().mutable_compressed_bytes()->Resize(header().buffer_bytes_size(), 0);
    for (const auto& [number, values] : dictionaries) {
      DictionaryPB& dictionary = *header().add_dictionaries();
      dictionary.set_number(number);
      *dictionary.mutable_values() = values->header;
      for (const Sidecar& sidecar : values->sidecars) Add(sidecar, /*is_copy=*/false);
    }
    EndSmallBuffers();
    return std::move(encoded_);
  }

 private:
  void EndSmallBuffers() {
    if (!small_buffers_.empty()) encoded_.sidecars.push_back(Sidecar::FromString(std::exchange(small_buffers_, {})));
  }

  EncodedBatch encoded_;
  std::string small_buffers_;
  size_t shared_buffers_ = 0;
};

Sidecar Encoder::Compress(std::string_view buffer, size_t index) {
  if (index >= histories_.size()) histories_.resize(index + 1);
  History& history = histories_[index];
  if (history.skips_left > 0) {
    --history.skips_left;
    return {};
  }
  // It must save an eighth. LZ4 gives up when its output does not fit.
  const size_t worthwhile = buffer.size() - buffer.size() / 8;
  if (scratch_.size() < worthwhile) scratch_.resize(worthwhile);
  const int size = LZ4_compress_default(buffer.data(), scratch_.data(), int(buffer.size()), int(worthwhile));
  if (size > 0) {
    history = {};
    return Sidecar::FromString(std::string(scratch_.data(), size));
  }
  history.skips_left = history.next_skips;
  history.next_skips = std::min(2 * history.next_skips, kMostSkips);
  return {};
}

void Encoder::AddColumn(const Column& column, const std::shared_ptr<const void>& owner, bool compress, Writer& writer) {
  for (const std::string_view buffer : BuffersOf(column)) {
    const size_t index = writer.header().buffer_bytes_size();
    writer.header().add_buffer_bytes(buffer.size());
    if (buffer.empty()) continue;
    Sidecar compressed = compress && buffer.size() >= kSmallestCompressed ? Compress(buffer, index) : Sidecar();
    if (compressed.empty()) {
      writer.Add(Sidecar::Share(owner, buffer.data(), buffer.size()), /*is_copy=*/false);
    } else {
      writer.AddCompressed(std::move(compressed), index);
    }
    writer.Pad();
  }
  for (const Column& child : column.children()) {
    writer.header().add_child_rows(child.rows);
    AddColumn(child, owner, compress, writer);
  }
}

EncodedBatch Encoder::Encode(const Batch& batch, bool compress, std::span<const EncodedDictionary> dictionaries) {
  Writer writer;
  writer.header().set_rows(batch.rows());
  const std::shared_ptr<const void> owner = std::make_shared<const Batch>(batch);
  for (const Column& column : BatchAccess::ColumnsOf(batch)) AddColumn(column, owner, compress, writer);
  return writer.Finish(dictionaries);
}

// What lies between the buffers that are compressed goes as it is.
EncodedBatch Encoder::Encode(Packed packed, bool compress, std::span<const EncodedDictionary> dictionaries) {
  Writer writer;
  writer.header() = std::move(packed.header);
  size_t written = 0;
  size_t at = 0;
  for (int i = 0; compress && i < writer.header().buffer_bytes_size(); ++i) {
    const size_t size = writer.header().buffer_bytes(i);
    const size_t start = std::exchange(at, at + Padded(size));
    if (size < kSmallestCompressed) continue;
    Sidecar compressed = Compress(packed.body.view().substr(start, size), i);
    if (compressed.empty()) continue;
    writer.Add(packed.body.Slice(written, start - written), /*is_copy=*/false);
    writer.AddCompressed(std::move(compressed), i);
    writer.Pad();
    written = at;
  }
  writer.Add(packed.body.Slice(written), /*is_copy=*/false);
  return writer.Finish(dictionaries);
}

Result<EncodedBatch> Encoder::EncodeDictionary(const Batch& values, bool compress) {
  Result<Packed> packed = Pack(values);
  if (!packed.ok()) return packed.status();
  std::vector<EncodedDictionary> within;
  for (const Dictionary& dictionary : packed->dictionaries) {
    Result<EncodedBatch> inner = EncodeDictionary(*dictionary, compress);
    if (!inner.ok()) return inner.status();
    within.push_back({within.size(), std::make_shared<const EncodedBatch>(std::move(*inner))});
  }
  return Encoder().Encode(std::move(*packed), compress, within);
}

}  // namespace krpc::exchange::internal
