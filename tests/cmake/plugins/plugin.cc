// Uses each of KRPC's compiled schemas, from whichever copy this plugin has.
#include <krpc/client.h>
#include <krpc/health.h>
#include <krpc/health/health.proxy.h>
#include <krpc/reflection.h>
#include <krpc/server.h>
#include <kudu/rpc/rpc_header.pb.h>
#include <kudu/util/pb_util.pb.h>

#include <iostream>
#include <string>

extern "C" int Run(const char* package) {
  const google::protobuf::MethodDescriptor* method =
      google::protobuf::DescriptorPool::generated_pool()->FindMethodByName(std::string(package) + ".Notes.Put");
  std::cout << method->options().GetExtension(kudu::rpc::authz_method) << ' '
            << method->input_type()->field(0)->options().GetExtension(kudu::REDACT) << ' ';

  krpc::Server server;
  krpc::AddReflectionService(server);
  krpc::AddHealthService(server);
  if (!server.Start("127.0.0.1:0").ok()) return 1;
  krpc::Client client;
  const auto health = krpc::health::HealthServiceProxy(client, server.address()).Check({});
  if (!health.ok()) return 1;
  std::cout << health->GetReflection()->GetBool(*health, health->GetDescriptor()->FindFieldByName("serving")) << '\n';
  return 0;
}
