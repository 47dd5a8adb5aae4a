#include "batch/codec.h"

#include <lz4.h>

#include <algorithm>
#include <new>
#include <utility>

#include "batch/columns.h"

namespace krpc::exchange::internal {
namespace {

// Enough for every Arrow type.
constexpr size_t kBufferAlignment = 16;
static_assert(__STDCPP_DEFAULT_NEW_ALIGNMENT__ >= kBufferAlignment && kSidecarAlignment % kBufferAlignment == 0);

constexpr size_t kChargePerBatch = 1024;
constexpr size_t kChargePerColumn = 64;

// A buffer this small is copied together with its neighbours, as a sidecar of its own would cost more.
constexpr size_t kSmallestSidecar = 4096;
// Each may be followed by one of small buffers and padding.
constexpr size_t kMostSharedBuffers = kMaxSidecars / 2 - 1;

constexpr size_t kSmallestCompressed = 256;
constexpr unsigned kMostSkips = 256;

constexpr size_t Padded(size_t bytes) { return (bytes + kBufferAlignment - 1) / kBufferAlignment * kBufferAlignment; }

size_t StoredBytes(const BatchHeaderPB& header, int buffer) {
  const bool compressed = !header.compressed_bytes().empty() && header.compressed_bytes(buffer) != 0;
  return compressed ? header.compressed_bytes(buffer) : header.buffer_bytes(buffer);
}

// The sidecars of a batch, read as one run of bytes.
class BodyReader {
 public:
  explicit BodyReader(std::span<const Sidecar> sidecars) : sidecars_(sidecars) {}

  // Null if the next `bytes` are not within one sidecar.
  const char* Take(size_t bytes) {
    if (bytes == 0) return "";
    while (!sidecars_.empty() && at_ >= sidecars_.front().size()) {
      at_ -= sidecars_.front().size();
      sidecars_ = sidecars_.subspan(1);
    }
    if (sidecars_.empty() || sidecars_.front().size() - at_ < bytes) return nullptr;
    return sidecars_.front().data() + std::exchange(at_, at_ + Padded(bytes));
  }

