// KRPC as a user would write it: generated stubs, one Client, and default options, deadlines included.

#include <krpc/client.h>
#include <krpc/http.h>
#include <krpc/server.h>

#include <deque>
#include <latch>
#include <optional>
#include <random>
#include <vector>

#include "harness/program.h"
#include "krpc_bench.proxy.h"
#include "krpc_bench.service.h"
#include "programs/addresses.h"
#include "programs/record.h"

namespace krpc_bench {
namespace {

krpc::Sidecar Share(const std::shared_ptr<const std::string>& bytes) {
  return krpc::Sidecar::Share(bytes, bytes->data(), bytes->size());
}

using Next = krpc::Result<std::optional<KrpcMessage>>;

bool SpeaksGrpc(const Config& config) { return config.settings.at("wire") == "grpc"; }

// A message of a one-way stream.
struct Parcel {
  Parcel(const krpc::Sidecar& bytes, bool is_grpc) {
    is_grpc || bytes.size() < 16 << 10 ? message.set_data(std::string(bytes.view())) : sidecars.push_back(bytes);
  }

  static std::string_view BytesOf(const KrpcMessage& message, const std::vector<krpc::Sidecar>& sidecars) {
    return sidecars.empty() ? message.data() : sidecars.front().view();
  }

  KrpcMessage message;
  std::vector<krpc::Sidecar> sidecars;
};

class Handler final : public KrpcBenchIf {
 public:
  explicit Handler(const Config& config)
      : payload_(Share(MakePayload(config.method == Method::kGet || config.stream ? config.bytes : 0))),
        is_grpc_(SpeaksGrpc(config)) {}

  void Echo(const KrpcMessage* request, KrpcMessage* response, krpc::RpcContext* context) override {
    WorkIfAsked(request->data());
    response->set_data(request->data());
    context->RespondSuccess();
  }

  void EchoRecord(const Record* request, Record* response, krpc::RpcContext* context) override {
    *response = *request;
    context->RespondSuccess();
  }

  void Put(const KrpcMessage* /*request*/, KrpcMessage* response, krpc::RpcContext* context) override {
    const krpc::Result<krpc::Sidecar> sidecar = context->GetInboundSidecar(0);
    if (!sidecar.ok()) return context->RespondFailure(sidecar.status());
    response->set_data(Digest::Of(sidecar->view()));
    context->RespondSuccess();
  }

  void Get(const KrpcMessage* /*request*/, KrpcMessage* /*response*/, krpc::RpcContext* context) override {
    const krpc::Status added = context->AddOutboundSidecar(payload_);
    added.ok() ? context->RespondSuccess() : context->RespondFailure(added);
  }

  krpc::Task<krpc::Status> EchoStream(krpc::Reader<KrpcMessage> in, krpc::Writer<KrpcMessage> out,
                                      krpc::RpcContext* /*context*/) override {
    while (true) {
      const Next next = co_await in.NextAsync();
      if (!next.ok() || !*next) co_return next.status();
      KRPC_CO_RETURN_IF_ERROR(co_await out.WriteAsync(**next));
    }
  }

  krpc::Task<krpc::Status> PutStream(krpc::Reader<KrpcMessage> in, KrpcMessage* response,
                                     krpc::RpcContext* /*context*/) override {
    Arrivals arrivals(payload_.view());
    for (std::vector<krpc::Sidecar> sidecars;;) {
      const Next next = co_await in.NextAsync(&sidecars);
      KRPC_CO_RETURN_IF_ERROR(next.status());
      if (!*next) break;
      arrivals.Add(Parcel::BytesOf(**next, sidecars));
    }
    response->set_data(arrivals.count());
    co_return krpc::Status::OK();
  }

  krpc::Task<krpc::Status> GetStream(const KrpcMessage* /*request*/, krpc::Writer<KrpcMessage> out,
                                     krpc::RpcContext* /*context*/) override {
    for (const Parcel parcel(payload_, is_grpc_);;) {
      KRPC_CO_RETURN_IF_ERROR(co_await out.WriteAsync(parcel.message, parcel.sidecars));
    }
  }

