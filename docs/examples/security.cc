// A server and a client that prove themselves to each other by certificate, as docs/rpc/security.md shows it.

#include <krpc/client.h>
#include <krpc/server.h>

#include <cstdlib>
#include <filesystem>
#include <iostream>
#include <memory>
#include <string>

#include "calculator.proxy.h"
#include "calculator.service.h"

namespace {

constexpr const char* kMakeCertificates = R"(
new='openssl req -x509 -days 365 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256'
signed='-CA ca.pem -CAkey ca.key -addext basicConstraints=CA:FALSE'
$new -subj /CN=my-ca -keyout ca.key -out ca.pem
$new $signed -subj /CN=server -addext subjectAltName=DNS:localhost,IP:127.0.0.1 -keyout server.key -out server.pem
$new $signed -subj /CN=alice/UID=alice -keyout alice.key -out alice.pem
)";

class Calculator final : public demo::CalculatorServiceIf {
 public:
  void Add(const demo::AddRequest* /*request*/, demo::AddResponse* /*response*/, krpc::RpcContext* context) override {
    const bool is_alice = context->remote_user().username() == "alice" && context->is_confidential();
    is_alice ? context->RespondSuccess() : context->RespondFailure(krpc::Status::NotAuthorized("only alice may add"));
  }
};

krpc::Status CallAsAlice(bool by_common_name) {
  krpc::ServerOptions server_options;
  server_options.security.tls = {.certificate_file = "server.pem", .key_file = "server.key", .ca_file = "ca.pem"};
  krpc::ClientOptions client_options;
  client_options.security.tls = {.certificate_file = "alice.pem", .key_file = "alice.key", .ca_file = "ca.pem"};
  if (by_common_name) {
    server_options.security.user_from_certificate = krpc::UserFromCommonName;
  }

  krpc::Server server(server_options);
  server.AddService(std::make_shared<Calculator>());
  KRPC_RETURN_IF_ERROR(server.Start("127.0.0.1:0"));
  krpc::Client client(client_options);
  return demo::CalculatorServiceProxy(client, server.address()).Add({}).status();
}

krpc::Status MakeCertificatesAndCall() {
  if (std::system(kMakeCertificates) != 0) return krpc::Status::IOError("openssl failed");
  KRPC_RETURN_IF_ERROR(CallAsAlice(/*by_common_name=*/false));
  return CallAsAlice(/*by_common_name=*/true);
}

}  // namespace

int main() {
  std::string folder = std::filesystem::temp_directory_path() / "krpc-example-XXXXXX";
  if (mkdtemp(folder.data()) == nullptr) return 1;
  std::filesystem::current_path(folder);
  const krpc::Status status = MakeCertificatesAndCall();
  std::filesystem::remove_all(folder);
  std::cout << status << '\n';
  return status.ok() ? 0 : 1;
}
