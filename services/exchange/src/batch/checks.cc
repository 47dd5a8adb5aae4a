// What makes a batch safe to read.
#include <algorithm>
#include <cstring>
#include <utility>

#include "base/text.h"
#include "base/utf8.h"
#include "batch/columns.h"

namespace krpc::exchange::internal {
namespace {

template <typename Offset>
Result<size_t> CheckOffsetsOf(const char* offsets, size_t rows) {
  const auto at = [offsets](size_t row) {
    Offset offset;
    std::memcpy(&offset, offsets + row * sizeof(Offset), sizeof(Offset));
    return offset;
  };
  if (at(0) < 0) return Status::InvalidArgument("its first offset is negative");
  // With no early exit, the compiler checks many at once.
  unsigned decreases = 0;
  for (size_t row = 0; row < rows; ++row) decreases |= at(row + 1) < at(row) ? 1 : 0;
  if (decreases == 0) return static_cast<size_t>(at(rows));
  size_t row = 0;
  while (at(row + 1) >= at(row)) ++row;
  return Status::InvalidArgument("its offsets decrease at row " + std::to_string(row));
}

bool IsAscii(std::string_view text) {
  unsigned char seen = 0;
  for (const char byte : text) seen |= byte;
  return seen < 0x80;
}

Status CheckNulls(const Field& field, const Column& column) {
  return column.null_count > 0 && !field.nullable ? Status::InvalidArgument("it has nulls, and is not nullable")
                                                  : Status();
}

Status CheckColumn(const Field& field, const Column& column) {
  KRPC_RETURN_IF_ERROR(CheckNulls(field, column));
  if (column.type.kind != Type::Kind::kString || IsAscii(BuffersOf(column)[kValues])) return {};
  for (size_t row = 0; row < column.rows; ++row) {
    if (!column.IsNull(row) && !krpc::internal::IsUtf8(column.BytesAt(row))) {
      return Status::InvalidArgument("row " + std::to_string(row) + " is not UTF-8");
    }
  }
  return {};
}

}  // namespace

std::string_view ShortestFormat(std::string_view format) {
  constexpr std::string_view kUsualDecimalBits = ",128";
  if (format.starts_with("d:") && format.ends_with(kUsualDecimalBits) && std::ranges::count(format, ',') == 2) {
    format.remove_suffix(kUsualDecimalBits.size());
  }
  return format;
}

Result<size_t> CheckOffsets(const Type& type, const void* offsets, size_t first_row, size_t rows) {
  const char* const first = static_cast<const char*>(offsets) + first_row * type.width;
  return type.width == sizeof(int32_t) ? CheckOffsetsOf<int32_t>(first, rows) : CheckOffsetsOf<int64_t>(first, rows);
}

Status CheckColumnIndex(const Schema& schema, size_t index, std::string_view option) {
  if (index < schema.size()) return {};
  return Status::InvalidArgument(std::string(option) + " names column " + std::to_string(index) +
                                 ", and the schema has " + std::to_string(schema.size()) + " columns");
}

Status CheckColumnCount(const Schema& schema, int64_t columns) {
  if (std::cmp_equal(columns, schema.size())) return {};
  return Status::InvalidArgument("it has " + std::to_string(columns) + " columns, not " +
                                 std::to_string(schema.size()));
}

Status CheckFormat(const Schema& schema, size_t index, std::string_view format) {
  const std::string& expected = schema.field(index).format;
  if (ShortestFormat(format) == ShortestFormat(expected)) return {};
  return Status::InvalidArgument(ColumnName(schema, index) + " has the format " + krpc::internal::Quoted(format) +
                                 ", not " + krpc::internal::Quoted(expected));
}

Result<Batch> BatchAccess::WithSchema(const Batch& batch, const Schema& schema) {
  if (batch.schema().data_ == schema.data_) return batch;
  KRPC_RETURN_IF_ERROR(CheckColumnCount(schema, static_cast<int64_t>(batch.schema().size())));
  for (size_t i = 0; i < schema.size(); ++i) {
    KRPC_RETURN_IF_ERROR(CheckFormat(schema, i, batch.schema().field(i).format));
    const Status checked = CheckNulls(schema.field(i), batch.column(i));
    if (!checked.ok()) return checked.Prepend(ColumnName(schema, i));
  }
  return Batch(std::make_shared<const Batch::Data>(
      Batch::Data{schema, batch.rows(), batch.bytes(), batch.data_->columns, {batch.data_}}));
}

Status CheckValues(const Batch& batch) {
  const Schema& schema = batch.schema();
  for (size_t i = 0; i < schema.size(); ++i) {
    const Status checked = CheckColumn(schema.field(i), batch.column(i));
    if (!checked.ok()) return checked.Prepend(ColumnName(schema, i));
  }
  return {};
}

}  // namespace krpc::exchange::internal
