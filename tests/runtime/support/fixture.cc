#include "support/fixture.h"

namespace krpc::test {

Request Text(std::string text) {
  Request request;
  request.set_text(std::move(text));
  return request;
}

std::string TextOf(const Reply& reply) { return reply.ok() ? reply->text() : reply.status().ToString(); }

void Settle(IoThreads& io) {
  // Timers take the threads in turn, and each runs after those that were due before it.
  for (int i = 0; i < 4; ++i) {
    const auto fired = std::make_shared<Gate>();
    io.RunAfter(0s, [fired] { fired->Open(); });
    fired->Wait();
  }
}

RpcTest::RpcTest() {
  // Tests move the clock by hours, and most expect to find their connection afterwards.
  client_options_.idle_timeout = server_options_.idle_timeout = kNoTimeout;
  service_options_.methods["Ping"].dispatch = Dispatch::kInline;
  if (encrypt_everything) client_options_.security.encrypt_loopback = server_options_.security.encrypt_loopback = true;
}

void RpcTest::TearDown() {
  if (service_ != nullptr) service_->gate.Open();
  client_ = nullptr;
  server_ = nullptr;
}

std::shared_ptr<IoThreads> RpcTest::NewIoThreads(int threads) const {
  return std::make_shared<IoThreads>(IoOptions{.threads = threads, .clock = clock_});
}

std::unique_ptr<Server> RpcTest::NewServer() const {
  ServerOptions options = server_options_;
  if (options.io_threads == nullptr) options.io_threads = NewIoThreads();
  auto server = std::make_unique<Server>(std::move(options));
  server->AddService(service_, service_options_);
  return server;
}

std::unique_ptr<Client> RpcTest::NewClient() const {
  ClientOptions options = client_options_;
  if (options.io_threads == nullptr) options.io_threads = NewIoThreads();
  return std::make_unique<Client>(std::move(options));
}

void RpcTest::StartServer(const Address& address) {
  server_ = NewServer();
  if (const Status started = server_->Start(address); !started.ok()) throw std::runtime_error(started.ToString());
}

void RpcTest::StartClient(const Address& server) {
  client_ = NewClient();
  proxy_.emplace(*client_, server, proxy_options_);
}

void RpcTest::Start(const Address& address) {
  StartServer(address);
  StartClient(server_->address());
}

void RpcTest::Sync() { EXPECT_TRUE(Succeeded(proxy_->PingAsync(Text()).Get())); }

Address RpcTest::ConnectionOf(TestServiceProxy& proxy) {
  Call call = proxy.HoldAsync(Text());
  const CallHandle handle = service_->held.Pop();
  handle->RespondSuccess();
  EXPECT_TRUE(Succeeded(call.Get()));
  return handle->remote_address();
}

}  // namespace krpc::test
