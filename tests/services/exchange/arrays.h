// Arrow arrays of every type, made and read apart from the library, so that each checks the other.
#pragma once

#include <krpc/exchange/batch.h>

#include <optional>
#include <random>
#include <string>
#include <vector>

namespace krpc::test {

// The parts of an ArrowArray. Buffers that are absent are null.
struct Array {
  size_t length = 0;
  std::vector<std::optional<std::string>> buffers{};
  std::vector<Array> children{};
  std::vector<Array> dictionary{};  // None or one.
  size_t offset = 0;
};

template <typename T>
std::string BufferOf(const std::vector<T>& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)};
}

// A column of `format`, which is "u", "U" or "vu".
Array StringArray(const std::string& format, const std::vector<std::optional<std::string>>& values);

exchange::Field DictionaryField(const std::string& index_format, exchange::Field values);

// A record batch. Each buffer has its exact size, so that a sanitizer sees a read beyond it.
ArrowArray RecordOf(const std::vector<Array>& columns);

exchange::Field RandomField(std::mt19937& random, size_t depth = 3);

// With offsets at each depth, rubbish under nulls, and rows that share their children or skip some. Arrays that are
// made with one `dictionary_seed` have equal dictionaries.
Array RandomArray(const exchange::Field& field, size_t rows, std::mt19937& random, unsigned dictionary_seed = 0);

// For each row, a text of its values. It is the same however they are encoded.
std::vector<std::string> TextsOf(const exchange::Schema& schema, const ArrowArray& record);
std::vector<std::string> TextsOf(const exchange::Batch& batch);

}  // namespace krpc::test
