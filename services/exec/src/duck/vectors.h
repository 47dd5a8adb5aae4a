// Moves columns between DuckDB's vectors and Arrow's layout. The two mostly agree, so this copies less than DuckDB's
// own conversions, and leaves no doubt about who owns the memory.
#pragma once

#include <krpc/exchange/batch.h>
#include <krpc/result.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include "duck/api.h"

namespace krpc::exec::duck {

// Holds what had to be converted.
using Scratch = std::vector<std::shared_ptr<void>>;

// One type on both sides.
class VectorType {
 public:
  static Result<VectorType> FromArrow(std::string_view format);
  static Result<std::vector<VectorType>> FromArrow(const exchange::Schema& schema);

  LogicalType MakeLogicalType() const;
  bool Matches(duckdb_logical_type type) const;

  // A view of a flat vector of this type, which lasts as long as the vector and `scratch` do.
  Result<exchange::ColumnBuffers> View(duckdb_vector vector, size_t rows, Scratch& scratch) const;

  // Fills a fresh vector with `rows` of the column, from `first`. Long strings stay in the column's memory.
  void Fill(duckdb_vector vector, const exchange::Column& column, size_t first, size_t rows) const;

 private:
  duckdb_type id_ = DUCKDB_TYPE_INVALID;
  uint8_t precision_ = 0;
  uint8_t scale_ = 0;
  // The bytes of a number. They differ only for a decimal, which DuckDB keeps in the least that suit its precision.
  size_t arrow_width_ = 0;
  size_t vector_width_ = 0;
};

}  // namespace krpc::exec::duck
