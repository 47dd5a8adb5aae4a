// A plain model of a batch, and Arrow's layout written apart from the library's, so that each checks the other.
#pragma once

#include <krpc/exchange/batch.h>

#include <atomic>
#include <optional>
#include <random>
#include <string>
#include <vector>

#include "support/checks.h"

namespace krpc::test {

using exchange::Batch;
using exchange::Schema;

// The bytes of a value, and one byte for a boolean.
using Cell = std::optional<std::string>;
using Row = std::vector<Cell>;
using Rows = std::vector<Row>;
using Numbers = std::vector<int64_t>;

template <typename T>
Cell CellOf(T value) {
  return std::string(reinterpret_cast<const char*>(&value), sizeof(value));
}

// One format of each type that the exchange carries.
std::vector<std::string> AllFormats();
Schema SchemaOf(const std::vector<std::string>& formats);

// Some columns have no nulls, some have a few and some have nothing else.
Rows RandomRows(const Schema& schema, size_t count, std::mt19937& random);
Rows Part(const Rows& rows, size_t first, size_t count);
void Append(Rows& to, const Rows& more);
testing::AssertionResult SameRows(const Rows& got, const Rows& expected);

// Each buffer has its exact size, so that a sanitizer sees a read beyond it. The offsets skip copies of the last row.
struct ArrayOptions {
  size_t parent_offset = 0;
  size_t child_offset = 0;
  std::atomic<int>* releases = nullptr;
};
ArrowArray ArrayOf(const Schema& schema, const Rows& rows, const ArrayOptions& options = {});
Batch BatchOf(const Schema& schema, const Rows& rows);
Rows RowsOf(const Batch& batch);

// For tests that need bulk: one column of int64.
const Schema& NumberSchema();
Numbers Counting(int64_t first, size_t count);
Numbers Noise(size_t count);
Batch BatchOf(Numbers numbers);
void Append(Numbers& to, const Batch& batch);

}  // namespace krpc::test
