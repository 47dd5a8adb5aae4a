#include "batch/gather.h"

#include <algorithm>
#include <map>
#include <optional>
#include <unordered_map>
#include <utility>

#include "batch/codec.h"

namespace krpc::exchange::internal {
namespace {

// No receiver takes more. Offsets of 32 bits can count this far.
constexpr size_t kLargestBlock = size_t{1} << 30;

// One field's part of a selection.
struct Source {
  // Calls `visit(column, first, count)` for each range of rows.
  template <typename Visit>
  void ForEachRange(const Visit& visit) const {
    for (const Picks& some : picks) {
      const Column column = some.columns[index];  // A copy, which no store can be taken to change.
      if (some.listed != nullptr) {
        for (const uint32_t row : std::span(some.listed + some.first, some.count)) visit(column, row, size_t{1});
      } else if (some.count > 0) {
        visit(column, some.first, some.count);
      }
    }
  }

  template <typename Visit>
  void ForEachRow(const Visit& visit) const {
    ForEachRange([&visit](const Column& column, size_t first, size_t count) {
      for (size_t row = first; row < first + count; ++row) visit(column, row);
    });
  }

  const Column& front() const { return picks.front().columns[index]; }

  template <typename Predicate>
  bool AnyColumn(const Predicate& predicate) const {
    return std::ranges::any_of(picks, [&](const Picks& some) { return predicate(some.columns[index]); });
  }

  std::span<const Picks> picks;
  size_t index;
  size_t rows;
};

// The rows of children that a Source uses.
struct ChildPicks {
  // Even with no rows, a child needs a column to take its dictionary from.
  explicit ChildPicks(const Source& parent) : picks{{parent.front().children().data(), 0, 0}} {}

  void Add(const Column& parent, Column::Range range) {
    if (range.count == 0) return;
    const Column* const columns = parent.parts->children.data();
    Picks& last = picks.back();
    if (rows == 0) {
      last = {columns, range.first, range.count};
    } else if (last.columns == columns && last.first + last.count == range.first) {
      last.count += range.count;
    } else {
      picks.push_back({columns, range.first, range.count});
    }
    rows += range.count;
  }

  Source Of(size_t child) const { return {picks, child, rows}; }

  std::vector<Picks> picks;
  size_t rows = 0;
};

// Writes whole words, which the padding has room for.
class BitWriter {
 public:
  explicit BitWriter(char* to) : to_(to) {}

  // Null stands for ones.
  void Append(const void* bits, size_t first, size_t count) {
    if (count == 1) return Put(bits == nullptr || BitAt(bits, first) ? 1 : 0, 1);
    for (size_t at = first, taken = 0; at < first + count; at += taken) {
      taken = std::min<size_t>(56, first + count - at);
      uint64_t word = ~uint64_t{0};
      if (bits != nullptr) std::memcpy(&word, static_cast<const char*>(bits) + at / 8, BitmapBytes(at % 8 + taken));
      Put(word >> at % 8 & ((uint64_t{1} << taken) - 1), taken);
    }
  }

  // Gives whether any bit was 0.
  bool Finish() {
    if (filled_ > 0) StoreAt(to_, 0, word_);
    return has_zero_ || word_ != (uint64_t{1} << filled_) - 1;
  }

 private:
  void Put(uint64_t bits, size_t count) {
    word_ |= bits << filled_;
    filled_ += count;
    if (filled_ < 64) return;
    StoreAt(std::exchange(to_, to_ + sizeof(word_)), 0, word_);
    has_zero_ |= word_ != ~uint64_t{0};
    filled_ -= 64;
    word_ = bits >> (count - filled_);
  }

