// Copies chosen rows of batches into one block of memory, in the form in which they travel.
#pragma once

#include <krpc/exchange/batch.h>
#include <krpc/exchange/data_stream_service.pb.h>
#include <krpc/sidecar.h>

#include <cstdint>
#include <span>
#include <vector>

#include "batch/block_pool.h"
#include "batch/columns.h"

namespace krpc::exchange::internal {

// Enough for every Arrow type.
inline constexpr size_t kBufferAlignment = 16;
static_assert(alignof(std::max_align_t) >= kBufferAlignment && kSidecarAlignment % kBufferAlignment == 0);

constexpr size_t Padded(size_t bytes) { return (bytes + kBufferAlignment - 1) / kBufferAlignment * kBufferAlignment; }

// Some rows of a batch's columns, or of a column's children.
struct Picks {
  static Picks AllOf(const Batch& batch) { return {BatchAccess::ColumnsOf(batch).data(), 0, batch.rows()}; }

  const Column* columns;
  size_t first;
  size_t count;
  // If this is set, the rows are those that it lists from `first` on, and not a range.
  const uint32_t* listed = nullptr;
};

// The rows of one batch to be, of which there is at least one Picks.
struct Selection {
  std::span<const Picks> picks;
  // About what they take.
  size_t bytes;
};

// A batch as data_stream_service.proto describes it, with nothing compressed and its dictionaries apart.
struct Packed {
  BatchHeaderPB header;
  Sidecar body;
  std::vector<Dictionary> dictionaries;
  // What its block has beyond the body.
  size_t spare_bytes = 0;
  // Which Selection it is of.
  size_t selection = 0;
};

// Gives a batch for each selection. It gives several, in order, where one would be over `most_bytes` or beyond what its
// offsets, run ends or indexes can count. Rows with different dictionaries get a new one of the values that they use.
Result<std::vector<Packed>> Gather(const Schema& schema, std::span<const Selection> selections, size_t most_bytes,
                                   BlockPool* pool = nullptr);

// Fails if it cannot be one batch.
Result<Packed> Pack(const Batch& batch);

}  // namespace krpc::exchange::internal
