// The commands of `krpc`. Each prints its result, and leaves a failure for main to print.
#pragma once

#include <krpc/address.h>
#include <krpc/call_options.h>
#include <krpc/client.h>
#include <krpc/proxy.h>

#ifdef KRPC_HAS_HTTP
#include "standard_services.h"
#endif

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace krpc::cli {

// A server, and how to reach it.
struct Target {
  std::string address;
  ClientOptions client;
  ProxyOptions proxy;
  std::optional<TimeLimit> timeout;
  std::vector<MetadataEntry> metadata;

  std::vector<std::string> proto_files;
  std::vector<std::string> import_dirs;
  std::vector<std::string> descriptor_sets;

  // If not, the schema comes by reflection.
  bool has_schema_files() const { return !proto_files.empty() || !descriptor_sets.empty(); }
  CallOptions call_options() const { return {.timeout = timeout, .metadata = metadata}; }
  bool is_grpc() const { return Address(address).scheme() != Address::Scheme::kNone; }
};

// Whether a call failed because the server has no such service.
inline bool IsNotServed(const Status& failure) {
  return failure.remote_error() != nullptr && failure.remote_error()->code() == RpcErrorCode::kNoSuchService;
}

enum class Format { kJson, kText };
enum class Layout { kIndented, kOneLine };

struct CallFlags {
  std::string method;
  // The message or messages themselves, "@FILE", or "-" for standard input.
  std::string request;
  std::string requests_file;  // In place of that, with one for each call of `bench`.
  Format format = Format::kJson;
  std::vector<std::string> sidecar_files;
  std::vector<uint32_t> required_features;
};

struct OutputFlags {
  bool emit_defaults = false;
  bool emit_metadata = false;
  std::string sidecars_dir;
};

struct BenchFlags {
  // It ends at the first of these.
  std::optional<uint64_t> calls;
  std::optional<Duration> duration;
  uint32_t concurrency = 16;
  uint32_t connections = 1;
  std::optional<double> calls_per_second;
  Duration ramp = Duration::zero();
  bool is_template = false;
  uint64_t repeat = 1;  // How often each stream is sent the requests.
  bool json = false;
};

// An empty `service` lists the services.
Status List(Client& client, const Target& target, const std::string& service);
// An empty `name` describes every service.
Status Describe(Client& client, const Target& target, const std::string& name);
// `name` is a method's or a message's.
Status PrintBlankRequest(Client& client, const Target& target, const std::string& name, Format format);
Status Call(Client& client, const Target& target, const CallFlags& flags, const OutputFlags& output_flags);
Status Bench(Client& client, const Target& target, const CallFlags& flags, const BenchFlags& load);
Status CheckHealth(Client& client, const Target& target, const std::string& service);

}  // namespace krpc::cli
