#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>

namespace krpc {

// Text that travels with a request or an answer, outside its message, such as a trace's context. Kudu does not get it.
struct MetadataEntry {
  std::string key{};
  std::string value{};

  bool operator==(const MetadataEntry&) const = default;
};

// The limits for one request or answer. The bytes are those of all keys and values.
inline constexpr size_t kMaxMetadataEntries = 64;
inline constexpr size_t kMaxMetadataBytes = 8192;

// The value of the first entry with `key`, or null.
inline const std::string* FindMetadata(std::span<const MetadataEntry> metadata, std::string_view key) {
  for (const MetadataEntry& entry : metadata) {
    if (entry.key == key) return &entry.value;
  }
  return nullptr;
}

}  // namespace krpc
