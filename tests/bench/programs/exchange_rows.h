// The rows that the exchange's workloads send. Any row can be checked by itself.
#pragma once

#include <krpc/exchange/batch.h>

#include <cstdint>
#include <memory>
#include <string>

namespace krpc_bench {

class RowShape {
 public:
  virtual ~RowShape() = default;

  virtual const krpc::exchange::Schema& schema() const = 0;
  virtual krpc::exchange::Batch RandomBatch(size_t bytes, uint64_t seed) const = 0;
  virtual bool IsRight(const ArrowArray& batch, int64_t row) const = 0;
};

// "narrow", "wide" or "mixed".
std::unique_ptr<RowShape> MakeRowShape(const std::string& name);

// A batch of integers with a new first column, which rises from each `turn` to the next.
krpc::exchange::Batch WithRisingKeys(const krpc::exchange::Batch& batch, uint64_t turn);

}  // namespace krpc_bench