  char* to_;
  uint64_t word_ = 0;
  size_t filled_ = 0;
  bool has_zero_ = false;
};

// A new block is seldom in the cache, and scattered loads leave the processor little room to foresee the stores.
constexpr size_t kRowsForEachPrefetch = 32;

void PrefetchAhead(const char* to, size_t bytes) {
  constexpr size_t kDistance = 2048;
  constexpr size_t kCacheLine = 64;
  const uintptr_t first = reinterpret_cast<uintptr_t>(to) + kDistance;  // It may be beyond the block.
  for (size_t at = 0; at < bytes; at += kCacheLine) __builtin_prefetch(reinterpret_cast<const void*>(first + at), 1);
}

// With a width that the compiler knows, each copy is one move.
template <size_t kWidth>
void CopyFixed(const Source& source, size_t width, char* to) {
  if constexpr (kWidth != 0) width = kWidth;
  for (const Picks& some : source.picks) {
    const char* const from = static_cast<const char*>(some.columns[source.index].buffers.values);
    const size_t count = some.count;
    if (some.listed != nullptr) {
      const uint32_t* const listed = some.listed + some.first;
      for (size_t i = 0; i < count;) {
        const size_t end = std::min(count, i + kRowsForEachPrefetch);
        PrefetchAhead(to + i * width, (end - i) * width);
        for (; i < end; ++i) std::memcpy(to + i * width, from + listed[i] * width, width);
      }
    } else if (count == 1) {
      std::memcpy(to, from + some.first * width, width);
    } else {
      std::memcpy(to, from + some.first * width, count * width);
    }
    to += count * width;
  }
}

// Gives the last.
template <typename Offset>
size_t CopyOffsets(const Source& source, char* to) {
  size_t end = 0;
  StoreAt(to, 0, Offset{0});
  source.ForEachRange([&](const Column& column, size_t first, size_t count) {
    const auto at = [offsets = column.buffers.offsets](size_t row) { return LoadAt<Offset>(offsets, row); };
    const size_t shift = end - at(first);
    for (size_t i = 1; i <= count; ++i) StoreAt(to, i, static_cast<Offset>(at(first + i) + shift));
    to += count * sizeof(Offset);
    end = at(first + count) + shift;
  });
  return end;
}

// Makes one batch, a column at a time. What gives false or null has found it too large, or has set the failure.
class Gatherer {
 public:
  Gatherer(const Layout& layout, const Selection& selection, BlockPool* pool = nullptr)
      : picks_(selection.picks), pool_(pool) {
    for (const Picks& some : picks_) rows_ += some.count;
    packed_.header.mutable_buffer_bytes()->Reserve(static_cast<int>(kBuffersPerColumn * layout.fields));
    packed_.header.set_rows(rows_);
    expected_bytes_ =
        std::min(selection.bytes + selection.bytes / 16 + kBufferAlignment * layout.fields, kLargestBlock);
  }

  size_t rows() const { return rows_; }
  size_t bytes() const { return size_; }
  const Status& failure() const { return failure_; }

  bool AddColumn(const Node& node, size_t index) { return AddField(node, {picks_, index, rows_}); }

  Packed Finish() {
    // The block may wait long to be sent, and counts against the sender's buffer.
    if (block_.data() == nullptr || block_.size() - size_ > size_ / 4 + kBufferAlignment) block_.Resize(size_);
    packed_.spare_bytes = block_.size() - size_;
    const char* const data = block_.data();
    packed_.body = Sidecar::Share(
        pool_ != nullptr ? pool_->Lend(std::move(block_)) : std::make_shared<const Block>(std::move(block_)), data,
        size_);
    return std::move(packed_);
  }

 private:
  // The next buffer, which stays where it is only until the one after is added.
  char* AddBuffer(size_t bytes) {
    if (bytes > kLargestBlock - size_) return nullptr;
    const size_t end = size_ + Padded(bytes);
    if (block_.data() == nullptr && pool_ != nullptr) block_ = pool_->Take(std::max(end, expected_bytes_));
    if (block_.data() == nullptr || end > block_.size()) {
      block_.Resize(std::max({end, expected_bytes_, block_.size() + block_.size() / 2}));
    }
    if (bytes > 0) std::memset(block_.data() + end - kBufferAlignment, 0, kBufferAlignment);
    packed_.header.mutable_buffer_bytes()->AddAlreadyReserved(bytes);
    return block_.data() + std::exchange(size_, end);
  }

  // For a buffer that the field does not have.
  bool SkipBuffer() {
    packed_.header.mutable_buffer_bytes()->AddAlreadyReserved(0);
    return true;
  }

  bool AddField(const Node& node, const Source& source) {
    using enum Type::Kind;
    if (source.rows > Batch::kMaxRows || !AddValidity(source)) return false;
    const Type& type = node.type;
    switch (type.kind) {
      case kBoolean:
        return SkipBuffer() && AddBits<&ColumnBuffers::values>(source).has_value();
      case kString:
      case kBinary:
        return AddStrings(type, source);
      case kStringView:
      case kBinaryView:
        return AddViews(source);
      case kList:
      case kMap:
        return AddOffsets(type, source) && SkipBuffer() && AddChildren(node, source);
      case kListView:
        return AddListViews(node, source);
      case kNull:
      case kFixedList:
      case kStruct:
        return SkipBuffer() && SkipBuffer() && AddChildren(node, source);
      case kSparseUnion:
        return SkipBuffer() && AddFixed(1, source) && AddChildren(node, source);
      case kDenseUnion:
        return AddDenseUnion(node, source);
      case kRunEnds:
        return SkipBuffer() && SkipBuffer() && AddRuns(node, source);
      case kDictionary:
        return SkipBuffer() && AddIndexes(node, source);
      default:
        return SkipBuffer() && AddFixed(type.width, source);
    }
  }

