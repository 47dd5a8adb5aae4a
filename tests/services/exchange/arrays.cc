#include "exchange/arrays.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <deque>
#include <map>
#include <memory>

namespace krpc::test {
namespace {

// Of a value or an offset.
size_t WidthOf(const std::string& format) {
  static const std::map<std::string, size_t> widths = {
      {"c", 1},  {"C", 1},   {"s", 2},   {"S", 2},   {"i", 4},   {"l", 8},   {"L", 8},
      {"g", 8},  {"u", 4},   {"U", 8},   {"z", 4},   {"Z", 8},   {"+l", 4},  {"+L", 8},
      {"+m", 4}, {"+vl", 4}, {"+vL", 8}, {"w:0", 0}, {"w:2", 2}, {"w:3", 3}, {"d:38,2", 16}};
  return widths.at(format);
}

bool IsOneOf(const std::string& format, std::initializer_list<const char*> formats) {
  return std::ranges::find(formats, format) != formats.end();
}

std::string Number(size_t value, size_t width) { return BufferOf<size_t>({value}).substr(0, width); }

size_t NumberIn(const void* buffer, size_t width, size_t index) {
  size_t value = 0;
  std::memcpy(&value, static_cast<const char*>(buffer) + index * width, width);
  return value;
}

bool BitIn(const void* bits, size_t index) { return (NumberIn(bits, 1, index / 8) >> index % 8 & 1) != 0; }

std::string RandomBytes(size_t count, std::mt19937& random) {
  std::string bytes(count, '\0');
  for (char& byte : bytes) byte = static_cast<char>(random());
  return bytes;
}

std::string RandomText(std::mt19937& random) {
  std::string text;
  for (size_t pieces = random() % 4; pieces > 0; --pieces)
    text += std::array{"a", "twelve bytes", "é", "𝄞"}[random() % 4];
  return text;
}

// The children of a union have the ids 5, 3 and 1.
size_t IdOfChild(size_t child) { return 5 - 2 * child; }

struct Owned {
  void Fill(const Array& from, ArrowArray& out) {
    std::vector<const void*>& own_buffers = buffer_lists.emplace_back();
    for (const std::optional<std::string>& buffer : from.buffers) {
      own_buffers.push_back(buffer ? buffers.emplace_back(buffer->begin(), buffer->end()).data() : nullptr);
    }
    std::vector<ArrowArray*>& own_children = child_lists.emplace_back();
    for (const Array& child : from.children) Fill(child, *own_children.emplace_back(&arrays.emplace_back()));
    out = {.length = static_cast<int64_t>(from.length),
           .null_count = -1,
           .offset = static_cast<int64_t>(from.offset),
           .n_buffers = std::ssize(own_buffers),
           .n_children = std::ssize(own_children),
           .buffers = own_buffers.data(),
           .children = own_children.data(),
           .dictionary = from.dictionary.empty() ? nullptr : &arrays.emplace_back(),
           .release = [](ArrowArray* array) { array->release = nullptr; }};
    if (out.dictionary != nullptr) Fill(from.dictionary[0], *out.dictionary);
  }

  std::deque<std::vector<char>> buffers;
  std::deque<std::vector<const void*>> buffer_lists;
  std::deque<std::vector<ArrowArray*>> child_lists;
  std::deque<ArrowArray> arrays;
};

class ArrayMaker {
 public:
  ArrayMaker(std::mt19937& random, unsigned dictionary_seed) : random_(random), dictionary_seed_(dictionary_seed) {}

  Array Make(const exchange::Field& field, size_t length) {
    const size_t offset = random_() % 2 * (random_() % 12);
    Array array = MakeWhole(field, offset + length);
    array.offset = offset;
    array.length = length;
    return array;
  }

 private:
  Array MakeWhole(const exchange::Field& field, size_t rows) {
    const std::string& format = field.format;
    if (format == "n") return {};
    if (format == "+r") return MakeRuns(field, rows);
    if (format.starts_with("+u")) return MakeUnion(field, rows);
    std::optional<std::string> validity;
    if (field.nullable && random_() % 2 == 0) validity = RandomBytes((rows + 7) / 8, random_);
    const auto is_null = [&validity](size_t row) { return validity && !BitIn(validity->data(), row); };
    Array array{.buffers = {validity}};
    if (field.dictionary != nullptr) {
      std::mt19937 own(dictionary_seed_);
      const size_t entries = 1 + own() % 100;
      array.dictionary = {ArrayMaker(own, dictionary_seed_).Make(*field.dictionary, entries)};
      std::string& indexes = array.buffers.emplace_back("").value();
      for (size_t row = 0; row < rows; ++row)
        indexes += Number(is_null(row) ? -1 : random_() % entries, WidthOf(format));
    } else if (IsOneOf(format, {"u", "U", "z", "Z", "vu", "vz"})) {
      std::vector<std::optional<std::string>> texts(rows);
      for (size_t row = 0; row < rows; ++row) {
        if (!is_null(row)) texts[row] = RandomText(random_);
      }
      array = StringArray(format, texts);
    } else if (format[0] == '+') {
      AddChildren(field, rows, array);
    } else {
      array.buffers.emplace_back(RandomBytes(format == "b" ? (rows + 7) / 8 : rows * WidthOf(format), random_));
    }
    return array;
  }