 private:
  std::span<const Sidecar> sidecars_;
  size_t at_ = 0;
};

Status CheckSizes(const Type& type, uint64_t rows, const uint32_t* bytes) {
  const auto wrong = [bytes](const char* what, BufferIndex buffer, uint64_t right) {
    return Status::Corruption("its " + std::string(what) + " take " + std::to_string(bytes[buffer]) + " bytes, not " +
                              std::to_string(right));
  };
  const uint64_t bitmap = BitmapBytes(rows);
  if (bytes[kValidity] != 0 && bytes[kValidity] != bitmap) return wrong("validity bits", kValidity, bitmap);
  const uint64_t offsets = type.has_offsets() ? (rows + 1) * type.width : 0;
  if (bytes[kOffsets] != offsets) return wrong("offsets", kOffsets, offsets);
  const uint64_t values = type.kind == Type::Kind::kBoolean ? bitmap : rows * type.width;
  return type.has_offsets() || bytes[kValues] == values ? Status() : wrong("values", kValues, values);
}

Status CheckOffsetsFit(const Type& type, size_t rows, const void* offsets, size_t value_bytes) {
  const Result<size_t> end = CheckOffsets(type, offsets, 0, rows);
  if (!end.ok()) return end.status();
  if (Column{.type = type, .buffers = {.offsets = offsets}}.OffsetAt(0) == 0 && *end == value_bytes) return {};
  return Status::Corruption("its offsets do not run from 0 to the end of its " + std::to_string(value_bytes) +
                            " bytes");
}

// Finds each buffer in the sidecars or, given `memory`, copies or decompresses it to there.
Result<std::vector<const char*>> ReadBuffers(const BatchHeaderPB& header, std::span<const Sidecar> sidecars,
                                             char* memory) {
  std::vector<const char*> buffers(header.buffer_bytes_size());
  BodyReader body(sidecars);
  for (int i = 0; i < header.buffer_bytes_size(); ++i) {
    const size_t size = header.buffer_bytes(i);
    const size_t stored_size = StoredBytes(header, i);
    const char* const stored = body.Take(stored_size);
    if (stored == nullptr) return Status::Corruption("a buffer is split between sidecars");
    if (size == 0) continue;
    buffers[i] = memory != nullptr ? memory : stored;
    if (memory == nullptr) continue;
    if (stored_size == size) {
      std::copy_n(stored, size, memory);
    } else if (std::cmp_not_equal(LZ4_decompress_safe(stored, memory, int(stored_size), int(size)), size)) {
      return Status::Corruption("a compressed buffer is damaged");
    }
    memory += Padded(size);
  }
  return buffers;
}

}  // namespace

size_t ChargeOf(const Batch& batch) {
  return batch.bytes() + kChargePerBatch + kChargePerColumn * batch.schema().size();
}

size_t ChargeOf(const BatchHeaderPB& header) {
  size_t charge = kChargePerBatch + kChargePerColumn * (header.buffer_bytes_size() / kBuffersPerColumn);
  for (const uint32_t bytes : header.buffer_bytes()) charge += bytes;
  return charge;
}

Sidecar Encoder::Compress(std::string_view buffer, History& history) {
  if (buffer.size() < kSmallestCompressed) return {};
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

EncodedBatch Encoder::Encode(const Batch& batch, bool compress) {
  histories_.resize(kBuffersPerColumn * batch.schema().size());
  EncodedBatch encoded;
  encoded.header.set_rows(batch.rows());
  const auto owner = std::make_shared<const Batch>(batch);
  std::string small_buffers;
  const auto end_small_buffers = [&] {
    if (!small_buffers.empty()) encoded.sidecars.push_back(Sidecar::FromString(std::exchange(small_buffers, {})));
  };
  size_t shared_buffers = 0;
  size_t shared_bytes = 0;
  for (size_t column = 0; column < batch.schema().size(); ++column) {
    for (const std::string_view buffer : BuffersOf(batch.column(column))) {
      const int index = encoded.header.buffer_bytes_size();
      encoded.header.add_buffer_bytes(buffer.size());
      Sidecar stored = compress ? Compress(buffer, histories_[index]) : Sidecar();
      const bool compressed = !stored.empty();
      if (compressed) {
        encoded.header.mutable_compressed_bytes()->Resize(int(histories_.size()), 0);
        encoded.header.set_compressed_bytes(index, stored.size());
      } else {
        stored = Sidecar::Share(owner, buffer.data(), buffer.size());
      }
      const size_t size = stored.size();
      if (size >= kSmallestSidecar && ++shared_buffers <= kMostSharedBuffers) {
        end_small_buffers();
        encoded.sidecars.push_back(std::move(stored));
        if (!compressed) shared_bytes += size;
      } else {
        small_buffers += stored.view();
      }
      small_buffers.append(Padded(size) - size, '\0');
      encoded.stored_bytes += Padded(size);
    }
  }
  end_small_buffers();
  encoded.copied_bytes = encoded.stored_bytes - shared_bytes;
  return encoded;
}

Status CheckHeader(const Schema& schema, const BatchHeaderPB& header, size_t body_bytes) {
  if (header.rows() == 0 || header.rows() > Batch::kMaxRows) {
    return Status::Corruption("it claims " + std::to_string(header.rows()) + " rows");
  }
  if (std::cmp_not_equal(header.buffer_bytes_size(), kBuffersPerColumn * schema.size()) ||
      (!header.compressed_bytes().empty() && header.compressed_bytes_size() != header.buffer_bytes_size())) {
    return Status::Corruption("it does not list the buffers of " + std::to_string(schema.size()) + " columns");
  }
  for (size_t i = 0; i < schema.size(); ++i) {
    const Status sized =
        CheckSizes(schema.type(i), header.rows(), header.buffer_bytes().data() + kBuffersPerColumn * i);
    if (!sized.ok()) return sized.Prepend(ColumnName(schema, i));
  }
  size_t stored_bytes = 0;
  for (int i = 0; i < header.buffer_bytes_size(); ++i) {
    if (header.buffer_bytes(i) > LZ4_MAX_INPUT_SIZE || StoredBytes(header, i) > header.buffer_bytes(i)) {
      return Status::Corruption("a buffer is too large, or larger for being compressed");
    }
    stored_bytes += Padded(StoredBytes(header, i));
  }
  if (stored_bytes == body_bytes) return {};
  return Status::Corruption("its buffers take " + std::to_string(stored_bytes) + " bytes, and its sidecars have " +
                            std::to_string(body_bytes));
}

bool CanDecodeInPlace(const BatchHeaderPB& header, std::span<const Sidecar> sidecars) {
  size_t position = 0;
  return header.compressed_bytes().empty() && std::ranges::all_of(sidecars, [&position](const Sidecar& sidecar) {
           const size_t start = std::exchange(position, position + sidecar.size());
           return (reinterpret_cast<uintptr_t>(sidecar.data()) - start) % kBufferAlignment == 0;
         });
}

Result<Batch> Decode(const Schema& schema, const BatchHeaderPB& header, std::span<const Sidecar> sidecars,
                     bool in_place) {
  std::shared_ptr<char[]> memory;
  if (!in_place) {
    size_t bytes = 0;
    for (const uint32_t buffer : header.buffer_bytes()) bytes += Padded(buffer);
    memory.reset(new (std::nothrow) char[bytes]);
    if (memory == nullptr) return Status::RuntimeError("out of memory for " + std::to_string(bytes) + " bytes");
  }
  const Result<std::vector<const char*>> buffers = ReadBuffers(header, sidecars, memory.get());
  if (!buffers.ok()) return buffers.status();

  const auto damaged = [](const Status& why) { return Status::Corruption(why.message()); };
  std::vector<BatchAccess::Range> columns;
  columns.reserve(schema.size());
  for (size_t i = 0; i < schema.size(); ++i) {
    const char* const* const own = buffers->data() + kBuffersPerColumn * i;
    if (schema.type(i).has_offsets()) {
      const Status fit = CheckOffsetsFit(schema.type(i), header.rows(), own[kOffsets],
                                         header.buffer_bytes(int(kBuffersPerColumn * i + kValues)));
      if (!fit.ok()) return damaged(fit.Prepend(ColumnName(schema, i)));
    }
    columns.push_back({{own[kValues], own[kOffsets], reinterpret_cast<const uint8_t*>(own[kValidity])}});
  }
  std::shared_ptr<const void> owner = memory;
  if (in_place) owner = std::make_shared<const std::vector<Sidecar>>(sidecars.begin(), sidecars.end());
  Batch batch = BatchAccess::Make(schema, header.rows(), columns, {std::move(owner)});
  if (const Status checked = CheckValues(batch); !checked.ok()) return damaged(checked);
  return batch;
}

}  // namespace krpc::exchange::internal
