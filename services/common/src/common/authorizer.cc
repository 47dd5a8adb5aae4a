#include <krpc/authorizer.h>
#include <krpc/server.h>
#include <unistd.h>

#include <map>
#include <string>

#include "base/text.h"
#include "common/access_check.h"

namespace krpc {

Authorizer OwnIdentity(const Server& server) {
  // By method, or whoever has a token in the name of this process's login would pass for it.
  std::map<RemoteUser::Method, std::string> own;
  for (const RemoteUser::Method method : {RemoteUser::UNAUTHENTICATED, RemoteUser::KERBEROS, RemoteUser::CLIENT_CERT}) {
    if (std::string user = server.OwnUser(method); !user.empty()) own[method] = std::move(user);
  }
  return [own, uid = geteuid()](const RpcContext& call) {
    const RemoteUser& caller = call.remote_user();
    if (caller.unix_uid()) return caller.unix_uid() == uid;
    const auto found = own.find(caller.authenticated_by());
    return found != own.end() && found->second == caller.username();
  };
}

bool common::AccessCheck::Refuses(RpcContext* context) const {
  if (authorizer_(*context)) return false;
  context->RespondRpcFailure(
      RpcErrorCode::kUnauthorized,
      Status::NotAuthorized("user " + internal::Quoted(context->remote_user().username()) + " may not call " +
                            context->method_name() + ", which is for the cluster's own processes"));
  return true;
}

}  // namespace krpc
