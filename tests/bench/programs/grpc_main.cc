// gRPC: the completion-queue server, with handlers on its polling threads, no deadlines and no optional filters.

#include <absl/synchronization/mutex.h>
#include <grpcpp/generic/generic_stub.h>
#include <grpcpp/grpcpp.h>

#include <deque>
#include <fstream>
#include <optional>
#include <thread>

#include "grpc_bench.grpc.pb.h"
#include "harness/program.h"

namespace krpc_bench {
namespace {

using Service = GrpcBench::WithAsyncMethod_Echo<GrpcBench::WithRawMethod_Put<GrpcBench::Service>>;

std::map<std::string, int> ChannelArguments(const Config& config) {
  std::map<std::string, int> arguments = {
      {GRPC_ARG_MINIMAL_STACK, 1},
      {GRPC_ARG_ENABLE_CHANNELZ, 0},
      {GRPC_ARG_ENABLE_RETRIES, 0},
      {GRPC_ARG_ENABLE_HTTP_PROXY, 0},
      {GRPC_ARG_MAX_RECEIVE_MESSAGE_LENGTH, -1},
      {GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1},  // Otherwise channels to one address share a connection.
  };
  if (config.settings.at("windows") == "large") {
    arguments.insert({{GRPC_ARG_HTTP2_BDP_PROBE, 0},
                      {GRPC_ARG_HTTP2_STREAM_LOOKAHEAD_BYTES, 8 << 20},
                      {GRPC_ARG_HTTP2_MAX_FRAME_SIZE, 4 << 20},
                      {GRPC_ARG_HTTP2_WRITE_BUFFER_SIZE, 4 << 20}});
  }
  return arguments;
}

std::vector<grpc::Slice> Slices(const grpc::ByteBuffer& buffer) {
  std::vector<grpc::Slice> slices;
  if (!buffer.Dump(&slices).ok()) Fail("a message cannot be read");
  return slices;
}

std::string_view View(const grpc::Slice& slice) { return {reinterpret_cast<const char*>(slice.begin()), slice.size()}; }

void Check(const grpc::Status& status) {
  if (!status.ok()) Fail("a call failed: " + status.error_message());
}

// What each method does on each side.
struct Echo {
  using Message = GrpcMessage;
  using Stub = GrpcBench::Stub;
  static constexpr auto kAccept = &Service::RequestEcho;

  static void Handle(const Message& request, Message* reply) { reply->set_data(request.data()); }

  static auto Start(Stub& stub, grpc::ClientContext* context, const Lane& lane, Message* request,
                    grpc::CompletionQueue* queue) {
    request->set_data(lane.request());
    return stub.AsyncEcho(context, *request, queue);
  }

  static void End(Lane& lane, const Message& reply) { lane.End(reply.data()); }
};

struct Put {
  using Message = grpc::ByteBuffer;
  using Stub = grpc::GenericStub;
  static constexpr auto kAccept = &Service::RequestPut;

  static void Handle(const Message& request, Message* reply) {
    Digest digest;
    for (const grpc::Slice& slice : Slices(request)) digest.Add(View(slice));
    const grpc::Slice bytes(digest.Finish());
    *reply = Message(&bytes, 1);
  }

  static auto Start(Stub& stub, grpc::ClientContext* context, const Lane& lane, Message* request,
                    grpc::CompletionQueue* queue) {
    const grpc::Slice bytes(lane.request().data(), lane.request().size(), grpc::Slice::STATIC_SLICE);
    *request = Message(&bytes, 1);
    auto reader = stub.PrepareUnaryCall(context, "/krpc_bench.GrpcBench/Put", *request, queue);
    reader->StartCall();
    return reader;
  }

  static void End(Lane& lane, const Message& reply) {
    std::string bytes;
    for (const grpc::Slice& slice : Slices(reply)) bytes += View(slice);
    lane.End(bytes);
  }
};

// Accepts a call, answers it, and begins again.
template <typename Rpc>
class ServerSlot {
 public:
  ServerSlot(Service* service, grpc::ServerCompletionQueue* queue) : service_(service), queue_(queue) { Accept(); }

  void Advance(bool ok) {
    if (answered_ || !ok) return Accept();
    answered_ = true;
    Rpc::Handle(request_, &reply_);
    request_.Clear();
    call_->writer.Finish(reply_, grpc::Status::OK, this);
  }

 private:
  struct Call {
    grpc::ServerContext context;
    grpc::ServerAsyncResponseWriter<typename Rpc::Message> writer{&context};
  };

  void Accept() {
    answered_ = false;
    call_ = std::make_unique<Call>();
    (service_->*Rpc::kAccept)(&call_->context, &request_, &call_->writer, queue_, queue_, this);
  }

