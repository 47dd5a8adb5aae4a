#include "filter/filter_codec.h"
#include "base/utf8.h"

#include <lz4.h>

#include <algorithm>
#include <new>
#include <string>
#include <utility>

#include "batch/columns.h"
#include "filter/key_set.h"
#include "filter/spec.h"

namespace krpc::exchange::internal {
namespace {

FilterPB::Content ContentOfKind(FilterKind kind) {
  if (kind == FilterKind::kBloom) return FilterPB::BLOOM;
  return kind == FilterKind::kMinMax ? FilterPB::MIN_MAX : FilterPB::IN_LIST;
}

// Empty unless it saves an eighth.
Sidecar CompressedBits(std::span<const char> bits) {
  const size_t worthwhile = bits.size() - bits.size() / 8;
  const std::unique_ptr<char[]> scratch(new (std::nothrow) char[worthwhile]);
  if (scratch == nullptr) return {};
  const int size = LZ4_compress_default(bits.data(), scratch.get(), int(bits.size()), int(worthwhile));
  return size > 0 ? Sidecar::FromString(std::string(scratch.get(), size)) : Sidecar();
}

}  // namespace

EncodedFilter FilterCodec::Encode(const std::shared_ptr<const RuntimeFilter>& filter) {
  EncodedFilter encoded;
  FilterPB& message = encoded.message;
  message.set_key_format(filter->spec_.key_format);
  message.set_has_null(filter->has_null_);
  if (filter->keys_ == nullptr) {
    message.set_content(filter->always_true_ ? FilterPB::ALWAYS_TRUE : FilterPB::NO_VALUES);
  } else if (filter->spec_.kind == FilterKind::kBloom) {
    const std::span<const char> bits = static_cast<const BloomSet&>(*filter->keys_).bits();
    const Sidecar compressed = CompressedBits(bits);
    message.set_content(compressed.empty() ? FilterPB::BLOOM : FilterPB::BLOOM_LZ4);
    encoded.sidecars.push_back(compressed.empty() ? Sidecar::Share(filter, bits.data(), bits.size()) : compressed);
  } else {
    message.set_content(ContentOfKind(filter->spec_.kind));
    for (std::string& value : filter->keys_->Values()) message.add_values(std::move(value));
  }
  return encoded;
}

Result<RuntimeFilter> FilterCodec::Decode(const FilterSpec& spec, const FilterPB& message,
                                          std::span<const Sidecar> sidecars) {
  Result<RuntimeFilter> filter = RuntimeFilter::Create(spec);
  if (!filter.ok()) return filter;
  if (message.content() == FilterPB::ALWAYS_TRUE) {
    filter->MakeAlwaysTrue();
    return filter;
  }
  const bool compressed = message.content() == FilterPB::BLOOM_LZ4;
  const FilterPB::Content content = compressed ? FilterPB::BLOOM : message.content();
  if (content != FilterPB::NO_VALUES && content != ContentOfKind(spec.kind)) {
    return Status::InvalidArgument("the filter is of another kind");
  }
  KRPC_RETURN_IF_ERROR(CheckSameKeyType(message.key_format(), spec.key_format));
  const bool has_bits = content == FilterPB::BLOOM;
  const bool has_values = !has_bits && content != FilterPB::NO_VALUES;
  if (sidecars.size() != (has_bits ? 1 : 0) || message.values().empty() == has_values) {
    return Status::InvalidArgument("a filter of its kind cannot have " + std::to_string(sidecars.size()) +
                                   " sidecars and " + std::to_string(message.values_size()) + " values");
  }
  filter->has_null_ = message.has_null();
  if (has_bits) KRPC_RETURN_IF_ERROR(DecodeBits(compressed, sidecars, *filter));
  if (has_values) KRPC_RETURN_IF_ERROR(DecodeValues(message, *filter));
  return filter;
}

Status FilterCodec::DecodeBits(bool compressed, std::span<const Sidecar> sidecars, RuntimeFilter& filter) {
  const std::string_view stored = sidecars.front().view();
  const size_t expected = filter.spec_.bloom_bytes;
  Status wrong = Status::InvalidArgument("its sidecar does not hold the " + std::to_string(expected) +
                                         " bytes of the Bloom filter");
  if (stored.empty() || (compressed ? stored.size() > expected : stored.size() != expected)) return wrong;
  const std::span<char> bits = static_cast<BloomSet&>(filter.MutableKeys()).bits();
  if (bits.empty()) return Status::RuntimeError("there is no memory for the Bloom filter");
  if (!compressed) {
    std::ranges::copy(stored, bits.data());
    return {};
  }
  const int size = LZ4_decompress_safe(stored.data(), bits.data(), int(stored.size()), int(bits.size()));
  return std::cmp_equal(size, expected) ? Status() : wrong;
}

Status FilterCodec::DecodeValues(const FilterPB& message, RuntimeFilter& filter) {
  const bool is_range = filter.spec_.kind == FilterKind::kMinMax;
  const size_t count = message.values().size();
  if (is_range ? count != 2 : count > filter.spec_.max_values) {
    return Status::InvalidArgument("the filter cannot have " + std::to_string(count) + " values");
  }
  const std::vector<std::string_view> values(message.values().begin(), message.values().end());
  KRPC_RETURN_IF_ERROR(filter.Insert(Keys(filter.spec_.key_format, values)));
  if (filter.always_true_) return Status::InvalidArgument("the filter cannot hold its values");
  if (is_range && filter.range()->min != values.front()) return Status::InvalidArgument("its bounds are out of order");
  // Strings become literals in an engine's queries.
  if (filter.type_.kind != Type::Kind::kString || std::ranges::all_of(values, krpc::internal::IsUtf8)) return {};
  return Status::InvalidArgument("one of its values is not UTF-8");
}

}  // namespace krpc::exchange::internal
