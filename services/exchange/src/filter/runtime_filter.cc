#include <krpc/exchange/runtime_filter.h>

#include <algorithm>
#include <numeric>
#include <utility>

#include "batch/columns.h"
#include "batch/vectorized.h"
#include "filter/key_set.h"
#include "filter/spec.h"

namespace krpc::exchange {
namespace {

bool IsValueOfType(std::string_view value, const Type& type) {
  if (type.kind == Type::Kind::kBoolean) return value.size() == 1 && static_cast<uint8_t>(value[0]) <= 1;
  return type.has_offsets() || value.size() == type.width;
}

}  // namespace

Keys::Keys(const Batch& batch, size_t column) : status_(internal::CheckColumnIndex(batch.schema(), column, "Keys")) {
  column_.rows = batch.rows();
  if (!status_.ok()) return;
  format_ = internal::ValueNode(internal::LayoutOf(batch.schema()).columns[column]).field->format;
  column_ = batch.column(column);
}

Keys::Keys(std::string_view format, size_t rows, ColumnBuffers buffers)
    : format_(format), column_{.rows = rows, .buffers = buffers} {
  const Result<Type> type = Type::Parse(format);
  status_ = type.status();
  if (!type.ok()) return;
  column_.type = *type;
  if (!internal::IsPlain(*type)) {
    status_ = Status::NotSupported("keys of that type must be a column of a Batch");
  } else if (rows > 0 && internal::OffsetBytes(*type, 1) + internal::ValueBytes(*type, 1) > 0 &&
             (type->has_offsets() ? buffers.offsets : buffers.values) == nullptr) {
    status_ = Status::InvalidArgument("the keys lack a buffer");
  }
}

Keys::Keys(std::string_view format, std::span<const std::string_view> values, const uint8_t* validity)
    : format_(format), column_{.rows = values.size(), .buffers = {.validity = validity}}, values_(values.data()) {
  const Result<Type> type = internal::ParseKeyType(format);
  status_ = type.status();
  for (size_t row = 0; row < values.size() && status_.ok(); ++row) {
    if (!IsNull(row) && !IsValueOfType(values[row], *type)) {
      status_ = Status::InvalidArgument("key " + std::to_string(row) + " is not a value of its type");
    }
  }
}

Result<RuntimeFilter> RuntimeFilter::Create(FilterSpec spec) {
  const Result<Type> type = internal::CheckSpec(spec);
  if (!type.ok()) return type.status();
  return RuntimeFilter(std::move(spec), *type);
}

RuntimeFilter::RuntimeFilter(FilterSpec spec, Type type) : spec_(std::move(spec)), type_(type) {}
RuntimeFilter::RuntimeFilter(RuntimeFilter&&) noexcept = default;
RuntimeFilter& RuntimeFilter::operator=(RuntimeFilter&&) noexcept = default;
RuntimeFilter::~RuntimeFilter() = default;

Status RuntimeFilter::Insert(const Keys& keys) {
  Status checked = CheckKeys(keys);
  if (!checked.ok()) MakeAlwaysTrue();
  if (always_true_) return checked;

  size_t nulls = 0;
  for (size_t row = 0; keys.may_have_nulls() && row < keys.rows(); ++row) {
    nulls += keys.IsNull(row) ? 1 : 0;
  }
  has_null_ |= nulls > 0;
  if (nulls < keys.rows() && !MutableKeys().Insert(keys)) MakeAlwaysTrue();
  return {};
}

Status RuntimeFilter::Merge(const RuntimeFilter& other) {
  Status checked = internal::CheckSameSpec(other.spec_, spec_);
  if (!checked.ok() || other.always_true_) MakeAlwaysTrue();
  if (always_true_) return checked;

  has_null_ |= other.has_null_;
  if (other.keys_ != nullptr && !MutableKeys().Merge(*other.keys_)) MakeAlwaysTrue();
  return {};
}

void RuntimeFilter::MakeAlwaysTrue() {
  always_true_ = true;
  keys_.reset();
}

size_t RuntimeFilter::Apply(const Keys& keys, std::span<uint8_t> passes) const {
  if (always_true_ || passes.size() != keys.rows() || !CheckKeys(keys).ok()) {
    std::ranges::fill(passes, 1);
    return passes.size();
  }
  if (keys_ != nullptr) {
    keys_->Find(keys, passes);
  } else {
    std::ranges::fill(passes, 0);
  }
  for (size_t row = 0; keys.may_have_nulls() && row < keys.rows(); ++row) {
    if (keys.IsNull(row)) passes[row] = has_null_ ? 1 : 0;
  }
  size_t passed = 0;
  internal::Vectorized([&] { passed = std::accumulate(passes.begin(), passes.end(), size_t{0}); });
  return passed;
}

Status RuntimeFilter::CheckKeys(const Keys& keys) const {
  return keys.status_.ok() ? internal::CheckSameKeyType(keys.format_, spec_.key_format) : keys.status_;
}

std::optional<RuntimeFilter::Range> RuntimeFilter::range() const {
  if (spec_.kind != FilterKind::kMinMax || keys_ == nullptr) return {};
  std::vector<std::string> bounds = keys_->Values();
  return Range{std::move(bounds[0]), std::move(bounds[1])};
}

std::optional<std::vector<std::string>> RuntimeFilter::values() const {
  if (spec_.kind != FilterKind::kInList || always_true_) return {};
  return keys_ != nullptr ? keys_->Values() : std::vector<std::string>();
}

internal::KeySet& RuntimeFilter::MutableKeys() {
  if (keys_ != nullptr) return *keys_;
  if (spec_.kind == FilterKind::kBloom) {
    keys_ = std::make_unique<internal::BloomSet>(spec_, type_);
  } else {
    keys_ = (spec_.kind == FilterKind::kMinMax ? internal::MakeRangeSet : internal::MakeListSet)(spec_, type_);
  }
  return *keys_;
}

}  // namespace krpc::exchange
