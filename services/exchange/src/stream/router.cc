#include "stream/router.h"

#include <algorithm>
#include <numeric>

#include "batch/hash.h"

namespace krpc::exchange::internal {
namespace {

// A batch that need not be copied is worth sending whole up to this many times the size that is gathered.
constexpr size_t kLargestInGathered = 4;

// Up to this many, a pass over the rows for each channel is quicker than counting, where each step waits on the last.
constexpr size_t kFewChannels = 8;

}  // namespace

Router::Router(const SenderOptions& options)
    : options_(options),
      hashing_(options.partitioning == Partitioning::kHash && options.destinations.size() > 1),
      slice_bytes_(std::min(options.batch_bytes * (hashing_ ? 1 : kLargestInGathered), options.buffer_bytes / 4 + 1)),
      gathered_bytes_(std::min({options.batch_bytes, slice_bytes_,
                                options.buffer_bytes / 2 / (hashing_ ? options.destinations.size() : 1)})),
      turn_(options.sender) {
  for (size_t i = hashing_ ? options.destinations.size() : 1; i > 0; --i) builders_.emplace_back(options.schema);
}

void Router::Add(const Batch& batch, std::vector<Routed>& ready) {
  if (hashing_) return Scatter(batch, ready);
  if (WeightOf(batch.bytes(), batch.rows()) >= gathered_bytes_ / 2) {
    Emit(0, 1, ready);
    ready.push_back({ChannelForWholeBatch(), batch});
    return;
  }
  builders_.front().Append(batch);
  gathered_rows_ += batch.rows();
  Emit(0, gathered_bytes_, ready);
}

void Router::Flush(std::vector<Routed>& ready) {
  for (size_t index = 0; index < builders_.size(); ++index) Emit(index, 1, ready);
}

// Lists the rows of each channel, so that each column is then copied in one tight loop for each.
void Router::Scatter(const Batch& batch, std::vector<Routed>& ready) {
  const size_t channels = builders_.size();
  hashes_.assign(batch.rows(), options_.hash_seed);
  for (const size_t column : options_.hash_columns) HashColumn(batch.column(column), hashes_);
  for (uint64_t& hash : hashes_) hash = (hash >> 32) * channels >> 32;
  SortRowsByChannel();

  gathered_rows_ += batch.rows();
  for (size_t channel = 0, start = 0; channel < channels; start = ends_[channel++]) {
    builders_[channel].Append(batch, std::span(rows_).subspan(start, ends_[channel] - start));
    Emit(channel, gathered_bytes_, ready);
  }
}

void Router::SortRowsByChannel() {
  const std::span<const uint64_t> channel_of = hashes_;
  ends_.assign(builders_.size(), 0);
  rows_.resize(channel_of.size() + 1);  // The first loop writes one ahead.
  uint32_t* const rows = rows_.data();
  if (ends_.size() <= kFewChannels) {
    for (size_t channel = 0, end = 0; channel < ends_.size(); ends_[channel++] = end) {
      for (size_t row = 0; row < channel_of.size(); ++row) {
        rows[end] = row;
        end += channel_of[row] == channel ? 1 : 0;
      }
    }
    return;
  }
  for (const uint64_t channel : channel_of) ++ends_[channel];
  std::exclusive_scan(ends_.begin(), ends_.end(), ends_.begin(), 0U);
  for (size_t row = 0; row < channel_of.size(); ++row) rows[ends_[channel_of[row]]++] = row;
}

void Router::Emit(size_t index, size_t weight, std::vector<Routed>& ready) {
  BatchBuilder& builder = builders_[index];
  if (builder.rows() == 0 || WeightOf(builder.bytes(), builder.rows()) < weight) return;
  gathered_rows_ -= builder.rows();
  ready.push_back({hashing_ ? index : ChannelForWholeBatch(), builder.Finish()});
}

size_t Router::ChannelForWholeBatch() {
  return options_.partitioning == Partitioning::kRoundRobin ? turn_++ % options_.destinations.size() : kEveryChannel;
}

}  // namespace krpc::exchange::internal
