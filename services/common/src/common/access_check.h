#pragma once

#include <krpc/authorizer.h>

namespace krpc::common {

// Applies a service's authorizer. Each handler calls it first: naming it in the schemas would link Kudu's
// rpc_header.proto into programs that may have their own copy.
class AccessCheck {
 public:
  AccessCheck(const Server& server, const Authorizer& authorizer)
      : authorizer_(authorizer ? authorizer : OwnIdentity(server)) {}

  // Answers a call that it refuses.
  bool Refuses(RpcContext* context) const;

 private:
  Authorizer authorizer_;
};

}  // namespace krpc::common
