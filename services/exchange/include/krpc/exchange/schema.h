#pragma once

#include <krpc/exchange/arrow_abi.h>
#include <krpc/result.h>

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace krpc::exchange {
namespace internal {
struct BatchAccess;
struct Layout;
}  // namespace internal

// How the values of an Arrow type are stored and ordered. Later releases may add kinds.
struct Type {
  enum class Kind {
    kBoolean,
    kSigned,  // Also decimals, dates, times, timestamps, durations and intervals of months.
    kUnsigned,
    kFloat,
    kInterval,  // Of several parts, so with no order.
    kFixedBinary,
    kString,
    kBinary,
    kStringView,
    kBinaryView,
    kNull,
    kList,
    kListView,
    kFixedList,
    kMap,
    kStruct,
    kSparseUnion,
    kDenseUnion,
    kRunEnds,
    kDictionary,  // For a Field that has a dictionary. Parse never gives it.
  };

  // From an Arrow format string, such as "l" or "d:38,2".
  static Result<Type> Parse(std::string_view format);

  // Whether it is a string or binary whose values lie end to end.
  bool has_offsets() const { return kind == Kind::kString || kind == Kind::kBinary; }
  bool operator==(const Type&) const = default;

  Kind kind = Kind::kBoolean;
  // The size in bytes of one value, offset, view or dictionary index, whichever the type stores. For a fixed-size list,
  // its number of elements. Otherwise 0.
  size_t width = 0;
};

struct Field {
  std::string name{};
  // An Arrow format string. With a dictionary, it is that of the indexes.
  std::string format{};
  bool nullable = true;
  // In the C Data Interface's encoding, or empty. It may name an extension type. It is kept for Export, and is not
  // sent to receivers.
  std::string metadata{};
  // Of a nested type, as Arrow lays them out.
  std::vector<Field> children{};
  // The type of the values, if the field is dictionary-encoded.
  std::shared_ptr<const Field> dictionary{};
  // Arrow's flags for a dictionary, and for a map.
  bool ordered = false;
  bool keys_sorted = false;
};

// The columns of a batch. Immutable, cheap to copy, and safe to share among threads.
class Schema {
 public:
  // The fields within columns count too.
  static constexpr size_t kMaxColumns = 32'768;
  // A column is at depth 1. Its children and its dictionary are at depth 2.
  static constexpr size_t kMaxDepth = 32;

  // Has no columns, so a batch of it holds only a number of rows.
  Schema();

  // Fails for a field that is not an Arrow type, and beyond the limits.
  static Result<Schema> Create(std::vector<Field> fields);

  // Copies a struct type ("+s"), whose children are the columns. The caller still owns `schema`.
  static Result<Schema> Import(const ArrowSchema& schema);

  // The caller releases `out`.
  void Export(ArrowSchema* out) const;

  size_t size() const { return data_->fields.size(); }
  const Field& field(size_t index) const { return data_->fields[index]; }
  const Type& type(size_t index) const { return data_->types[index]; }

 private:
  friend struct internal::BatchAccess;

  struct Data {
    std::vector<Field> fields;
    std::vector<Type> types;
    std::shared_ptr<const internal::Layout> layout;
  };

  std::shared_ptr<const Data> data_;
};

}  // namespace krpc::exchange