  Service* service_;
  grpc::ServerCompletionQueue* queue_;
  std::unique_ptr<Call> call_;
  typename Rpc::Message request_;
  typename Rpc::Message reply_;
  bool answered_ = false;
};

template <typename Rpc>
void ServeQueue(const Config& config, Service* service, grpc::ServerCompletionQueue* queue) {
  // With slots to spare, no call waits for the last one's reply to be reaped.
  std::deque<ServerSlot<Rpc>> slots;
  for (int i = 0; i < 2 * config.in_flight; ++i) slots.emplace_back(service, queue);
  void* tag = nullptr;
  bool ok = false;
  while (queue->Next(&tag, &ok)) static_cast<ServerSlot<Rpc>*>(tag)->Advance(ok);
}

std::string ReadFile(const std::string& path) {
  std::ifstream file(path);
  return {std::istreambuf_iterator<char>(file), {}};
}

std::shared_ptr<grpc::ServerCredentials> ServerCredentials(const Config& config) {
  if (!config.tls) return grpc::InsecureServerCredentials();
  grpc::SslServerCredentialsOptions options;
  options.pem_key_cert_pairs.push_back({ReadFile(config.key_file), ReadFile(config.certificate_file)});
  return grpc::SslServerCredentials(options);
}

std::shared_ptr<grpc::ChannelCredentials> ChannelCredentials(const Config& config) {
  return config.tls ? grpc::SslCredentials({ReadFile(config.certificate_file)}) : grpc::InsecureChannelCredentials();
}

void Serve(const Config& config, const Listening& listening) {
  Service service;
  grpc::ServerBuilder builder;
  int port = 0;
  builder.AddListeningPort(std::string(kLoopback) + ":0", ServerCredentials(config), &port);
  builder.RegisterService(&service);
  for (const auto& [name, value] : ChannelArguments(config)) builder.AddChannelArgument(name, value);
  std::vector<std::unique_ptr<grpc::ServerCompletionQueue>> queues(std::stoul(config.settings.at("server-threads")));
  for (auto& queue : queues) queue = builder.AddCompletionQueue();
  const std::unique_ptr<grpc::Server> server = builder.BuildAndStart();
  if (server == nullptr) Fail("the server did not start");

  const auto serve_queue = config.method == Method::kEcho ? ServeQueue<Echo> : ServeQueue<Put>;
  std::vector<std::jthread> threads;
  threads.reserve(queues.size());
  for (const auto& queue : queues) threads.emplace_back(serve_queue, config, &service, queue.get());
  listening(static_cast<uint16_t>(port));
}

std::shared_ptr<grpc::Channel> Connect(const Config& config) {
  grpc::ChannelArguments arguments;
  for (const auto& [name, value] : ChannelArguments(config)) arguments.SetInt(name, value);
  const std::string target = std::string("ipv4:") + kLoopback + ":" + std::to_string(config.port);
  return grpc::CreateCustomChannel(target, ChannelCredentials(config), arguments);
}

template <typename Rpc>
void CallThroughQueue(const std::shared_ptr<grpc::Channel>& channel, std::span<Lane> lanes) {
  struct Slot {
    Lane* lane = nullptr;
    std::optional<grpc::ClientContext> context;
    typename Rpc::Message request;
    typename Rpc::Message reply;
    grpc::Status status;
  };
  typename Rpc::Stub stub(channel);
  grpc::CompletionQueue queue;
  std::vector<Slot> slots(lanes.size());
  size_t in_flight = 0;
  const auto begin = [&](Slot& slot) {
    if (!slot.lane->Begin()) return;
    // The reader lives in the call's arena, which the context owns.
    Rpc::Start(stub, &slot.context.emplace(), *slot.lane, &slot.request, &queue)
        ->Finish(&slot.reply, &slot.status, &slot);
    ++in_flight;
  };
  for (size_t i = 0; i < lanes.size(); ++i) {
    slots[i].lane = &lanes[i];
    begin(slots[i]);
  }
  while (in_flight > 0) {
    void* tag = nullptr;
    bool ok = false;
    if (!queue.Next(&tag, &ok) || !ok) Fail("the completion queue failed");
    --in_flight;
    Slot& slot = *static_cast<Slot*>(tag);
    Check(slot.status);
    Rpc::End(*slot.lane, slot.reply);
    begin(slot);
  }
}

void EchoThroughSyncStub(const std::shared_ptr<grpc::Channel>& channel, Lane& lane) {
  GrpcBench::Stub stub(channel);
  GrpcMessage request;
  GrpcMessage reply;
  while (lane.Begin()) {
    grpc::ClientContext context;
    request.set_data(lane.request());
    Check(stub.Echo(&context, request, &reply));
    lane.End(reply.data());
  }
}

void Call(const Config& config, std::span<Lane> lanes) {
  const bool sync = config.settings.at("client") == "sync";
  const bool shared = config.settings.at("channels") == "shared";
  if (sync && (config.async || config.method != Method::kEcho)) Fail("--client=sync is only for blocking echoes");
  if (config.async && !shared) Fail("--async means one connection, so it needs --channels=shared");

  const std::shared_ptr<grpc::Channel> shared_channel = shared ? Connect(config) : nullptr;
  const size_t threads = config.async ? std::stoul(config.settings.at("client-threads")) : lanes.size();
  RunOnThreads(lanes, threads, [&](std::span<Lane> share) {
    const std::shared_ptr<grpc::Channel> channel = shared ? shared_channel : Connect(config);
    if (sync) {
      EchoThroughSyncStub(channel, share.front());
    } else if (config.method == Method::kEcho) {
      CallThroughQueue<Echo>(channel, share);
    } else {
      CallThroughQueue<Put>(channel, share);
    }
  });
}

}  // namespace
}  // namespace krpc_bench

int main(int argc, char** argv) {
  // An Abseil built without NDEBUG tracks the order of every lock that gRPC takes.
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
  return krpc_bench::Main(
      argc, argv,
      {{{"server-threads", {"1", "2"}, "The server's completion queues, each with a thread"},
        {"client-threads", {"1", "2"}, "The client's, with --async"},
        {"client", {"queue", "sync"}, "Call through a completion queue, or the blocking stub"},
        {"channels", {"shared", "own"}, "One connection, or one for each blocking caller"},
        {"windows", {"default", "large"}, "HTTP/2 windows and frames: adaptive, or fixed and large"}},
       krpc_bench::Serve,
       krpc_bench::Call,
       /*has_tls=*/true});
}
