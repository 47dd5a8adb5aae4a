// A catalog and a front end in one process. It runs a statement for each line of its input.
// Usage: krpc_example_catalog STATE_DIR

#include <krpc/catalog/class_path.h>
#include <krpc/catalog/frontend.h>
#include <krpc/catalog/service.h>
#include <krpc/client.h>
#include <krpc/server.h>

#include <iostream>
#include <string>

namespace {

void Print(const krpc::Result<krpc::catalog::TextResultPB>& result) {
  if (!result.ok()) {
    std::cout << result.status() << '\n';
    return;
  }
  for (const auto& row : result->rows()) {
    for (int i = 0; i < row.values_size(); ++i) std::cout << (i == 0 ? "" : "\t") << row.values(i);
    std::cout << '\n';
  }
}

krpc::Status Run(const std::string& state_dir) {
  const auto jvm = krpc::jni::Jvm::Start({.class_path = {krpc::catalog::ClassPathBesideProgram()}});
  KRPC_RETURN_IF_ERROR(jvm.status());

  krpc::Server server;
  KRPC_RETURN_IF_ERROR(krpc::catalog::AddCatalogService(server, *jvm, {.state_dir = state_dir}));
  KRPC_RETURN_IF_ERROR(server.Start("127.0.0.1:0"));
  std::cout << server.address().ToString() << '\n';

  krpc::Client client;
  const auto frontend = krpc::catalog::Frontend::Start(*jvm, client, server.address());
  KRPC_RETURN_IF_ERROR(frontend.status());
  krpc::catalog::Session session;
  for (std::string sql; std::getline(std::cin, sql);) Print((*frontend)->Execute(sql, session));
  return krpc::Status::OK();
}

}  // namespace

int main(int argc, char** argv) {
  const krpc::Status status = argc == 2 ? Run(argv[1]) : krpc::Status::InvalidArgument("give a state folder");
  if (!status.ok()) std::cerr << status << '\n';
  return status.ok() ? 0 : 1;
}
