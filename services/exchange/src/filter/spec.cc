#include "filter/spec.h"

#include <algorithm>
#include <bit>
#include <string>

#include "base/text.h"
#include "batch/columns.h"

namespace krpc::exchange::internal {

Result<Type> ParseKeyType(std::string_view format) {
  Result<Type> type = Type::Parse(PlainFormat(format));
  if (!type.ok() || IsPlain(*type)) return type;
  return Status::NotSupported("a filter's keys cannot be of the type " + krpc::internal::Quoted(format));
}

Result<Type> CheckSpec(const FilterSpec& spec) {
  if (spec.kind == FilterKind::kBloom) {
    if (!std::has_single_bit(spec.bloom_bytes) || spec.bloom_bytes < FilterSpec::kMinBloomBytes ||
        spec.bloom_bytes > FilterSpec::kMaxBloomBytes) {
      return Status::InvalidArgument("FilterSpec::bloom_bytes must be a power of two from 4 KiB to 512 MiB, not " +
                                     std::to_string(spec.bloom_bytes));
    }
  } else if (spec.kind == FilterKind::kInList) {
    if (spec.max_values > FilterSpec::kMaxListValues) {
      return Status::InvalidArgument("FilterSpec::max_values can be at most " +
                                     std::to_string(FilterSpec::kMaxListValues));
    }
  } else if (spec.kind != FilterKind::kMinMax) {
    return Status::InvalidArgument("FilterSpec::kind is not a kind of filter");
  }
  return ParseKeyType(spec.key_format);
}

Status CheckSameKeyType(std::string_view given, std::string_view expected) {
  if (given == expected || PlainFormat(given) == PlainFormat(expected)) return {};
  return Status::InvalidArgument("the keys have the format " + krpc::internal::Quoted(given) + ", not " +
                                 krpc::internal::Quoted(expected));
}

Status CheckSameSpec(const FilterSpec& given, const FilterSpec& expected) {
  if (given.kind != expected.kind) return Status::InvalidArgument("the filter is of another kind");
  if (given.kind == FilterKind::kBloom && given.bloom_bytes != expected.bloom_bytes) {
    return Status::InvalidArgument("the filter has " + std::to_string(given.bloom_bytes) + " bytes, not " +
                                   std::to_string(expected.bloom_bytes));
  }
  if (given.kind == FilterKind::kInList && given.max_values != expected.max_values) {
    return Status::InvalidArgument("the filter has another max_values");
  }
  return CheckSameKeyType(given.key_format, expected.key_format);
}

size_t GreatestSize(const FilterSpec& spec) {
  if (spec.kind == FilterKind::kBloom) return spec.bloom_bytes;
  if (spec.kind == FilterKind::kMinMax) return 2 * FilterSpec::kMaxBoundBytes;
  constexpr size_t kBytesPerEntry = 128;
  const Type type = *ParseKeyType(spec.key_format);
  const size_t values = type.has_offsets() ? FilterSpec::kMaxListBytes : type.width * spec.max_values;
  return std::min(values, FilterSpec::kMaxListBytes) + kBytesPerEntry * spec.max_values;
}

}  // namespace krpc::exchange::internal
