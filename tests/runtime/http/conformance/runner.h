// What the two sides share that the Connect project's conformance runner drives.
#pragma once

#include <arpa/inet.h>
#include <krpc/metadata.h>

#include <iostream>
#include <span>
#include <string>
#include <vector>

#include "connectrpc/conformance/v1/service.pb.h"

namespace pb = connectrpc::conformance::v1;

using Headers = google::protobuf::RepeatedPtrField<pb::Header>;

// The runner's messages come on standard input, and ours go to standard output, each after its length.
inline bool ReadFromRunner(google::protobuf::Message& message) {
  uint32_t size = 0;
  if (!std::cin.read(reinterpret_cast<char*>(&size), sizeof(size))) return false;
  std::string bytes(ntohl(size), '\0');
  return std::cin.read(bytes.data(), std::ssize(bytes)) && message.ParseFromString(bytes);
}

inline void WriteToRunner(const google::protobuf::Message& message) {
  const std::string bytes = message.SerializeAsString();
  const uint32_t size = htonl(bytes.size());
  std::cout.write(reinterpret_cast<const char*>(&size), sizeof(size)) << bytes << std::flush;
}

inline std::vector<krpc::MetadataEntry> ToMetadata(const Headers& headers) {
  std::vector<krpc::MetadataEntry> metadata;
  for (const pb::Header& header : headers) {
    for (const std::string& value : header.value()) metadata.push_back({header.name(), value});
  }
  return metadata;
}

inline Headers ToHeaders(std::span<const krpc::MetadataEntry> metadata) {
  Headers headers;
  for (const auto& [key, value] : metadata) {
    if (headers.empty() || headers.rbegin()->name() != key) headers.Add()->set_name(key);
    headers.rbegin()->add_value(value);
  }
  return headers;
}
