// KRPC under overload. Its service can do about 4,000 calls a second, and only an answer that arrives in time counts.

#include <krpc/client.h>
#include <krpc/server.h>

#include <algorithm>
#include <deque>
#include <semaphore>
#include <thread>

#include "harness/program.h"
#include "krpc_bench.proxy.h"
#include "krpc_bench.service.h"

namespace krpc_bench {
namespace {

using std::chrono::steady_clock;

constexpr int kThreads = 4;
constexpr krpc::Duration kWork = std::chrono::milliseconds(1);
constexpr krpc::Duration kTimeout = std::chrono::milliseconds(100);
constexpr int kTimesCapacity = 10;

class SlowHandler final : public KrpcEchoIf {
 public:
  void Echo(const KrpcMessage* request, KrpcMessage* response, krpc::RpcContext* context) override {
    std::this_thread::sleep_for(kWork);
    response->set_data(request->data());
    context->RespondSuccess();
  }
};

void Serve(const Config& /*config*/, const Listening& listening) {
  krpc::Server server;
  server.AddService(std::make_shared<SlowHandler>(), {.threads = kThreads});
  if (const krpc::Status started = server.Start({kLoopback, 0}); !started.ok()) Fail(started.ToString());
  listening(server.port());
}

void Check(const krpc::Result<KrpcMessage>& reply, const std::string& expected) {
  const krpc::RemoteError* const error = reply.status().remote_error();
  const bool is_busy = error != nullptr && error->code() == krpc::RpcErrorCode::kServerTooBusy;
  if (!reply.ok() && !is_busy && !reply.status().IsTimedOut()) Fail("a call failed: " + reply.status().ToString());
  if (reply.ok() && reply->data() != expected) Fail("a reply does not match its request");
}

void Call(const Config& config, std::span<Lane> lanes) {
  const bool closed_loop = config.settings.at("load") == "peak";
  std::counting_semaphore<> room(2 * kThreads);
  std::deque<int> answers;
  Lane& lane = lanes.front();
  {
    krpc::Client client;
    const KrpcEchoProxy proxy(client, krpc::Address(kLoopback, config.port));
    KrpcMessage request;
    for (steady_clock::time_point due = steady_clock::now(); lane.Begin(); due += kWork / kThreads / kTimesCapacity) {
      closed_loop ? room.acquire() : std::this_thread::sleep_until(due);
      request.set_data(lane.request());
      proxy.EchoAsync(request, {.timeout = kTimeout})
          .Then([&, &count = answers.emplace_back(), expected = lane.request(),
                 began = steady_clock::now()](const krpc::Result<KrpcMessage>& reply) {
            ++count;
            Check(reply, expected);
            if (reply.ok()) lane.Record(steady_clock::now() - began);
            room.release();
          });
    }
    std::this_thread::sleep_for(3 * kTimeout);
  }
  if (std::ranges::any_of(answers, [](int count) { return count != 1; })) Fail("a call did not end exactly once");
}

}  // namespace
}  // namespace krpc_bench

int main(int argc, char** argv) {
  return krpc_bench::Main(argc, argv,
                          {{{"load", {"tenfold", "peak"}, "Calls at ten times capacity, or just enough to fill it"}},
                           krpc_bench::Serve,
                           krpc_bench::Call});
}
