// What makes a batch safe to read.
#include <algorithm>
#include <cstring>
#include <utility>

#include "base/text.h"
#include "base/utf8.h"
#include "batch/columns.h"
#include "batch/vectorized.h"

namespace krpc::exchange::internal {
namespace {

Status BadRow(size_t row, const char* flaw) {
  return Status::InvalidArgument("row " + std::to_string(row) + " " + flaw);
}

template <typename Offset>
Result<size_t> CheckOffsetsOf(const char* offsets, size_t rows) {
  const auto at = [offsets](size_t row) { return LoadAt<Offset>(offsets, row); };
  if (at(0) < 0) return Status::InvalidArgument("its first offset is negative");
  // With no early exit, the compiler checks many at once.
  unsigned decreases = 0;
  Vectorized([&] {
    unsigned seen = 0;
    for (size_t row = 0; row < rows; ++row) seen |= at(row + 1) < at(row) ? 1 : 0;
    decreases = seen;
  });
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

bool IsText(std::string_view bytes) { return IsAscii(bytes) || krpc::internal::IsUtf8(bytes); }

Status CheckStrings(const Column& column) {
  bool ascii = false;
  Vectorized([&] { ascii = IsAscii(BuffersOf(column)[kValues]); });
  for (size_t row = 0; !ascii && row < column.rows; ++row) {
    if (IsValid(column, row) && !IsText(column.BytesAt(row))) return BadRow(row, "is not UTF-8");
  }
  return {};
}

Status CheckViews(const Column& column) {
  const std::vector<int64_t>& data_bytes = column.parts->data_bytes;
  for (size_t row = 0; row < column.rows; ++row) {
    if (!IsValid(column, row)) continue;
    const auto view = LoadAt<StringView>(column.buffers.offsets, row);
    const bool is_inline = static_cast<size_t>(view.size) <= StringView::kLongestInline;
    if (!is_inline && (view.size < 0 || view.offset < 0 || static_cast<size_t>(view.buffer) >= data_bytes.size() ||
                       int64_t{view.offset} + view.size > data_bytes[view.buffer])) {
      return BadRow(row, "is a view that passes its buffers");
    }
    // Engines compare views by their first bytes, and short ones whole.
    static constexpr char kZeros[StringView::kLongestInline] = {};
    const std::string_view bytes = ViewedBytes(column, row);
    if (is_inline ? std::memcmp(bytes.end(), kZeros, sizeof(kZeros) - bytes.size()) != 0
                  : std::memcmp(bytes.data(), view.prefix, sizeof(view.prefix)) != 0) {
      return BadRow(row, "is a view with the wrong prefix or padding");
    }
    if (column.type.kind == Type::Kind::kStringView && !IsText(bytes)) return BadRow(row, "is not UTF-8");
  }
  return {};
}

Status CheckListViews(const Column& column) {
  // A negative offset or size is far beyond this when it is read as unsigned.
  const size_t elements =
      std::min<size_t>(column.children()[0].rows, column.type.width == sizeof(int32_t) ? INT32_MAX : INT64_MAX);
  for (size_t row = 0; row < column.rows; ++row) {
    const auto [first, count] = column.ElementsAt(row);
    if (first > elements || count > elements - first) return BadRow(row, "passes the end of its child");
  }
  return {};
}

Status CheckUnion(const Column& column) {
  for (size_t row = 0; row < column.rows; ++row) {
    const auto id = column.At<uint8_t>(row);
    if (id > INT8_MAX || column.parts->child_of_id[id] < 0) return BadRow(row, "has an unknown type id");
    const Column::Cell member = column.MemberAt(row);
    if (member.row >= member.column->rows) return BadRow(row, "passes the end of its child");
  }
  return {};
}

Status CheckRuns(const Column& column) {
  const Column& ends = column.children()[0];
  if (ends.null_count > 0 || column.children()[1].rows < ends.rows) {
    return Status::InvalidArgument("a run has no end or no value");
  }
  size_t end = 0;
  for (size_t run = 0; run < ends.rows; ++run) {
    const size_t start = std::exchange(end, UnsignedAt(ends, run));
    if (end <= start || end >> (8 * ends.type.width - 1) != 0) {
      return Status::InvalidArgument("its run ends do not increase at run " + std::to_string(run));
    }
  }
  return end >= column.rows ? Status() : Status::InvalidArgument("its runs end before its rows");
}

// One more than the greatest index that is not null, or 0. It saturates.
template <typename Index>
size_t IndexLimit(const Column& column) {
  Index greatest = 0;
  if (column.null_count == 0) {
    Vectorized([&greatest, column] {
      Index seen = 0;
      for (size_t row = 0; row < column.rows; ++row) seen = std::max(seen, column.At<Index>(row));
      greatest = seen;
    });
  } else {
    for (size_t row = 0; row < column.rows; ++row) {
      greatest = std::max<Index>(greatest, column.At<Index>(row) * Index{IsValid(column, row)});
    }
  }
  return column.null_count < column.rows ? std::max<size_t>(greatest, size_t{greatest} + 1) : 0;
}

}  // namespace

Result<size_t> CheckOffsets(const Type& type, const void* offsets, Column::Range rows) {
  const char* const first = static_cast<const char*>(offsets) + rows.first * type.width;
  return type.width == sizeof(int32_t) ? CheckOffsetsOf<int32_t>(first, rows.count)
                                       : CheckOffsetsOf<int64_t>(first, rows.count);
}

Status CheckValues(const Node& node, const Column& column) {
  using enum Type::Kind;
  switch (node.type.kind) {
    case kString:
      return CheckStrings(column);
    case kStringView:
    case kBinaryView:
      return CheckViews(column);
    case kListView:
      return CheckListViews(column);
    case kSparseUnion:
    case kDenseUnion:
      return CheckUnion(column);
    case kRunEnds:
      return CheckRuns(column);
    case kMap: {
      const Column& entries = column.children()[0];
      const bool has_nulls = entries.null_count > 0 || entries.children()[0].null_count > 0;
      return has_nulls ? Status::InvalidArgument("a map's entries and keys cannot be null") : Status();
    }
    default:
      return {};
  }
}

Status CheckNulls(const Schema& schema, std::span<const Column> columns) {
  for (size_t i = 0; i < columns.size(); ++i) {
    if (columns[i].null_count == 0 || schema.field(i).nullable) continue;
    return Status::InvalidArgument("it has nulls, and is not nullable").Prepend(ColumnName(schema, i));
  }
  return {};
}

Result<size_t> EntriesNeeded(const Node& node, const Column& column) {
  const size_t needed = WithUnsigned(node.type.width, [&](auto zero) { return IndexLimit<decltype(zero)>(column); });
  if (needed > node.dictionary->most_entries) return Status::InvalidArgument("an index is negative or too large");
  return needed;
}

Status CheckEntries(const Batch& dictionary, size_t needed) {
  if (needed <= dictionary.rows()) return {};
  return Status::InvalidArgument("it has the index " + std::to_string(needed - 1) + ", and its dictionary has " +
                                 std::to_string(dictionary.rows()) + " entries");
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
  const std::string expected = FullFormat(schema.field(index));
  if (ShortestFormat(format) == expected) return {};
  return Status::InvalidArgument(ColumnName(schema, index) + " has the format " + krpc::internal::Quoted(format) +
                                 ", not " + krpc::internal::Quoted(expected));
}

Result<Batch> BatchAccess::WithSchema(const Batch& batch, const Schema& schema) {
  if (batch.schema().data_ == schema.data_) return batch;
  KRPC_RETURN_IF_ERROR(CheckColumnCount(schema, static_cast<int64_t>(batch.schema().size())));
  for (size_t i = 0; i < schema.size(); ++i) {
    KRPC_RETURN_IF_ERROR(CheckFormat(schema, i, FullFormat(batch.schema().field(i))));
  }
  KRPC_RETURN_IF_ERROR(CheckNulls(schema, ColumnsOf(batch)));
  return Batch(std::make_shared<const Batch::Data>(
      Batch::Data{schema, batch.rows(), batch.bytes(), batch.data_->columns, {batch.data_}}));
}

}  // namespace krpc::exchange::internal