  void AddChildren(const exchange::Field& field, size_t rows, Array& array) {
    const std::string& format = field.format;
    size_t elements = format.starts_with("+w:") ? rows * std::stoi(format.substr(3)) : rows;
    std::string offsets;
    if (format.starts_with("+v")) {
      std::string sizes;
      for (size_t row = 0; row < rows; ++row) {
        offsets += Number(random_() % rows, WidthOf(format));
        sizes += Number(random_() % 4, WidthOf(format));
      }
      elements += 3;
      array.buffers.insert(array.buffers.end(), {offsets, sizes});
    } else if (IsOneOf(format, {"+l", "+L", "+m"})) {
      elements = 0;
      for (size_t row = 0; row <= rows; ++row) offsets += Number(elements += random_() % 3, WidthOf(format));
      array.buffers.emplace_back(offsets);
    }
    for (const exchange::Field& child : field.children) array.children.push_back(Make(child, elements + random_() % 2));
  }

  Array MakeRuns(const exchange::Field& field, size_t rows) {
    std::string ends;
    size_t runs = 0;
    for (size_t end = 0; end < rows; ++runs)
      ends += Number(end += 1 + random_() % 5, WidthOf(field.children[0].format));
    return {.children = {{runs, {std::nullopt, ends}}, Make(field.children[1], runs)}};
  }

  Array MakeUnion(const exchange::Field& field, size_t rows) {
    std::string ids;
    std::string offsets;
    std::vector<size_t> used(field.children.size());
    for (size_t row = 0; row < rows; ++row) {
      const size_t child = random_() % used.size();
      ids += Number(IdOfChild(child), 1);
      offsets += Number(used[child] += random_() % 3, 4);
    }
    const bool dense = field.format.starts_with("+ud");
    Array array{.buffers = {ids}};
    if (dense) array.buffers.emplace_back(offsets);
    for (size_t i = 0; i < used.size(); ++i)
      array.children.push_back(Make(field.children[i], dense ? used[i] + 1 : rows));
    return array;
  }

