#include "programs/exchange_rows.h"

#include <array>
#include <deque>
#include <random>
#include <span>
#include <vector>

namespace krpc_bench {
namespace {

using krpc::exchange::Batch;
using krpc::exchange::ColumnBuffers;
using krpc::exchange::Field;
using krpc::exchange::Schema;

template <typename T>
T ValueAt(const ArrowArray* array, int64_t row, int buffer = 1) {
  return static_cast<const T*>(array->buffers[buffer])[row];
}

// The last column is the others' exclusive or.
class Integers final : public RowShape {
 public:
  explicit Integers(size_t columns) : schema_(Schema::Create(std::vector(columns, Field{"", "l"})).value()) {}

  const Schema& schema() const override { return schema_; }

  Batch RandomBatch(size_t bytes, uint64_t seed) const override {
    const size_t rows = bytes / schema_.size() / sizeof(uint64_t);
    const size_t last = (schema_.size() - 1) * rows;
    const auto values = std::make_shared<std::vector<uint64_t>>(last + rows);
    std::mt19937_64 random(seed);
    for (size_t i = 0; i < last; ++i) (*values)[last + i % rows] ^= (*values)[i] = random();
    std::vector<ColumnBuffers> columns(schema_.size());
    for (size_t i = 0; i < columns.size(); ++i) columns[i].values = values->data() + i * rows;
    return Batch::FromBuffers(schema_, rows, columns, values).value();
  }

  bool IsRight(const ArrowArray& batch, int64_t row) const override {
    uint64_t sum = 0;
    for (const ArrowArray* column : std::span(batch.children, schema_.size())) sum ^= ValueAt<uint64_t>(column, row);
    return sum == 0;
  }

 private:
  const Schema schema_;
};

// The buffers and structs of one batch of Mixed.
struct MixedArrays {
  ArrowArray* Add(size_t length, std::vector<const void*> own_buffers, std::vector<ArrowArray*> own_children = {}) {
    return &arrays.emplace_back(ArrowArray{.length = static_cast<int64_t>(length),
                                           .null_count = -1,
                                           .n_buffers = std::ssize(own_buffers),
                                           .n_children = std::ssize(own_children),
                                           .buffers = buffers.emplace_back(std::move(own_buffers)).data(),
                                           .children = children.emplace_back(std::move(own_children)).data(),
                                           .release = [](ArrowArray* array) { array->release = nullptr; }});
  }

  std::vector<uint64_t> numbers;
  std::vector<std::array<uint64_t, 2>> prices;
  std::vector<double> weights;
  std::vector<uint8_t> has_weight;
  std::vector<int32_t> kinds;
  std::vector<int32_t> part_offsets = {0};
  std::vector<int32_t> parts;
  std::vector<int32_t> text_offsets = {0};
  std::string texts;

  std::deque<ArrowArray> arrays;
  std::deque<std::vector<const void*>> buffers;
  std::deque<std::vector<ArrowArray*>> children;
};

// Each value follows from the first, bar the letters of the text. flight_main.py makes the same.
class Mixed final : public RowShape {
 public:
  Mixed() {
    for (size_t kind = 0; kind < kKinds; ++kind) {
      kind_offsets_.push_back(static_cast<int32_t>((kind_names_ += "kind " + std::to_string(kind)).size()));
    }
  }

  const Schema& schema() const override { return schema_; }

