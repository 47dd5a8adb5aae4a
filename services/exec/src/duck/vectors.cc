#include "duck/vectors.h"

#include <array>
#include <charconv>
#include <cstring>
#include <string>

namespace krpc::exec::duck {
namespace {

__extension__ using Int128 = __int128;

constexpr size_t kInlineStringBytes = 12;

constexpr std::array<std::pair<std::string_view, duckdb_type>, 10> kPlainFormats = {{
    {"b", DUCKDB_TYPE_BOOLEAN},
    {"c", DUCKDB_TYPE_TINYINT},
    {"s", DUCKDB_TYPE_SMALLINT},
    {"i", DUCKDB_TYPE_INTEGER},
    {"l", DUCKDB_TYPE_BIGINT},
    {"f", DUCKDB_TYPE_FLOAT},
    {"g", DUCKDB_TYPE_DOUBLE},
    {"u", DUCKDB_TYPE_VARCHAR},
    {"tdD", DUCKDB_TYPE_DATE},
    {"tsu:", DUCKDB_TYPE_TIMESTAMP},
}};

template <typename T>
T* Allocate(size_t count, Scratch& scratch) {
  // Aligned for any type, and not cleared.
  scratch.emplace_back(::operator new(count * sizeof(T)), [](void* memory) { ::operator delete(memory); });
  return static_cast<T*>(scratch.back().get());
}

template <typename Visitor>
void WithInteger(size_t width, const Visitor& visit) {
  if (width == 2) return visit(int16_t{});
  if (width == 4) return visit(int32_t{});
  if (width == 8) return visit(int64_t{});
  visit(Int128{});
}

void ResizeIntegers(const void* from, size_t from_width, void* to, size_t to_width, size_t count) {
  WithInteger(from_width, [&]<typename From>(From) {
    WithInteger(to_width, [&]<typename To>(To) {
      for (size_t i = 0; i < count; ++i) {
        From value;
        std::memcpy(&value, static_cast<const char*>(from) + i * sizeof(From), sizeof(From));
        const auto resized = static_cast<To>(value);
        std::memcpy(static_cast<char*>(to) + i * sizeof(To), &resized, sizeof(To));
      }
    });
  });
}

bool IsValid(const uint8_t* validity, size_t row) {
  return validity == nullptr || (validity[row / 8] >> row % 8 & 1) != 0;
}

const uint8_t* PackBooleans(const uint8_t* bytes, size_t rows, Scratch& scratch) {
  auto* const bits = Allocate<uint8_t>((rows + 7) / 8, scratch);
  std::memset(bits, 0, (rows + 7) / 8);
  for (size_t row = 0; row < rows; ++row) bits[row / 8] |= (bytes[row] & 1) << row % 8;
  return bits;
}

Result<exchange::ColumnBuffers> GatherStrings(const duckdb_string_t* strings, const uint8_t* validity, size_t rows,
                                              Scratch& scratch) {
  auto* const offsets = Allocate<int32_t>(rows + 1, scratch);
  size_t total = 0;
  offsets[0] = 0;
  for (size_t row = 0; row < rows; ++row) {
    if (IsValid(validity, row)) total += strings[row].value.inlined.length;
    offsets[row + 1] = static_cast<int32_t>(total);
  }
  if (total > INT32_MAX) return Status::NotSupported("the strings of one batch of rows are over 2 GiB");

  char* const bytes = Allocate<char>(total + kInlineStringBytes, scratch);
  for (size_t row = 0; row < rows; ++row) {
    const size_t length = offsets[row + 1] - offsets[row];
    if (length <= kInlineStringBytes) {
      // A copy of fixed size needs no call. The next string covers the excess.
      std::memcpy(bytes + offsets[row], strings[row].value.inlined.inlined, kInlineStringBytes);
    } else {
      std::memcpy(bytes + offsets[row], strings[row].value.pointer.ptr, length);
    }
  }
  return exchange::ColumnBuffers{.values = bytes, .offsets = offsets, .validity = validity};
}

void PointAtStrings(const exchange::Column& column, size_t first, size_t rows, duckdb_string_t* strings) {
  std::memset(strings, 0, rows * sizeof(duckdb_string_t));  // DuckDB compares the padding too.
  for (size_t row = 0; row < rows; ++row) {
    const std::string_view text = column.BytesAt(first + row);
    auto& value = strings[row].value;
    value.inlined.length = static_cast<uint32_t>(text.size());
    if (text.size() > kInlineStringBytes) {
      std::memcpy(value.pointer.prefix, text.data(), sizeof(value.pointer.prefix));
      value.pointer.ptr = const_cast<char*>(text.data());
    } else if (!text.empty()) {
      std::memcpy(value.inlined.inlined, text.data(), text.size());
    }
  }
}

void CopyNulls(const exchange::Column& column, size_t first, size_t rows, duckdb_vector vector) {
  duckdb_vector_ensure_validity_writable(vector);
  uint64_t* const validity = duckdb_vector_get_validity(vector);
  for (size_t row = 0; row < rows; ++row) validity[row / 64] &= ~(uint64_t{column.IsNull(first + row)} << row % 64);
}

}  // namespace

Result<VectorType> VectorType::FromArrow(std::string_view format) {
  const Result<exchange::Type> arrow = exchange::Type::Parse(format);
  KRPC_RETURN_IF_ERROR(arrow.status());
  VectorType type;
  type.arrow_width_ = type.vector_width_ = arrow->width;
  for (const auto& [plain, id] : kPlainFormats) {
    type.id_ = id;
    if (plain == format) return type;
  }

  const Status unsupported = Status::NotSupported("the Arrow type " + std::string(format) + " is not supported");
  if (!format.starts_with("d:") || arrow->width > sizeof(Int128)) return unsupported;
  const char* const end = format.data() + format.size();
  const auto [comma, error] = std::from_chars(format.data() + 2, end, type.precision_);
  if (error != std::errc() || comma == end || std::from_chars(comma + 1, end, type.scale_).ec != std::errc() ||
      type.precision_ < 1 || type.precision_ > 38 || type.scale_ > type.precision_) {
    return unsupported;
  }
  type.id_ = DUCKDB_TYPE_DECIMAL;
  type.vector_width_ = type.precision_ <= 4 ? 2 : type.precision_ <= 9 ? 4 : type.precision_ <= 18 ? 8 : 16;
  if (type.vector_width_ > type.arrow_width_) return unsupported;
  return type;
}

Result<std::vector<VectorType>> VectorType::FromArrow(const exchange::Schema& schema) {
  std::vector<VectorType> types;
  for (size_t column = 0; column < schema.size(); ++column) {
    const Result<VectorType> type = FromArrow(schema.field(column).format);
    KRPC_RETURN_IF_ERROR(type.status());
    types.push_back(*type);
  }
  return types;
}

LogicalType VectorType::MakeLogicalType() const {
  return LogicalType(id_ == DUCKDB_TYPE_DECIMAL ? duckdb_create_decimal_type(precision_, scale_)
                                                : duckdb_create_logical_type(id_));
}

bool VectorType::Matches(duckdb_logical_type type) const {
  if (duckdb_get_type_id(type) != id_) return false;
  return id_ != DUCKDB_TYPE_DECIMAL ||
         (duckdb_decimal_width(type) == precision_ && duckdb_decimal_scale(type) == scale_);
}

Result<exchange::ColumnBuffers> VectorType::View(duckdb_vector vector, size_t rows, Scratch& scratch) const {
  const void* values = duckdb_vector_get_data(vector);
  const auto* const validity = reinterpret_cast<const uint8_t*>(duckdb_vector_get_validity(vector));
  if (id_ == DUCKDB_TYPE_VARCHAR) {
    return GatherStrings(static_cast<const duckdb_string_t*>(values), validity, rows, scratch);
  }
  if (id_ == DUCKDB_TYPE_BOOLEAN) {
    values = PackBooleans(static_cast<const uint8_t*>(values), rows, scratch);
  } else if (vector_width_ != arrow_width_) {
    char* const wide = Allocate<char>(rows * arrow_width_, scratch);
    ResizeIntegers(values, vector_width_, wide, arrow_width_, rows);
    values = wide;
  }
  return exchange::ColumnBuffers{.values = values, .validity = validity};
}

void VectorType::Fill(duckdb_vector vector, const exchange::Column& column, size_t first, size_t rows) const {
  void* const values = duckdb_vector_get_data(vector);
  if (id_ == DUCKDB_TYPE_VARCHAR) {
    PointAtStrings(column, first, rows, static_cast<duckdb_string_t*>(values));
  } else if (id_ == DUCKDB_TYPE_BOOLEAN) {
    for (size_t row = 0; row < rows; ++row) static_cast<bool*>(values)[row] = column.BoolAt(first + row);
  } else if (vector_width_ == arrow_width_) {
    std::memcpy(values, column.BytesAt(first).data(), rows * arrow_width_);
  } else {
    ResizeIntegers(column.BytesAt(first).data(), arrow_width_, values, vector_width_, rows);
  }
  if (column.null_count > 0) CopyNulls(column, first, rows, vector);
}

}  // namespace krpc::exec::duck
