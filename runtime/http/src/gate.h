#pragma once

#include <krpc/remote_user.h>

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "call/error.h"
#include "io/blocking_pool.h"
#include "link.h"
#include "security/policy.h"
#include "server/session.h"

namespace krpc::http {

// Says who each call on one connection is from, by the rules of KRPC's own wire. It goes by the call, since a proxy
// sends the tokens of many users on one connection. Use it on that connection's loop.
class Gate {
 public:
  // It has one of these.
  struct Verdict {
    std::shared_ptr<const RemoteUser> user{};
    internal::Error refusal{};
  };
  using OnVerdict = std::function<void(const std::string& token, const Verdict& verdict)>;

  // The link has finished its handshake.
  Gate(const internal::Session& session, std::shared_ptr<const internal::ServerPolicy> policy, const Link& link,
       OnVerdict on_verdict);

  // If not, a call's `authorization` is only metadata.
  bool takes_tokens() const;

  // False if a web page could have made `host` lead here, and callers are let in only for being on this machine.
  bool AnswersToName(std::string_view host) const;

  // `token` is empty for a call that has none. Nothing if the verdict will go to `on_verdict` instead.
  std::optional<Verdict> Ask(const std::string& token, TimePoint now);

  // Whether only a new connection could have a good certificate.
  bool has_expired() const { return has_expired_; }

 private:
  struct Proof {
    RemoteUser user;
    WallTime expires;
  };
  struct Known {
    std::shared_ptr<const RemoteUser> user;  // Null while it is being checked.
    TimePoint until;
    internal::BlockingPool::Interest checking;
  };
  using Check = std::function<Result<Proof>()>;

  // What may block, or else why there is nothing to check.
  Result<Check> ChooseCheck(const std::string& token);
  void OnChecked(const std::string& token, const Result<Proof>& proof);

  const internal::Session& session_;
  const std::shared_ptr<const internal::ServerPolicy> policy_;
  const OnVerdict on_verdict_;
  const bool is_encrypted_;
  const bool is_local_;
  const bool is_trusted_;
  const std::optional<uid_t> unix_uid_;
  std::shared_ptr<const Certificate> certificate_;
  Status certificate_fault_;
  bool has_expired_ = false;
  std::map<std::string, Known> known_;  // By token.
};

// Whether the server asks a client of HTTP for its certificate.
bool TakesCertificates(const internal::ServerPolicy& policy);

}  // namespace krpc::http
