#pragma once

#include <krpc/address.h>
#include <krpc/export.h>
#include <krpc/result.h>

#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <vector>

namespace krpc {
namespace internal {
class NameLookup;
}

// Turns a host name into addresses. This class asks the system; derive from it for a directory of your own.
// Any thread may call any method.
class KRPC_EXPORT Resolver {
 public:
  Resolver() = default;
  Resolver(const Resolver&) = delete;
  Resolver& operator=(const Resolver&) = delete;
  virtual ~Resolver();

  // Gives up to 10,000 numeric or Unix addresses, the best first. A client asks before it connects, and now and then
  // while it is connected, on threads kept for the purpose, so this may block and may run on several threads at once.
  // A client does not wait for a call that is running when it is destroyed, so the resolver must own what it uses.
  virtual Result<std::vector<Address>> Resolve(const Address& name);

  // Has the clients that use `name`, which includes its port, resolve it again. It does not wait for them.
  void NotifyChanged(const Address& name);

 private:
  friend class internal::NameLookup;

  using Listeners = std::multimap<std::string, std::function<void()>>;

  std::mutex mutex_;
  Listeners listeners_;  // By name.
};

}  // namespace krpc
