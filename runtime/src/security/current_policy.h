#pragma once

#include <krpc/security.h>

#include <chrono>
#include <memory>
#include <utility>

#include "base/mutex.h"
#include "io/tls_context.h"

namespace krpc::internal {

// The ClientPolicy or ServerPolicy that new connections get. Any thread may call it.
template <typename Policy>
class CurrentPolicy {
 public:
  explicit CurrentPolicy(const Result<std::shared_ptr<const Policy>>& first)
      : status_(first.status()), policy_(first.ok() ? *first : nullptr) {}

  // Of the first load. After a failure there is never a policy.
  const Status& status() const { return status_; }

  std::shared_ptr<const Policy> Get() const {
    const MutexLock lock(mutex_);
    return policy_;
  }

  // Loads the policy again, with `tls` in place of its own unless that is null. A failure changes nothing.
  Status Reload(const TlsOptions* tls) {
    KRPC_RETURN_IF_ERROR(status_);
    const MutexLock reload_lock(reload_mutex_);
    const std::shared_ptr<const Policy> before = Get();
    auto security = before->security;
    if (tls != nullptr) {
      // Text that came back empty from a store of secrets must not turn verification off.
      if ((HasCertificate(security.tls) && !HasCertificate(*tls)) || (HasCa(security.tls) && !HasCa(*tls))) {
        return Status::InvalidArgument("a certificate or CA can be replaced, but not removed");
      }
      security.tls = *tls;
    }
    Result<std::shared_ptr<const Policy>> after = before->LoadWith(security);
    if (!after.ok()) return after.status();
    if ((*after)->tls && (*after)->tls->expires() <= std::chrono::system_clock::now()) {
      return Status::InvalidArgument("the new certificate has expired");
    }
    const MutexLock lock(mutex_);
    policy_ = std::move(*after);
    return {};
  }

 private:
  const Status status_;
  Mutex reload_mutex_;  // Held while files are read, before mutex_, so that a reload cannot undo a later one.
  mutable Mutex mutex_;
  std::shared_ptr<const Policy> policy_ KRPC_GUARDED_BY(mutex_);
};

}  // namespace krpc::internal