  bool AddChild(const Node& node, const Source& source) {
    packed_.header.add_child_rows(source.rows);
    return AddField(node, source);
  }

  // Adds the bits of the buffer that `kBuffer` names, and gives whether any is 0.
  template <auto kBuffer>
  std::optional<bool> AddBits(const Source& source) {
    char* const to = AddBuffer(BitmapBytes(source.rows));
    if (to == nullptr) return {};
    BitWriter bits(to);
    source.ForEachRange([&bits](const Column& column, size_t first, size_t count) {
      bits.Append(column.buffers.*kBuffer, first, count);
    });
    return bits.Finish();
  }

  bool AddValidity(const Source& source) {
    if (!source.AnyColumn([](const Column& column) { return column.null_count > 0; })) return SkipBuffer();
    const size_t start = size_;
    const std::optional<bool> has_null = AddBits<&ColumnBuffers::validity>(source);
    if (!has_null.has_value()) return false;
    if (*has_null) return true;
    size_ = start;
    packed_.header.mutable_buffer_bytes()->RemoveLast();
    return SkipBuffer();
  }

  bool AddFixed(size_t width, const Source& source) {
    char* const to = AddBuffer(source.rows * width);
    if (to == nullptr) return false;
    const auto copy = width == 8    ? &CopyFixed<8>
                      : width == 4  ? &CopyFixed<4>
                      : width == 16 ? &CopyFixed<16>
                      : width == 2  ? &CopyFixed<2>
                      : width == 1  ? &CopyFixed<1>
                                    : &CopyFixed<0>;
    copy(source, width, to);
    return true;
  }

  // Gives the last. If that has overflowed, what it counts is too large to be added.
  std::optional<size_t> AddOffsets(const Type& type, const Source& source) {
    char* const to = AddBuffer(OffsetBytes(type, source.rows));
    if (to == nullptr) return {};
    return type.width == sizeof(int32_t) ? CopyOffsets<uint32_t>(source, to) : CopyOffsets<uint64_t>(source, to);
  }

  bool AddStrings(const Type& type, const Source& source) {
    const std::optional<size_t> bytes = AddOffsets(type, source);
    char* to = bytes ? AddBuffer(*bytes) : nullptr;
    if (to == nullptr) return false;
    source.ForEachRange([&to](const Column& column, size_t first, size_t count) {
      const size_t start = column.OffsetAt(first);
      to = std::copy_n(static_cast<const char*>(column.buffers.values) + start, column.OffsetAt(first + count) - start,
                       to);
    });
    return true;
  }

  bool AddViews(const Source& source) {
    char* const views = AddBuffer(source.rows * kViewBytes);
    if (views == nullptr) return false;
    size_t count = 0;
    size_t bytes = 0;
    source.ForEachRow([&](const Column& column, size_t row) {
      auto view = IsValid(column, row) ? LoadAt<StringView>(column.buffers.offsets, row) : StringView{};
      if (static_cast<size_t>(view.size) > StringView::kLongestInline) {
        view.buffer = 0;
        view.offset = static_cast<int32_t>(std::exchange(bytes, bytes + view.size));
      }
      StoreAt(views, count++, view);
    });
    char* to = AddBuffer(bytes);
    if (to == nullptr) return false;
    if (bytes == 0) return true;
    source.ForEachRow([&to](const Column& column, size_t row) {
      const std::string_view value = IsValid(column, row) ? ViewedBytes(column, row) : "";
      if (value.size() > StringView::kLongestInline) to = std::ranges::copy(value, to).out;
    });
    return true;
  }

  bool AddChildren(const Node& node, const Source& source) {
    ChildPicks children(source);
    if (IsList(node.type)) {
      source.ForEachRange([&children](const Column& column, size_t first, size_t count) {
        children.Add(column, ChildRange(column, {first, count}));
      });
    } else {
      children.rows = source.rows;
      children.picks.assign(source.picks.begin(), source.picks.end());
      for (Picks& some : children.picks) some.columns = some.columns[source.index].children().data();
    }
    for (size_t i = 0; i < node.children.size(); ++i) {
      if (!AddChild(node.children[i], children.Of(i))) return false;
    }
    return true;
  }

