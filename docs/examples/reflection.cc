// Lets `krpc` read a server's schema and ask for its health.

#include <krpc/client.h>
#include <krpc/health.h>
#include <krpc/health/health.proxy.h>
#include <krpc/reflection.h>
#include <krpc/reflection/reflection.proxy.h>
#include <krpc/server.h>

#include <atomic>
#include <string>

int main() {
  std::atomic<bool> loaded = false;
  krpc::Server server;
  krpc::AddReflectionService(server, {.authorize = [](const krpc::RpcContext& context) {
                               return context.remote_user().username() == "operator";
                             }});
  krpc::AddHealthService(server, {.check = [&](const std::string& /*service*/) {
                           return loaded ? krpc::Status::OK() : krpc::Status::ServiceUnavailable("still loading");
                         }});
  if (!server.Start("127.0.0.1:0").ok()) return 1;

  krpc::Client client({.user = "operator"});
  const krpc::health::HealthServiceProxy health(client, server.address());
  if (health.Check({})->reason() != "still loading") return 1;
  loaded = true;
  if (!health.Check({})->serving()) return 1;
  return krpc::reflection::ReflectionServiceProxy(client, server.address()).GetSchema({}).ok() ? 0 : 1;
}
