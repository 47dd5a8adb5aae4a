// One proxy with many addresses, of which one may be slow, killed or frozen. One server answers at all the others.

#include <krpc/client.h>
#include <krpc/server.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <map>
#include <thread>

#include "harness/program.h"
#include "krpc_bench.proxy.h"
#include "krpc_bench.service.h"
#include "programs/addresses.h"

namespace krpc_bench {
namespace {

constexpr int kTimesSlower = 10;

class Handler final : public KrpcReplicaIf {
 public:
  explicit Handler(bool first_is_slow) : first_is_slow_(first_is_slow) {}

  void Echo(const KrpcMessage* request, KrpcMessage* response, krpc::RpcContext* context) override {
    const bool is_slow = first_is_slow_ && context->local_address().host() == kLoopback;
    for (int i = 0; i < (is_slow ? kTimesSlower : 1); ++i) WorkIfAsked(request->data());
    response->set_data(request->data());
    context->RespondSuccess();
  }

 private:
  const bool first_is_slow_;
};

void Serve(const Config& config, const Listening& listening) {
  krpc::Server server;
  server.AddService(std::make_shared<Handler>(config.settings.at("fault") == "slow"));
  krpc::Status status = server.Start({kLoopback, 0});
  for (int i = 1; i < std::stoi(config.settings.at("addresses")) && status.ok(); ++i) {
    status = server.Bind(NthLoopback(i, server.port()));
  }
  if (!status.ok()) Fail(status.ToString());
  listening(server.port());
}

// Another process of this program, which serves until it is killed or this thread ends.
class Victim {
 public:
  Victim() {
    std::array<int, 2> ends{};
    pid_ = pipe(ends.data()) == 0 ? fork() : -1;
    if (pid_ < 0) Fail("cannot start a server");
    if (pid_ == 0) {
      prctl(PR_SET_PDEATHSIG, SIGKILL);
      dup2(ends[1], STDOUT_FILENO);
      execl("/proc/self/exe", "krpc-bench-failover", "serve", nullptr);
      _exit(1);
    }
    close(ends[1]);
    std::array<char, 32> line{};
    const ssize_t size = read(ends[0], line.data(), line.size() - 1);
    close(ends[0]);
    if (size <= std::ssize("PORT")) Fail("a server did not announce a port");
    address_ = {kLoopback, static_cast<uint16_t>(std::stoi(&line[std::ssize("PORT")]))};
  }
  Victim(const Victim&) = delete;
  Victim& operator=(const Victim&) = delete;
  ~Victim() {
    kill(pid_, SIGKILL);
    waitpid(pid_, nullptr, 0);
  }

  const krpc::Address& address() const { return address_; }

  // Returns once the signal has taken effect.
  void Signal(int signal) const {
    siginfo_t ignored{};
    if (kill(pid_, signal) != 0 || waitid(P_PID, pid_, &ignored, WEXITED | WSTOPPED | WNOWAIT) != 0) {
      Fail("cannot signal a server");
    }
  }

 private:
  pid_t pid_ = 0;
  krpc::Address address_;
};

std::string DataOf(const krpc::Result<KrpcMessage>& reply) {
  if (!reply.ok()) Fail("a call failed: " + reply.status().ToString());
  return reply->data();
}

// Times from the signal until a call that was in flight, and one more, have both been answered.
void LoseServers(const Config& config, int signal, Lane& lane) {
  krpc::Client client;
  while (lane.Begin()) {
    const Victim victim;
    const KrpcReplicaProxy proxy(client, krpc::Address::List({victim.address(), {kLoopback, config.port}}),
                                 {.retry = krpc::RetryPolicy()});
    KrpcMessage request;
    request.set_data(lane.request());
    DataOf(proxy.Echo(request));
    krpc::PendingCall<KrpcMessage> in_flight = proxy.EchoAsync(request);
    const auto began = std::chrono::steady_clock::now();
    victim.Signal(signal);
    if (DataOf(in_flight.Get()) != request.data() || DataOf(proxy.Echo(request)) != request.data()) {
      Fail("a reply does not match its request");
    }
    lane.Record(std::chrono::steady_clock::now() - began);
  }
}

void Call(const Config& config, std::span<Lane> lanes) {
  if (const std::string& fault = config.settings.at("fault"); fault == "killed" || fault == "frozen") {
    if (lanes.size() != 1) Fail("a server is lost with --in-flight=1");
    return LoseServers(config, fault == "killed" ? SIGKILL : SIGSTOP, lanes.front());
  }
  std::vector<krpc::Address> addresses(std::stoi(config.settings.at("addresses")));
  for (int i = 0; krpc::Address & address : addresses) address = NthLoopback(i++, config.port);
  const std::map<std::string, krpc::Balancing> ways = {{"sticky", krpc::Balancing::kSticky},
                                                       {"round-robin", krpc::Balancing::kRoundRobin},
                                                       {"least-loaded", krpc::Balancing::kLeastLoaded},
                                                       {"by-key", krpc::Balancing::kByKey}};
  krpc::Client client;
  const std::string& way = config.settings.at("balancing");
  // Every connection opens before the clock starts.
  std::vector<KrpcReplicaProxy> proxies;
  if (way == "by-hand") {
    for (const krpc::Address& address : addresses) DataOf(proxies.emplace_back(client, address).Echo({}));
  } else {
    const krpc::Address list = krpc::Address::List(addresses);
    proxies.emplace_back(client, list, krpc::ProxyOptions{.balancing = ways.at(way)});
    const KrpcReplicaProxy each(client, list, {.balancing = krpc::Balancing::kRoundRobin});
    for (size_t i = 0; i < addresses.size(); ++i) DataOf(each.Echo({}));
  }
  RunOnThreads(lanes, lanes.size(), [&](std::span<Lane> own) {
    Lane& lane = own.front();
    KrpcMessage request;
    for (size_t turn = 0; lane.Begin(); ++turn) {
      const KrpcReplicaProxy& proxy = proxies[turn % proxies.size()];
      lane.Fill(request.mutable_data());
      lane.End(DataOf(proxy.Echo(request, {.key = request.data()})));
    }
  });
}

}  // namespace
}  // namespace krpc_bench

int main(int argc, char** argv) {
  return krpc_bench::Main(argc, argv,
                          {{{"addresses", {"3", "1000"}, "How many the proxy has"},
                            {"balancing",
                             {"sticky", "round-robin", "least-loaded", "by-key", "by-hand"},
                             "How it chooses. By hand, each address has a proxy, and they take turns"},
                            {"fault", {"none", "slow", "killed", "frozen"}, "What becomes of the first"}},
                           krpc_bench::Serve,
                           krpc_bench::Call});
}
