// A schema as a tree, and which buffers each type has.
#pragma once

#include <krpc/exchange/batch.h>

#include <cstdint>
#include <cstring>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

namespace krpc::exchange::internal {

// A batch of one column. Two columns have the same dictionary if the pointers are equal.
using Dictionary = std::shared_ptr<const Batch>;

struct DictionaryNode {
  DictionaryNode(Schema schema, size_t entries) : values(std::move(schema)), most_entries(entries) {}

  const Schema values;
  // That its indexes can name.
  const size_t most_entries;

  // The dictionary that was last imported. While it lives its memory cannot change, so an array that has the same
  // addresses need not be checked again.
  std::mutex mutex;
  std::vector<uintptr_t> imported_addresses;
  std::weak_ptr<const Batch> imported;
};

struct Node {
  const Field* field = nullptr;
  Type type;
  std::vector<Node> children;
  std::vector<int8_t> child_of_id;  // For a union. -1 for an id that it does not have.
  std::unique_ptr<DictionaryNode> dictionary;
};

// The fields within a dictionary's values are in the layout of its own schema.
struct Layout {
  // Whether its batches are all in their buffers, and can be sent or handed over as they are.
  bool self_contained() const { return !has_loose_fields && dictionaries.empty(); }

  std::vector<Node> columns;
  size_t fields = 0;
  bool has_loose_fields = false;
  std::vector<const Node*> dictionaries{};  // In the order of the fields, each before its children.
};

// The type that dictionaries and runs lead to.
const Node& ValueNode(const Node& node);

// A column's buffers, in Arrow's order.
enum BufferIndex : size_t { kValidity, kOffsets, kValues, kBuffersPerColumn };

// Arrow's view of a string. One of up to 12 bytes lies in the view itself, from `prefix` on.
struct StringView {
  static constexpr size_t kLongestInline = 12;

  int32_t size;
  char prefix[4];
  int32_t buffer;
  int32_t offset;
};
inline constexpr size_t kViewBytes = sizeof(StringView);

// Arrow does not promise that buffers are aligned.
template <typename T>
T LoadAt(const void* array, size_t index) {
  T value;
  std::memcpy(&value, static_cast<const char*>(array) + index * sizeof(T), sizeof(T));
  return value;
}

template <typename T>
void StoreAt(void* array, size_t index, const T& value) {
  std::memcpy(static_cast<char*>(array) + index * sizeof(T), &value, sizeof(T));
}

// Calls `use` with a zero of the unsigned type that has `width` bytes.
template <typename Use>
decltype(auto) WithUnsigned(size_t width, const Use& use) {
  if (width == 4) return use(uint32_t{});
  if (width == 8) return use(uint64_t{});
  return width == 2 ? use(uint16_t{}) : use(uint8_t{});
}

inline size_t LoadUnsigned(const void* array, size_t width, size_t index) {
  return WithUnsigned(width, [=](auto zero) -> size_t { return LoadAt<decltype(zero)>(array, index); });
}

inline void StoreUnsigned(void* array, size_t width, size_t index, size_t value) {
  WithUnsigned(width, [=](auto zero) { StoreAt(array, index, static_cast<decltype(zero)>(value)); });
}

constexpr size_t BitmapBytes(size_t bits) { return (bits + 7) / 8; }
inline bool BitAt(const void* bits, size_t index) { return (LoadAt<uint8_t>(bits, index / 8) >> index % 8 & 1) != 0; }

template <typename... Kinds>
constexpr bool IsAnyOf(const Type& type, Kinds... kinds) {
  return ((type.kind == kinds) || ...);
}

// A plain column is all in its own buffers.
constexpr bool IsPlain(const Type& type) { return type.kind <= Type::Kind::kBinary; }
constexpr bool IsView(const Type& type) { return IsAnyOf(type, Type::Kind::kStringView, Type::Kind::kBinaryView); }
constexpr bool IsUnion(const Type& type) { return IsAnyOf(type, Type::Kind::kSparseUnion, Type::Kind::kDenseUnion); }

constexpr bool IsList(const Type& type) {
  using enum Type::Kind;
  return IsAnyOf(type, kList, kListView, kFixedList, kMap);
}

constexpr bool IsNested(const Type& type) { return IsList(type) || IsUnion(type) || type.kind == Type::Kind::kStruct; }

// The rows of a loose column may point anywhere in its children or data, and leave most of that unused.
constexpr bool IsLoose(const Type& type) {
  return IsView(type) || IsAnyOf(type, Type::Kind::kListView, Type::Kind::kDenseUnion);
}

constexpr bool HasValidity(const Type& type) {
  return !IsUnion(type) && !IsAnyOf(type, Type::Kind::kNull, Type::Kind::kRunEnds);
}

// Whether each row ends where the next starts, so that there is one more offset than there are rows.
constexpr bool HasRunningOffsets(const Type& type) {
  using enum Type::Kind;
  return IsAnyOf(type, kString, kBinary, kList, kMap);
}

constexpr size_t OffsetBytes(const Type& type, size_t rows) {
  return HasRunningOffsets(type) ? (rows + 1) * type.width : IsLoose(type) ? rows * type.width : 0;
}

// 0 for strings, whose bytes do not follow from their number.
constexpr size_t ValueBytes(const Type& type, size_t rows) {
  using enum Type::Kind;
  if (type.kind == kBoolean) return BitmapBytes(rows);
  if (type.kind <= kFixedBinary || IsAnyOf(type, kDictionary, kListView)) return rows * type.width;
  return IsUnion(type) ? rows : 0;
}

// Whether Arrow gives it a buffer of values, though that may hold no bytes.
constexpr bool HasValues(const Type& type) { return IsPlain(type) || ValueBytes(type, 1) > 0; }

// As in `column 2 ("price")` and `child 0 ("item")`.
std::string ColumnName(const Schema& schema, size_t index);
std::string ChildName(const Field& parent, size_t index);

// Fails beyond a schema's limits.
Status CheckSchemaSize(size_t depth, size_t fields);

// Of the two that a decimal of 128 bits has.
std::string_view ShortestFormat(std::string_view format);

// The same, with "u" for each layout of strings and "z" for each of binary.
std::string_view PlainFormat(std::string_view format);

// With the formats of its children and dictionary, as data_stream_service.proto shows them.
std::string FullFormat(const Field& field);

}  // namespace krpc::exchange::internal
