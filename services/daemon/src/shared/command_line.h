// What the command lines of krpcd and krpc-cluster have in common. Only their main files include it: CLI11 is large.
#pragma once

#include <CLI/CLI.hpp>
#include <algorithm>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "base/requirement_names.h"
#include "shared/state.pb.h"

namespace krpc::daemon {

// Upper limits for flags that give seconds, and for those that give counts.
inline constexpr int64_t kDay = 24 * 60 * 60;
inline constexpr int64_t kBillion = 1'000'000'000;

// A whole number in a range, given to `store` only if the flag is there.
template <typename Store>
CLI::Option* AddNumber(CLI::App& app, const std::string& flag, int64_t least, int64_t most, const std::string& help,
                       const Store& store) {
  return app.add_option_function<int64_t>(flag, store, help)->type_name("N")->check(CLI::Range(least, most));
}

inline void AddSecurityFlags(CLI::App& app, SecurityPB& flags) {
  using Field = std::string* (SecurityPB::*)();
  const auto add = [&](const char* flag, Field field, const char* help, bool is_file) {
    const auto store = [&flags, field, is_file](const std::string& value) {
      *(flags.*field)() = is_file ? std::filesystem::absolute(value).string() : value;
    };
    CLI::Option* option = app.add_option_function<std::string>(flag, store, help)->group("Security");
    return is_file ? option->check(CLI::ExistingFile) : option;
  };
  const CLI::IsMember requirement(internal::RequirementsByName());
  add("--cert", &SecurityPB::mutable_cert, "The certificate to show; its subject's UID is the user", true);
  add("--key", &SecurityPB::mutable_key, "The certificate's key", true);
  add("--ca", &SecurityPB::mutable_ca, "The authority that must have signed the certificates of peers", true);
  add("--keytab", &SecurityPB::mutable_keytab, "Use Kerberos, where the daemons are the service 'kudu'", true);
  add("--principal", &SecurityPB::mutable_principal, "The keytab's principal to call as", false);
  add("--encryption", &SecurityPB::mutable_encryption, "Default: optional", false)->check(requirement);
  add("--authentication", &SecurityPB::mutable_authentication, "Default: required with --ca or --keytab", false)
      ->check(requirement);
  app.add_flag_function(
         "--encrypt_loopback", [&flags](int64_t count) { flags.set_encrypt_loopback(count > 0); },
         "Encrypt within one machine too. Default: with --ca or --keytab")
      ->group("Security");
  app.add_flag_function(
         "--allow_unauthenticated", [&flags](int64_t count) { flags.set_allow_unauthenticated(count > 0); },
         "Go beyond this machine with nothing to verify peers by, and take names on trust")
      ->group("Security");
}

// Gives an exit status if the program has nothing more to do: 0 after --help, and 2 after a mistake.
inline std::optional<int> ParseCommandLine(CLI::App& app, int argc, char** argv) {
  app.set_version_flag("--version", app.get_name() + " " KRPC_VERSION_TEXT);
  app.failure_message([name = app.get_name()](const CLI::App*, const CLI::Error& error) {
    return name + ": " + error.what() + "\nRun with --help for the flags.\n";
  });
  std::vector<std::string> arguments;
  for (int i = 1; i < argc; ++i) {
    // CLI11 would take the next argument as the value of "--flag=".
    const std::string argument = argv[i];
    const bool has_empty_value =
        argument.starts_with("--") && argument.find_first_of("= \n") == argument.size() - 1 && argument.ends_with('=');
    arguments.push_back(has_empty_value ? argument.substr(0, argument.size() - 1) : argument);
    if (has_empty_value) arguments.emplace_back();
  }
  std::ranges::reverse(arguments);
  try {
    app.parse(arguments);
    return std::nullopt;
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  }
}

}  // namespace krpc::daemon