  Batch RandomBatch(size_t bytes, uint64_t seed) const override {
    const size_t rows = bytes / kMeanRowBytes;
    auto* const own = new MixedArrays;
    own->has_weight.resize((rows + 7) / 8);
    std::mt19937_64 random(seed);
    for (size_t row = 0; row < rows; ++row) {
      const uint64_t number = own->numbers.emplace_back(random() >> 2);
      own->prices.push_back({number % 1'000'000'000, 0});
      own->weights.push_back(static_cast<double>(number >> 11));
      if (number % 10 != 0) own->has_weight[row / 8] |= 1 << row % 8;
      own->kinds.push_back(static_cast<int32_t>(number % kKinds));
      for (size_t part = 0; part < number % 7; ++part)
        own->parts.push_back(static_cast<int32_t>((number >> 32) + part));
      own->part_offsets.push_back(static_cast<int32_t>(own->parts.size()));
      for (size_t i = 0; i < 8 + number % 33; ++i) own->texts += static_cast<char>('a' + random() % 26);
      own->text_offsets.push_back(static_cast<int32_t>(own->texts.size()));
    }
    ArrowArray* const kinds = own->Add(rows, {nullptr, own->kinds.data()});
    kinds->dictionary = own->Add(kKinds, {nullptr, kind_offsets_.data(), kind_names_.data()});
    ArrowArray* const parts = own->Add(own->parts.size(), {nullptr, own->parts.data()});
    ArrowArray record =
        *own->Add(rows, {nullptr},
                  {own->Add(rows, {nullptr, own->numbers.data()}), own->Add(rows, {nullptr, own->prices.data()}),
                   own->Add(rows, {own->has_weight.data(), own->weights.data()}), kinds,
                   own->Add(rows, {nullptr, own->part_offsets.data()}, {parts}),
                   own->Add(rows, {nullptr, own->text_offsets.data(), own->texts.data()})});
    record.private_data = own;
    record.release = [](ArrowArray* array) { delete static_cast<MixedArrays*>(array->private_data); };
    return Batch::Import(schema_, &record).value();
  }

  bool IsRight(const ArrowArray& batch, int64_t row) const override {
    const auto length = [](const ArrowArray* array, int64_t at) {
      return ValueAt<uint32_t>(array, at + 1) - ValueAt<uint32_t>(array, at);
    };
    ArrowArray* const* const columns = batch.children;
    const auto number = ValueAt<uint64_t>(columns[0], row);
    const bool has_weight =
        columns[2]->null_count == 0 || (ValueAt<uint8_t>(columns[2], row / 8, 0) >> row % 8 & 1) != 0;
    return ValueAt<uint64_t>(columns[1], 2 * row) == number % 1'000'000'000 && has_weight == (number % 10 != 0) &&
           ValueAt<uint32_t>(columns[3], row) == number % kKinds && columns[3]->dictionary->length == kKinds &&
           length(columns[4], row) == number % 7 && length(columns[5], row) == 8 + number % 33;
  }

 private:
  static constexpr size_t kKinds = 1000;
  static constexpr size_t kMeanRowBytes = 80;

  const Schema schema_ =
      Schema::Create({{"number", "l"},
                      {"price", "d:38,2"},
                      {"weight", "g"},
                      {.name = "kind", .format = "i", .dictionary = std::make_shared<Field>(Field{"", "u"})},
                      {.name = "parts", .format = "+l", .children = {{"item", "i"}}},
                      {"text", "u"}})
          .value();
  std::vector<int32_t> kind_offsets_ = {0};
  std::string kind_names_;
};

}  // namespace

std::unique_ptr<RowShape> MakeRowShape(const std::string& name) {
  if (name == "mixed") return std::make_unique<Mixed>();
  return std::make_unique<Integers>(name == "wide" ? 200 : 4);
}

Batch WithRisingKeys(const Batch& batch, uint64_t turn) {
  const size_t rows = batch.rows();
  const size_t last = batch.schema().size() - 1;
  const auto own = std::make_shared<std::pair<Batch, std::vector<uint64_t>>>(batch, 2 * rows);
  uint64_t* const keys = own->second.data();
  uint64_t* const sums = keys + rows;
  const auto* const old_keys = static_cast<const uint64_t*>(batch.column(0).buffers.values);
  const auto* const old_sums = static_cast<const uint64_t*>(batch.column(last).buffers.values);
  for (size_t row = 0; row < rows; ++row) {
    keys[row] = (turn * rows + row) << 16 | (old_keys[row] & 0xffff);
    sums[row] = old_sums[row] ^ old_keys[row] ^ keys[row];
  }
  std::vector<ColumnBuffers> columns = {{keys}};
  for (size_t i = 1; i < last; ++i) columns.push_back(batch.column(i).buffers);
  columns.push_back({sums});
  return Batch::FromBuffers(batch.schema(), rows, columns, own).value();
}

}  // namespace krpc_bench
