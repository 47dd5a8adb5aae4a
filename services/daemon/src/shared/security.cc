#include "shared/security.h"

#include <optional>
#include <utility>

#include "base/requirement_names.h"

namespace krpc::daemon {
namespace {

std::optional<Requirement> ToRequirement(const std::string& word) {
  const auto requirements = internal::RequirementsByName();
  return requirements.contains(word) ? std::optional(requirements.at(word)) : std::nullopt;
}

template <typename Security>
Security WhatBothSidesHave(const SecurityPB& flags) {
  return {.encryption = ToRequirement(flags.encryption()).value_or(Requirement::kOptional),
          .authentication = ToRequirement(flags.authentication()),
          .encrypt_loopback = flags.has_encrypt_loopback() ? std::optional(flags.encrypt_loopback()) : std::nullopt,
          .tls = {.certificate_file = flags.cert(), .key_file = flags.key(), .ca_file = flags.ca()},
          .keytab_file = flags.keytab(),
          .allow_unauthenticated = flags.allow_unauthenticated()};
}

}  // namespace

Status CheckForDaemons(const SecurityPB& flags) {
  if (flags.cert().empty() != flags.key().empty()) return Status::InvalidArgument("--cert and --key go together");
  if (!flags.ca().empty() && flags.cert().empty()) {
    return Status::InvalidArgument("--ca needs --cert and --key, or the other daemons could not verify this one");
  }
  if (ToRequirement(flags.authentication()) == Requirement::kRequired && flags.ca().empty() && flags.keytab().empty()) {
    return Status::InvalidArgument("--authentication=required needs --cert, --key and --ca, or else --keytab");
  }
  return Status::OK();
}

bool TakesNoNameOnTrust(const SecurityPB& flags) {
  if (!flags.authentication().empty()) return ToRequirement(flags.authentication()) == Requirement::kRequired;
  return (!flags.ca().empty() || !flags.keytab().empty()) && !flags.allow_unauthenticated();
}

bool AdmitsOtherUsers(const SecurityPB& flags) {
  return TakesNoNameOnTrust(flags) || !flags.authentication().empty() || flags.allow_unauthenticated();
}

ServerSecurity AsServer(const SecurityPB& flags) { return WhatBothSidesHave<ServerSecurity>(flags); }

ClientSecurity AsClient(const SecurityPB& flags) {
  auto security = WhatBothSidesHave<ClientSecurity>(flags);
  security.principal = flags.principal();
  return security;
}

std::vector<std::string> AsArguments(const SecurityPB& flags) {
  std::vector<std::string> arguments;
  for (const auto& [flag, value] : {std::pair("--cert=", flags.cert()),
                                    {"--key=", flags.key()},
                                    {"--ca=", flags.ca()},
                                    {"--keytab=", flags.keytab()},
                                    {"--principal=", flags.principal()},
                                    {"--encryption=", flags.encryption()},
                                    {"--authentication=", flags.authentication()}}) {
    if (!value.empty()) arguments.push_back(flag + value);
  }
  if (flags.has_encrypt_loopback()) {
    arguments.emplace_back(flags.encrypt_loopback() ? "--encrypt_loopback" : "--encrypt_loopback=false");
  }
  if (flags.allow_unauthenticated()) arguments.emplace_back("--allow_unauthenticated");
  return arguments;
}

}  // namespace krpc::daemon
