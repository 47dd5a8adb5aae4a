#include "stream/router.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <utility>

#include "batch/hash.h"
#include "batch/vectorized.h"

namespace krpc::exchange::internal {
namespace {

// A batch that need not be copied is worth sending whole up to this many times the size that is gathered.
constexpr size_t kLargestInGathered = 4;

// So many batches of one level are copied into one, as a few rows may keep much more memory alive than they use.
constexpr size_t kMostKeptOfALevel = 16;
constexpr size_t kNeverJoined = SIZE_MAX;

// The weight of the rows that can be scattered at once in `room`. That must hold them twice with some spare, two
// numbers for each, and the overhead of the batches that they make: one for each channel or, if they are fewer, for
// each row.
size_t ScatterableIn(size_t room, const Schema& schema, size_t channels) {
  size_t least_row = 0;
  for (const Node& column : LayoutOf(schema).columns) {
    least_row += ValueBytes(column.type, 8) / 8 + OffsetBytes(column.type, 1) - OffsetBytes(column.type, 0);
  }
  least_row = std::max<size_t>(least_row, 1);
  const size_t row_cost = 2 * least_row + least_row / 4 + 2 * sizeof(uint32_t);
  const size_t overhead = OverheadOf(LayoutOf(schema).fields);
  const size_t rows = std::max((room - std::min(room, channels * overhead)) / row_cost, room / (row_cost + overhead));
  return std::max<size_t>(rows, 1) * least_row;
}

// What scattering adds to some columns, as each channel that gets a row of a run gets the run's value.
size_t BytesOfCopiedRuns(std::span<const Column> columns, size_t channels) {
  size_t bytes = 0;
  for (const Column& column : columns) {
    if (column.parts == nullptr) continue;
    const std::span<const Column> children = column.children();
    if (column.type.kind != Type::Kind::kRunEnds) {
      bytes += BytesOfCopiedRuns(children, channels);
      continue;
    }
    for (size_t run = 0, start = 0; run < children[0].rows; start = UnsignedAt(children[0], run++)) {
      const size_t copies = std::min(channels, UnsignedAt(children[0], run) - start) - 1;
      bytes += copies * (children[0].type.width + BytesOf(children[1], {run, 1}));
    }
  }
  return bytes;
}

}  // namespace

Router::Router(const SenderOptions& options)
    : options_(options),
      hashing_(options.partitioning == Partitioning::kHash && options.destinations.size() > 1),
      largest_bytes_((kLargestInGathered + 1) * options.batch_bytes +
                     kBuffersPerColumn * kBufferAlignment * LayoutOf(options.schema).fields),
      slice_bytes_(std::min(options.batch_bytes * kLargestInGathered, options.buffer_bytes / 4 + 1)),
      enough_bytes_(std::min({options.batch_bytes, slice_bytes_, options.buffer_bytes / 2})),
      capacity_(enough_bytes_),
      turn_(options.sender) {
  if (hashing_) {
    const size_t channels = options.destinations.size();
    const size_t room = options.buffer_bytes / 4 * 3;
    const size_t most = ScatterableIn(room, options.schema, channels);
    slice_bytes_ = std::min(channels * options.batch_bytes, most);
    enough_bytes_ = slice_bytes_ - slice_bytes_ / 8;
    capacity_ = room / (most / slice_bytes_);
    picks_.resize(channels);
  }
  // A sender that has had to wait is woken when an eighth of its buffer is free.
  pool_ = std::make_shared<BlockPool>(options.buffer_bytes / 8 + enough_bytes_);
}

// Rows count too, as a batch with no columns has no bytes.
size_t Router::WeightOf(const Batch& batch) const {
  const size_t copied = hashing_ ? BytesOfCopiedRuns(BatchAccess::ColumnsOf(batch), picks_.size()) : 0;
  return std::max(batch.bytes() + copied, batch.rows());
}

Status Router::Add(const Batch& given, std::vector<Routed>& ready) {
  Batch batch = matcher_.Match(given);
  const size_t weight = WeightOf(batch);
  const bool goes_alone = !hashing_ && weight >= enough_bytes_ / 4;
  const bool overflows = hashing_ && kept_weight_ + weight > slice_bytes_ + slice_bytes_ / 8;
  if (!kept_.empty() && (goes_alone || overflows || DictionariesOf(batch) != DictionariesOf(kept_.front().batch))) {
    KRPC_RETURN_IF_ERROR(Flush(ready));
  }
  if (goes_alone && !LayoutOf(options_.schema).has_loose_fields) {
    ready.push_back({ChannelForWholeBatch(), std::move(batch)});
    return {};
  }
  kept_.push_back({std::move(batch)});
  kept_weight_ += weight;
  return goes_alone || kept_weight_ >= enough_bytes_ ? Flush(ready) : JoinSmallBatches();
}

Status Router::Flush(std::vector<Routed>& ready) {
  if (kept_.empty()) return {};
  const std::vector<Kept> batches = std::exchange(kept_, {});
  kept_weight_ = 0;
  if (hashing_) return Scatter(batches, ready);
  Result<std::vector<Packed>> joined = Join(batches);
  if (!joined.ok()) return joined.status();
  for (Packed& packed : *joined) ready.push_back({.channel = ChannelForWholeBatch(), .packed = std::move(packed)});
  return {};
}

Status Router::JoinSmallBatches() {
  while (kept_.size() >= kMostKeptOfALevel) {
    const std::span<const Kept> latest = std::span(kept_).last(kMostKeptOfALevel);
    const size_t level = latest.back().level;
    if (level == kNeverJoined || std::ranges::count(latest, level, &Kept::level) < std::ssize(latest)) break;
    const Result<std::vector<Packed>> joined = Join(latest);
    if (!joined.ok()) return joined.status();
    kept_.erase(kept_.end() - kMostKeptOfALevel, kept_.end());
    for (const Packed& packed : *joined) {
      kept_.push_back({Unpack(options_.schema, packed), joined->size() == 1 ? level + 1 : kNeverJoined});
    }
  }
  return {};
}

Result<std::vector<Packed>> Router::Join(std::span<const Kept> batches) const {
  std::vector<Picks> picks;
  picks.reserve(batches.size());
  size_t bytes = 0;
  for (const Kept& kept : batches) {
    picks.push_back(Picks::AllOf(kept.batch));
    bytes += kept.batch.bytes();
  }
  const Selection all{picks, bytes};
  return Gather(options_.schema, {&all, 1}, largest_bytes_, pool_.get());
}

Status Router::Scatter(std::span<const Kept> batches, std::vector<Routed>& ready) {
  size_t rows = 0;
  for (const Kept& kept : batches) rows += kept.batch.rows();
  if (rows_.size() < rows) rows_.resize(rows);
  std::vector<size_t> bytes(picks_.size());
  for (std::vector<Picks>& picks : picks_) picks.clear();
  uint32_t* listed = rows_.data();
  for (const auto& [batch, level] : batches) {
    SortRowsByChannel(batch, listed);
    for (size_t channel = 0, start = 0; channel < picks_.size(); start = ends_[channel++]) {
      const size_t count = ends_[channel] - start;
      if (count == 0) continue;
      picks_[channel].push_back({BatchAccess::ColumnsOf(batch).data(), start, count, listed});
      bytes[channel] += batch.bytes() * count / batch.rows();
    }
    listed += batch.rows();
  }

  std::vector<Selection> selections;
  std::vector<size_t> channels;
  for (size_t channel = 0; channel < picks_.size(); ++channel) {
    if (picks_[channel].empty()) continue;
    selections.push_back({picks_[channel], bytes[channel]});
    channels.push_back(channel);
  }
  Result<std::vector<Packed>> gathered = Gather(options_.schema, selections, largest_bytes_, pool_.get());
  if (!gathered.ok()) return gathered.status();
  for (Packed& packed : *gathered)
    ready.push_back({.channel = channels[packed.selection], .packed = std::move(packed)});
  return {};
}

void Router::SortRowsByChannel(const Batch& batch, uint32_t* rows) {
  if (channel_of_.size() < batch.rows()) channel_of_.resize(batch.rows());
  const std::span<uint32_t> channel_of = std::span(channel_of_).first(batch.rows());
  const uint64_t channels = picks_.size();
  std::array<uint64_t, 1024> all;  // So many stay in the cache.
  for (size_t first = 0; first < batch.rows(); first += all.size()) {
    const std::span<uint64_t> hashes = std::span(all).first(std::min(all.size(), batch.rows() - first));
    Vectorized([hashes, seed = options_.hash_seed] { std::ranges::fill(hashes, seed); });
    for (const size_t column : options_.hash_columns) HashColumn(batch.column(column), first, hashes);
    Vectorized([=, to = &channel_of[first]] {
      for (size_t i = 0; i < hashes.size(); ++i) to[i] = (hashes[i] >> 32) * channels >> 32;
    });
  }
  ends_.assign(channels, 0);
  uint32_t* const ends = ends_.data();
  for (const uint32_t channel : channel_of) ++ends[channel];
  std::exclusive_scan(ends_.begin(), ends_.end(), ends_.begin(), 0U);
  for (size_t row = 0; row < channel_of.size(); ++row) rows[ends[channel_of[row]]++] = row;
}

size_t Router::ChannelForWholeBatch() {
  return options_.partitioning == Partitioning::kRoundRobin ? turn_++ % options_.destinations.size() : kEveryChannel;
}

}  // namespace krpc::exchange::internal