  std::mt19937& random_;
  const unsigned dictionary_seed_;
};

std::string TextAt(const exchange::Field& field, const ArrowArray& array, size_t index);

std::string TextOfList(const exchange::Field& field, const ArrowArray& array, size_t row) {
  size_t first = 0;
  size_t count = 0;
  if (field.format.starts_with("+w:")) {
    count = std::stoi(field.format.substr(3));
    first = row * count;
  } else {
    const size_t width = WidthOf(field.format);
    first = NumberIn(array.buffers[1], width, row);
    count = field.format.starts_with("+v") ? NumberIn(array.buffers[2], width, row)
                                           : NumberIn(array.buffers[1], width, row + 1) - first;
  }
  // A damaged batch may claim any number of elements that take no bytes.
  std::string text = std::to_string(count) + "[";
  for (size_t i = count - std::min<size_t>(count, 8); i < count; ++i) {
    text += TextAt(field.children[0], *array.children[0], first + i);
  }
  return text + "]";
}

std::string BytesIn(const std::string& format, const ArrowArray& array, size_t row) {
  if (format == "b") return BitIn(array.buffers[1], row) ? "true" : "false";
  const char* const first = static_cast<const char*>(array.buffers[1]);
  if (format[0] == 'v') {
    const auto part = [&](size_t index) { return NumberIn(first, 4, 4 * row + index); };
    return {part(0) <= 12 ? first + 16 * row + 4 : static_cast<const char*>(array.buffers[2 + part(2)]) + part(3),
            part(0)};
  }
  const size_t width = WidthOf(format);
  if (!IsOneOf(format, {"u", "U", "z", "Z"})) return {first + row * width, width};
  const char* const bytes = static_cast<const char*>(array.buffers[2]);
  return {bytes + NumberIn(first, width, row), bytes + NumberIn(first, width, row + 1)};
}

std::string TextAt(const exchange::Field& field, const ArrowArray& array, size_t index) {
  if (index >= static_cast<size_t>(array.length)) std::abort();
  const std::string& format = field.format;
  const size_t row = array.offset + index;
  if (format == "+r") {
    const ArrowArray& ends = *array.children[0];
    size_t run = 0;
    while (NumberIn(ends.buffers[1], WidthOf(field.children[0].format), ends.offset + run) <= row) ++run;
    return TextAt(field.children[1], *array.children[1], run);
  }
  if (format.starts_with("+u")) {
    const size_t child = (IdOfChild(0) - NumberIn(array.buffers[0], 1, row)) / 2;
    const size_t at = format.starts_with("+ud") ? NumberIn(array.buffers[1], 4, row) : row;
    const std::string member = TextAt(field.children.at(child), *array.children[child], at);
    return member == "null" ? member : std::to_string(child) + "=" + member;
  }
  if (format == "n" || (array.buffers[0] != nullptr && !BitIn(array.buffers[0], row))) return "null";
  if (field.dictionary != nullptr) {
    return TextAt(*field.dictionary, *array.dictionary, NumberIn(array.buffers[1], WidthOf(format), row));
  }
  if (format[0] != '+') return "'" + BytesIn(format, array, row) + "'";
  if (format != "+s") return TextOfList(field, array, row);
  std::string text = "{";
  for (size_t i = 0; i < field.children.size(); ++i) text += TextAt(field.children[i], *array.children[i], row);
  return text + "}";
}

}  // namespace

Array StringArray(const std::string& format, const std::vector<std::optional<std::string>>& values) {
  const bool is_view = format[0] == 'v';
  std::string validity((values.size() + 7) / 8, '\0');
  std::string places = is_view ? "" : Number(0, WidthOf(format));
  std::array<std::string, 2> data = {"", "unused"};
  for (size_t row = 0; row < values.size(); ++row) {
    if (values[row]) validity[row / 8] = static_cast<char>(validity[row / 8] | 1 << row % 8);
    const std::string value = values[row].value_or(is_view ? std::string(13, '\x7f') : "\xff");
    if (!is_view) {
      places += Number((data[0] += value).size(), WidthOf(format));
    } else if (value.size() <= 12) {
      places += Number(value.size(), 4) + value + std::string(12 - value.size(), '\0');
    } else {
      places += Number(value.size(), 4) + value.substr(0, 4) + Number(row % 2, 4) + Number(data[row % 2].size(), 4);
      if (values[row]) data[row % 2] += value;
    }
  }
  Array array{values.size(), {validity, places, data[0]}};
  if (is_view) array.buffers.insert(array.buffers.end(), {data[1], BufferOf<size_t>({data[0].size(), data[1].size()})});
  return array;
}

exchange::Field DictionaryField(const std::string& index_format, exchange::Field values) {
  return {.format = index_format, .dictionary = std::make_shared<const exchange::Field>(std::move(values))};
}

ArrowArray RecordOf(const std::vector<Array>& columns) {
  auto* const owned = new Owned;
  ArrowArray record;
  owned->Fill({columns.front().length, {std::nullopt}, columns}, record);
  record.private_data = owned;
  record.release = [](ArrowArray* array) {
    delete static_cast<Owned*>(array->private_data);
    array->release = nullptr;
  };
  return record;
}

exchange::Field RandomField(std::mt19937& random, size_t depth) {
  const auto one_of = [&random](std::initializer_list<const char*> formats) {
    return std::string(formats.begin()[random() % formats.size()]);
  };
  const auto child = [&] { return RandomField(random, depth - 1); };
  switch (depth == 0 ? 0 : random() % 9) {
    case 0:
    case 1:
      return {.format = one_of({"n", "b", "c", "s", "i", "l", "g", "w:3", "d:38,2", "u", "U", "z", "Z", "vu", "vz"})};
    case 2:
    case 3:
      return {.format = one_of({"+l", "+L", "+vl", "+vL", "+w:0", "+w:2"}), .children = {child()}};
    case 4: {
      exchange::Field entries{
          .format = "+s", .nullable = false, .children = {{"key", one_of({"i", "u", "vu"}), false}, child()}};
      return {.format = "+m", .children = {entries}};
    }
    case 5:
      return {.format = "+s",
              .children = random() % 8 == 0 ? std::vector<exchange::Field>() : std::vector{child(), child()}};
    case 6:
      return {.format = one_of({"+us:5,3", "+ud:5,3"}), .children = {child(), child()}};
    case 7:
      return {.format = "+r", .children = {{"ends", one_of({"s", "i", "l"}), false}, child()}};
    default: {
      const std::string indexes = one_of({"c", "C", "S", "i", "L"});
      return DictionaryField(indexes, child());
    }
  }
}

Array RandomArray(const exchange::Field& field, size_t rows, std::mt19937& random, unsigned dictionary_seed) {
  return ArrayMaker(random, dictionary_seed).Make(field, rows);
}

std::vector<std::string> TextsOf(const exchange::Schema& schema, const ArrowArray& record) {
  std::vector<std::string> texts(record.length);
  for (size_t row = 0; row < texts.size(); ++row) {
    for (size_t i = 0; i < schema.size(); ++i) texts[row] += TextAt(schema.field(i), *record.children[i], row);
  }
  return texts;
}

std::vector<std::string> TextsOf(const exchange::Batch& batch) {
  ArrowArray record;
  batch.Export(&record);
  std::vector<std::string> texts = TextsOf(batch.schema(), record);
  record.release(&record);
  return texts;
}

}  // namespace krpc::test