 private:
  krpc::Sidecar payload_;
  bool is_grpc_;
};

// One server has them all, so that only the client's part differs from a run with one.
std::vector<krpc::Address> AddressesOf(const Config& config, uint16_t port) {
  std::vector<krpc::Address> addresses;
  for (int i = 0; i < std::stoi(config.settings.at("addresses")); ++i) {
    addresses.push_back(config.unix_name.empty() ? NthLoopback(i, port)
                                                 : "unix:@" + config.unix_name + std::string(i, '+'));
  }
  return addresses;
}

bool CollectsMetrics(const Config& config) { return config.settings.at("metrics") == "on"; }

// Null, for the default, unless busy_poll is set.
std::shared_ptr<krpc::IoThreads> IoThreadsFor(const Config& config) {
  const std::string& micros = config.settings.at("busy-poll-us");
  if (micros == "default") return nullptr;
  return std::make_shared<krpc::IoThreads>(krpc::IoOptions{.busy_poll = std::chrono::microseconds(std::stoi(micros))});
}

void Serve(const Config& config, const Listening& listening) {
  krpc::ServiceOptions options;
  if (config.settings.at("dispatch") == "inline") options.dispatch = krpc::Dispatch::kInline;
  if (config.settings.at("dispatch") == "workers") options.dispatch = krpc::Dispatch::kWorkers;
  krpc::ServerSecurity security;
  if (config.tls)
    security = {.encryption = krpc::Requirement::kRequired, .tls = {config.certificate_file, config.key_file}};
  krpc::Server server(
      {.security = security, .io_threads = IoThreadsFor(config), .collect_metrics = CollectsMetrics(config)});
  server.AddService(std::make_shared<Handler>(config), options);
  if (SpeaksGrpc(config)) krpc::AddHttp(server);
  krpc::Status status = server.Start(AddressesOf(config, 0).front());
  const std::vector<krpc::Address> all = AddressesOf(config, server.port());
  for (size_t i = 1; i < all.size() && status.ok(); ++i) status = server.Bind(all[i]);
  if (!status.ok()) Fail(status.ToString());
  listening(server.port());
}

krpc::ClientOptions ClientOptionsFor(const Config& config) {
  krpc::ClientSecurity security;
  if (config.tls) security = {.encryption = krpc::Requirement::kRequired, .tls = {.ca_file = config.certificate_file}};
  return {.security = security, .io_threads = IoThreadsFor(config), .collect_metrics = CollectsMetrics(config)};
}

// Plane 0 is the default one.
KrpcBenchProxy MakeProxy(krpc::Client& client, const Config& config, int plane) {
  krpc::ProxyOptions options;
  if (plane != 0) options.plane = std::to_string(plane);
  if (config.settings.at("retry") == "on") options.retry.emplace();
  std::vector<krpc::Address> addresses = AddressesOf(config, config.port);
  if (SpeaksGrpc(config)) {
    krpc::AddHttp(client);
    for (krpc::Address& address : addresses) address = (config.tls ? "grpcs://" : "grpc://") + address.ToString();
  }
  return {client, krpc::Address::List(addresses), options};
}

template <typename Response>
const Response& Checked(const krpc::Result<Response>& reply) {
  if (!reply.ok()) Fail("a call failed: " + reply.status().ToString());
  return *reply;
}

// Makes the calls of one lane, each through one of `proxies` picked at random.
class Caller {
 public:
  Caller(std::span<const KrpcBenchProxy> proxies, Lane* lane)
      : proxies_(proxies), random_(lane->index() + 1), lane_(lane), sidecar_(Share(lane->payload())) {
    if (lane->method() == Method::kRecord) record_ = MakeRecord();
  }

  void Call() {
    const KrpcBenchProxy& proxy = PickProxy();
    switch (lane_->method()) {
      case Method::kEcho:
        return End(proxy.Echo(Filled(request_)));
      case Method::kRecord:
        return End(proxy.EchoRecord(Filled(record_)));
      case Method::kPut:
        return End(proxy.Put(request_, {.sidecars = {&sidecar_, 1}}));
      case Method::kGet:
        return End(proxy.Get(request_, {.response_sidecars = &received_}));
    }
  }

  // `next` runs in the reply's callback.
  template <typename Next>
  void Start(Next next) {
    const KrpcBenchProxy& proxy = PickProxy();
    const auto end = [this, next](const auto& reply) {
      End(reply);
      next(*this);
    };
    switch (lane_->method()) {
      case Method::kEcho:
        return proxy.EchoAsync(Filled(request_)).Then(end);
      case Method::kRecord:
        return proxy.EchoRecordAsync(Filled(record_)).Then(end);
      case Method::kPut:
        return proxy.PutAsync(request_, {.sidecars = {&sidecar_, 1}}).Then(end);
      case Method::kGet:
        return proxy.GetAsync(request_, {.response_sidecars = &received_}).Then(end);
    }
  }

  // Each reply's callback starts the next call.
  void Chain(std::latch* done) {
    if (!lane_->Begin()) return done->count_down();
    Start([done](Caller& caller) { caller.Chain(done); });
  }

 private:
  const KrpcBenchProxy& PickProxy() { return proxies_[proxies_.size() > 1 ? random_() % proxies_.size() : 0]; }

  template <typename Message>
  const Message& Filled(Message& message) const {
    lane_->Fill(message.mutable_data());
    return message;
  }

  void End(const krpc::Result<Record>& reply) { EndRecord(*lane_, record_, Checked(reply)); }