  bool AddListViews(const Node& node, const Source& source) {
    const size_t width = node.type.width;
    const size_t start = size_;
    char* const sizes = AddBuffer(source.rows * width) != nullptr ? AddBuffer(source.rows * width) : nullptr;
    if (sizes == nullptr) return false;
    ChildPicks children(source);
    size_t count = 0;
    source.ForEachRow([&](const Column& column, size_t row) {
      const Column::Range elements = column.ElementsAt(row);
      StoreUnsigned(block_.data() + start, width, count, children.rows);
      StoreUnsigned(sizes, width, count++, elements.count);
      children.Add(column, elements);
    });
    return AddChild(node.children[0], children.Of(0));
  }

  bool AddDenseUnion(const Node& node, const Source& source) {
    char* const offsets = AddBuffer(source.rows * sizeof(int32_t));
    if (offsets == nullptr) return false;
    std::vector<ChildPicks> members(node.children.size(), ChildPicks(source));
    size_t count = 0;
    source.ForEachRow([&](const Column& column, size_t row) {
      ChildPicks& member = members[node.child_of_id[column.At<uint8_t>(row)]];
      StoreAt(offsets, count++, static_cast<int32_t>(member.rows));
      member.Add(column, {column.OffsetAt(row), 1});
    });
    if (!AddFixed(1, source)) return false;
    for (size_t i = 0; i < members.size(); ++i) {
      if (!AddChild(node.children[i], members[i].Of(i))) return false;
    }
    return true;
  }

  bool AddRuns(const Node& node, const Source& source) {
    const size_t width = node.children[0].type.width;
    if (source.rows >> (8 * width - 1) != 0) return false;
    ChildPicks values(source);
    std::vector<uint32_t> ends;
    Column::Cell latest{};
    source.ForEachRange([&](const Column& column, size_t first, size_t count) {
      const Column& run_ends = column.children()[0];
      const size_t before = ends.empty() ? 0 : ends.back();
      const Column::Range runs = RunsOf(run_ends, {first, count});
      for (size_t run = runs.first; run < runs.first + runs.count; ++run) {
        // Rows of one run stay one run, though others lay between them.
        if (latest.column != &run_ends || latest.row != run) {
          values.Add(column, {run, 1});
          ends.emplace_back();
        }
        latest = {&run_ends, run};
        ends.back() = before + std::min(UnsignedAt(run_ends, run) - first, count);
      }
    });
    packed_.header.add_child_rows(ends.size());
    char* const to = SkipBuffer() && SkipBuffer() ? AddBuffer(ends.size() * width) : nullptr;
    if (to == nullptr) return false;
    for (size_t run = 0; run < ends.size(); ++run) StoreUnsigned(to, width, run, ends[run]);
    return AddChild(node.children[1], values.Of(1));
  }

  bool AddIndexes(const Node& node, const Source& source) {
    const Dictionary& first = source.front().parts->dictionary;
    if (source.AnyColumn([&first](const Column& column) { return column.parts->dictionary != first; })) {
      return AddIndexesOfNewDictionary(node, source);
    }
    packed_.dictionaries.push_back(first);
    return AddFixed(node.type.width, source);
  }

  bool AddIndexesOfNewDictionary(const Node& node, const Source& source) {
    if (node.field->ordered) {
      failure_ = Status::InvalidArgument("its dictionary is ordered, and is not the same for all the rows");
      return false;
    }
    char* const to = AddBuffer(source.rows * node.type.width);
    if (to == nullptr) return false;
    // Some consumers need the values to be distinct, which they are unless they are nested.
    const bool nested = IsNested(ValueNode(node).type);
    std::unordered_map<std::string_view, size_t> by_value;
    std::map<std::pair<const Column*, size_t>, size_t> by_place;
    std::vector<Picks> entries = {{&source.front().parts->dictionary->column(0), 0, 0}};
    size_t count = 0;
    source.ForEachRow([&](const Column& column, size_t row) {
      size_t index = 0;
      if (IsValid(column, row)) {
        const Column& values = column.parts->dictionary->column(0);
        const size_t entry = UnsignedAt(column, row);
        const size_t next = entries.size() - 1;
        index = nested || values.IsNull(entry) ? by_place.try_emplace({&values, entry}, next).first->second
                                               : by_value.try_emplace(values.BytesAt(entry), next).first->second;
        if (index == next) entries.push_back({&values, entry, 1});
      }
      StoreUnsigned(to, node.type.width, count++, index);
    });
    if (entries.size() - 1 > node.dictionary->most_entries) return false;
    const Schema& schema = node.dictionary->values;
    Gatherer values(LayoutOf(schema), {std::span(entries).subspan(entries.size() > 1 ? 1 : 0), 0});
    if (!values.AddColumn(LayoutOf(schema).columns[0], 0)) {
      failure_ = values.failure_;
      return false;
    }
    packed_.dictionaries.push_back(std::make_shared<const Batch>(Unpack(schema, values.Finish())));
    return true;
  }

