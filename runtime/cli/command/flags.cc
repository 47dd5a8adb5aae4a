#include "flags.h"

#include <cstdlib>
#include <limits>
#include <map>
#include <utility>
#include <vector>

#include "base/requirement_names.h"
#include "base/utf8.h"
#include "files.h"
#include "near_name.h"

#ifdef KRPC_HAS_COMPRESSION
#include <krpc/compression.h>
#endif

namespace krpc::cli {
namespace {

template <typename Field, typename Value = Field>
CLI::Option* AddChoice(CLI::App& command, const std::string& name, Field& value,
                       const std::map<std::string, Value>& choices, const std::string& help) {
  std::vector<std::string> words;
  words.reserve(choices.size());
  for (const auto& [word, choice] : choices) words.push_back(word);
  const auto set = [&value, name, choices, words](const std::string& word) {
    if (!choices.contains(word)) {
      throw CLI::ValidationError(name,
                                 "there is no choice \"" + word + "\"" + DidYouMeanOrList(word, words, "it takes"));
    }
    value = choices.at(word);
  };
  return command.add_option_function<std::string>(name, set, help)->type_name(CLI::detail::join(words, "|"));
}

// Takes one value each time, so that it does not swallow the positional arguments after it.
template <typename Values>
CLI::Option* AddRepeatedFlag(CLI::App& command, const std::string& name, Values& values, const std::string& help) {
  return command.add_option(name, values, help + "; may be repeated")->allow_extra_args(false);
}

void AddTokenFlag(CLI::App& command, const std::string& name, TokenSource& source, bool is_text,
                  const std::string& help) {
  const auto set = [&source, name, is_text](const std::string& file) {
    Result<std::string> token = ReadFile(file, size_t{1} << 20);
    if (!token.ok()) throw CLI::ValidationError(name, token.status().message());
    if (is_text && token->starts_with(internal::kByteOrderMark)) token->erase(0, internal::kByteOrderMark.size());
    if (is_text) CLI::detail::trim(*token);
    source = [token = std::move(token)] { return token; };
  };
  command.add_option_function<std::string>(name, set, help)->type_name("FILE");
}

void AddSecurityFlags(CLI::App& command, Target& target) {
  ClientSecurity& security = target.client.security;
  const auto requirements = internal::RequirementsByName();
  const std::map<std::string, TlsVersion> versions = {{"1.2", TlsVersion::k1_2}, {"1.3", TlsVersion::k1_3}};
  const auto add_file = [&](const char* name, std::string& value, const char* help) {
    command.add_option(name, value, help)->type_name("FILE");
  };
  command.option_defaults()->group("Security");
  AddChoice(command, "--encryption", security.encryption, requirements, "Default: optional");
  AddChoice(command, "--authentication", security.authentication, requirements,
            "Default: required with credentials, or beyond this machine without --ca");
  command.add_flag("--allow_unauthenticated", security.allow_unauthenticated,
                   "Call another machine without verifying it, and fall back to a name on trust");
  command.add_flag_function(
      "--encrypt_loopback", [&security](int64_t count) { security.encrypt_loopback = count > 0; },
      "Encrypt within one machine too. Default: with credentials or --ca");
  add_file("--ca", security.tls.ca_file, "Require TLS, and a server's certificate from this authority");
  add_file("--cert", security.tls.certificate_file, "Authenticate with this certificate");
  add_file("--key", security.tls.key_file, "The certificate's key");
  command.add_option("--server_name", target.proxy.server_name, "The host in the server's certificate or principal");
  command.add_flag_callback(
      "--no_check_server_name", [&security] { security.check_server_name = false; },
      "Accept the authority's certificate for any host");
  AddChoice(command, "--tls_min_version", security.tls.min_version, versions, "Default: 1.2");
  AddChoice(command, "--tls_max_version", security.tls.max_version, versions, "Default: 1.3");
  command.add_option("--tls12_ciphers", security.tls.tls12_ciphers, "In OpenSSL's notation");
  command.add_option("--tls13_suites", security.tls.tls13_suites, "In OpenSSL's notation");
  command.add_option("--kerberos_service", security.kerberos_service, "The server's service name. Default: kudu");
  add_file("--keytab", security.keytab_file, "Get a Kerberos ticket with this, instead of using kinit's");
  command.add_option("--principal", security.principal, "The Kerberos principal to be");
  command.add_option("--credential_cache", security.credential_cache, "Where the Kerberos ticket is");
  AddTokenFlag(command, "--token_file", security.signed_token, /*is_text=*/false, "Authenticate with a signed token");
  AddTokenFlag(command, "--jwt_file", security.jwt, /*is_text=*/true, "Authenticate with a JWT");
  command.add_option("--user", target.client.user, "The name for a server that takes it on trust");
}

}  // namespace

void AddDurationFlag(CLI::App& command, const std::string& name, const std::function<void(Duration)>& set,
                     const std::string& help) {
  const auto parse = [name, set](const std::string& text) {
    const std::map<std::string, double> units = {{"ms", 1e-3}, {"s", 1}, {"m", 60}, {"h", 3600}};
    char* unit = nullptr;
    const double number = std::strtod(text.c_str(), &unit);
    const double seconds = units.contains(unit) ? number * units.at(unit) : 0;
    if (!(seconds > 0 && seconds < 1e9)) {
      throw CLI::ValidationError(name, "\"" + text + "\" is not a positive time such as 500ms, 10s, 5m or 1h");
    }
    set(std::chrono::duration_cast<Duration>(std::chrono::duration<double>(seconds)));
  };
  command.add_option_function<std::string>(name, parse, help)->type_name("TIME");
}

void AddSchemaFlags(CLI::App& command, Target& target) {
  AddRepeatedFlag(command, "--proto", target.proto_files, "Read the schema from this file instead of by reflection")
      ->type_name("FILE");
  AddRepeatedFlag(command, "-I,--proto_path", target.import_dirs, "Where imports are found")
      ->check(CLI::ExistingDirectory.description(""))
      ->type_name("DIR")
      ->needs("--proto");
  AddRepeatedFlag(command, "--protoset", target.descriptor_sets, "Read the schema from this output of protoc -o")
      ->type_name("FILE");
}

void AddConnectionFlags(CLI::App& command, Target& target) {
  AddDurationFlag(
      command, "--timeout", [&target](Duration time) { target.timeout = time; },
      "For each call. Default: 30s, and none for a stream");
  AddDurationFlag(
      command, "--connect_timeout", [&target](Duration time) { target.client.connect_timeout = time; }, "Default: 10s");
  // With no budget, which one election can spend. The calls in flight bound the load.
  const auto set_attempts = [&target](int attempts) {
    target.proxy.retry = RetryPolicy{.max_attempts = attempts, .budget = std::numeric_limits<double>::infinity()};
  };
  command
      .add_option_function<int>("--attempts", set_attempts,
                                "Try each call up to this many times, where that is safe. Default: 1")
      ->check(CLI::Range(1, INT32_MAX).description(""));
  command.add_option("--max_frame_bytes", target.client.max_frame_bytes, "The largest call or answer. Default: 50 MiB")
      ->check(CLI::Range(1, INT32_MAX).description(""));
#ifdef KRPC_HAS_COMPRESSION
  AddChoice(command, "--compression", target.proxy.compression, {{"lz4", Lz4()}, {"zstd", Zstd()}},
            "Compress messages and sidecars both ways, if the server can. Default: none");
#endif
  const auto add_metadata = [&target](const std::vector<std::string>& entries) {
    for (const std::string& entry : entries) {
      const size_t split = entry.find('=');
      if (split == std::string::npos) throw CLI::ValidationError("--metadata", "\"" + entry + "\" is not KEY=VALUE");
      target.metadata.push_back({entry.substr(0, split), entry.substr(split + 1)});
    }
  };
  command
      .add_option_function<std::vector<std::string>>("--metadata", add_metadata, "Sent with each call; may be repeated")
      ->allow_extra_args(false)
      ->type_name("KEY=VALUE");
  AddSecurityFlags(command, target);
}

void AddBalancingFlag(CLI::App& command, Target& target) {
  using enum Balancing;
  AddChoice(command, "--balancing", target.proxy.balancing,
            {{"sticky", kSticky}, {"round_robin", kRoundRobin}, {"least_loaded", kLeastLoaded}},
            "How calls are spread over a list of addresses. Default: sticky, which loads one");
}

CLI::Option* AddFormatFlag(CLI::App& command, Format& format, const std::string& help) {
  return AddChoice(command, "--format", format, {{"json", Format::kJson}, {"text", Format::kText}},
                   help + ". Default: json");
}

void AddCallFlags(CLI::App& command, CallFlags& flags) {
  command.add_option("METHOD", flags.method, "package.Service/Method")->required();
  command.add_option("REQUEST", flags.request,
                     "The message, @FILE, or - for standard input. Default: an empty one. A stream takes one after "
                     "another, and `call` reads them from standard input by default");
  AddFormatFlag(command, flags.format, "Of the request and the response");
  AddRepeatedFlag(command, "--sidecar", flags.sidecar_files, "Send this file as the next sidecar, counting from 0")
      ->type_name("FILE");
  AddRepeatedFlag(command, "--require_feature", flags.required_features, "A feature that the service must have");
}

}  // namespace krpc::cli