  void End(const krpc::Result<KrpcMessage>& reply) {
    const KrpcMessage& message = Checked(reply);
    if (lane_->method() != Method::kGet) return lane_->End(message.data());
    if (received_.size() != 1) Fail("a reply does not have one sidecar");
    const krpc::Sidecar bytes = std::move(received_.front());
    received_.clear();
    lane_->End(bytes.view());
  }

  std::span<const KrpcBenchProxy> proxies_;
  std::minstd_rand random_;
  Lane* lane_;
  krpc::Sidecar sidecar_;
  std::vector<krpc::Sidecar> received_;
  KrpcMessage request_;
  Record record_;
};

// A new plane opens a connection, and only the end of its client closes one at once.
void CallOnNewConnections(const Config& config, Lane& lane) {
  constexpr int kConnectionsPerClient = 250;
  std::optional<krpc::Client> client;
  for (int calls = 0; lane.Begin(); ++calls) {
    if (calls % kConnectionsPerClient == 0) client.emplace(ClientOptionsFor(config));
    const KrpcBenchProxy proxy = MakeProxy(*client, config, calls);
    Caller({&proxy, 1}, &lane).Call();
  }
}

void CallOnStream(const Config& config, const KrpcBenchProxy& proxy, Lane& lane) {
  const auto check = [](const krpc::Status& written) {
    if (!written.ok()) Fail("a write failed: " + written.ToString());
  };
  if (lane.method() == Method::kPut) {
    const Parcel parcel(Share(lane.payload()), SpeaksGrpc(config));
    auto upload = proxy.PutStream();
    const std::string count = lane.PassMessages([&] { check(upload.Write(parcel.message, parcel.sidecars)); });
    if (Checked(upload.Finish()).data() != count) Fail("another number of messages arrived");
  } else if (lane.method() == Method::kGet) {
    krpc::Reader<KrpcMessage> in = proxy.GetStream({});
    Arrivals arrivals(*lane.payload());
    std::vector<krpc::Sidecar> sidecars;
    lane.PassMessages([&] { arrivals.Add(Parcel::BytesOf(Checked(in.Next(&sidecars)).value(), sidecars)); });
  } else {
    auto [out, in] = proxy.EchoStream();
    for (KrpcMessage request; lane.Begin(); lane.End(Checked(in.Next()).value().data())) {
      lane.Fill(request.mutable_data());
      check(out.Write(request));
    }
  }
}

void Call(const Config& config, std::span<Lane> lanes) {
  if (config.pattern == Pattern::kReconnect) {
    return RunOnThreads(lanes, lanes.size(), [&](std::span<Lane> own) { CallOnNewConnections(config, own.front()); });
  }
  // These outlast the client's threads, whose callbacks use them.
  std::latch done(config.in_flight);
  std::deque<Caller> callers;

  krpc::Client client(ClientOptionsFor(config));
  std::vector<KrpcBenchProxy> proxies;
  for (int plane = 0; plane < config.connections; ++plane) {
    proxies.push_back(MakeProxy(client, config, plane));
    if (config.connections > 1) Checked(proxies.back().Echo({}));
  }
  if (config.stream) {
    return RunOnThreads(lanes, lanes.size(),
                        [&](std::span<Lane> own) { CallOnStream(config, proxies.front(), own.front()); });
  }
  const KrpcBenchProxy apart = MakeProxy(client, config, config.connections);
  for (Lane& lane : lanes) {
    std::span<const KrpcBenchProxy> own = proxies;
    if (config.connections <= config.in_flight) own = own.subspan(lane.index() % own.size(), 1);
    if (lane.is_bystander() && config.pattern == Pattern::kBesideApart) own = {&apart, 1};
    callers.emplace_back(own, &lane);
  }
  RunCallers(
      config, lanes,
      [&](Lane& lane) {
        for (Caller& caller = callers[lane.index()]; lane.Begin();) caller.Call();
      },
      [&](std::span<Lane> all) {
        if (config.rate > 0) return Pace(all, [&](Lane& lane) { callers[lane.index()].Start([](Caller&) {}); });
        for (const Lane& lane : all) callers[lane.index()].Chain(&done);
        done.wait();
      });
}

}  // namespace
}  // namespace krpc_bench

int main(int argc, char** argv) {
  return krpc_bench::Main(argc, argv,
                          {{{"dispatch", {"default", "inline", "workers"}, "Where handlers run"},
                            {"metrics", {"off", "on"}, "Whether both ends collect metrics"},
                            {"busy-poll-us", {"default", "0", "50"}, "IoOptions::busy_poll at both ends"},
                            {"addresses", {"1", "3"}, "How many addresses proxies have"},
                            {"wire", {"krpc", "grpc"}, "What the client speaks, and whether the server has HTTP"},
                            {"retry", {"off", "on"}, "Whether proxies have the default retry policy"}},
                           krpc_bench::Serve,
                           krpc_bench::Call,
                           /*has_tls=*/true,
                           /*setups=*/nullptr,
                           /*has_streams=*/true});
}