  std::span<const Picks> picks_;
  BlockPool* pool_;
  size_t rows_ = 0;
  size_t expected_bytes_ = 0;
  Block block_;
  size_t size_ = 0;
  Packed packed_;
  Status failure_;
};

Status GatherInHalves(const Schema& schema, const Selection& selection, size_t rows, size_t most_bytes,
                      std::vector<Packed>& batches) {
  if (rows <= 1) return Status::InvalidArgument("a row is too large to be sent");
  std::array<std::vector<Picks>, 2> halves;
  size_t wanted = rows / 2;
  for (const Picks& some : selection.picks) {
    const size_t taken = std::min(wanted, some.count);
    if (taken > 0) halves[0].push_back({some.columns, some.first, taken, some.listed});
    if (taken < some.count) halves[1].push_back({some.columns, some.first + taken, some.count - taken, some.listed});
    wanted -= taken;
  }
  const Selection both[] = {{halves[0], selection.bytes / 2}, {halves[1], selection.bytes / 2}};
  Result<std::vector<Packed>> gathered = Gather(schema, both, most_bytes);
  if (gathered.ok()) std::ranges::move(*gathered, std::back_inserter(batches));
  return gathered.status();
}

}  // namespace

Result<std::vector<Packed>> Gather(const Schema& schema, std::span<const Selection> selections, size_t most_bytes,
                                   BlockPool* pool) {
  const Layout& layout = LayoutOf(schema);
  std::vector<Gatherer> gatherers;
  std::vector<uint8_t> fits;
  gatherers.reserve(selections.size());
  fits.reserve(selections.size());
  for (const Selection& selection : selections) {
    const size_t rows = gatherers.emplace_back(layout, selection, pool).rows();
    fits.push_back(rows <= 1 || (selection.bytes <= most_bytes && rows <= Batch::kMaxRows) ? 1 : 0);
  }
  // A column is copied for every selection while it is in the cache.
  for (size_t column = 0; column < layout.columns.size(); ++column) {
    for (size_t i = 0; i < gatherers.size(); ++i) {
      if (fits[i] == 0) continue;
      Gatherer& gatherer = gatherers[i];
      if (gatherer.AddColumn(layout.columns[column], column) &&
          (gatherer.bytes() <= most_bytes || gatherer.rows() <= 1)) {
        continue;
      }
      if (!gatherer.failure().ok()) return gatherer.failure().Prepend(ColumnName(schema, column));
      fits[i] = 0;
    }
  }
  std::vector<Packed> batches;
  batches.reserve(selections.size());
  for (size_t i = 0; i < gatherers.size(); ++i) {
    const size_t before = batches.size();
    if (fits[i] != 0) {
      batches.push_back(gatherers[i].Finish());
    } else {
      const size_t rows = std::exchange(gatherers[i], Gatherer(layout, {})).rows();
      KRPC_RETURN_IF_ERROR(GatherInHalves(schema, selections[i], rows, most_bytes, batches));
    }
    for (Packed& batch : std::span(batches).subspan(before)) batch.selection = i;
  }
  return batches;
}

Result<Packed> Pack(const Batch& batch) {
  const Layout& layout = LayoutOf(batch.schema());
  const Picks all = Picks::AllOf(batch);
  Gatherer gatherer(layout, {{&all, 1}, batch.bytes()});
  for (size_t column = 0; column < layout.columns.size(); ++column) {
    if (gatherer.AddColumn(layout.columns[column], column)) continue;
    return Status::InvalidArgument("it takes " + std::to_string(batch.bytes()) + " bytes, and is too large to be sent");
  }
  return gatherer.Finish();
}

}  // namespace krpc::exchange::internal
