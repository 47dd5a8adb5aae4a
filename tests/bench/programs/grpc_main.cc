// gRPC: the completion-queue server, with handlers on its polling threads, no deadlines and no optional filters.

#include <absl/synchronization/mutex.h>
#include <grpcpp/generic/async_generic_service.h>
#include <grpcpp/generic/generic_stub.h>
#include <grpcpp/grpcpp.h>

#include <algorithm>
#include <deque>
#include <fstream>
#include <optional>
#include <thread>

#include "grpc_bench.grpc.pb.h"
#include "harness/program.h"
#include "programs/record.h"

namespace krpc_bench {
namespace {

using GrpcBench = KrpcBench;
using Service = GrpcBench::WithAsyncMethod_Echo<GrpcBench::WithAsyncMethod_EchoRecord<
    GrpcBench::WithRawMethod_Put<GrpcBench::WithRawMethod_Get<GrpcBench::Service>>>>;
using Channel = std::shared_ptr<grpc::Channel>;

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

std::string TextOf(const grpc::ByteBuffer& buffer) {
  std::string bytes;
  for (const grpc::Slice& slice : Slices(buffer)) bytes += View(slice);
  return bytes;
}

Digest DigestOf(const grpc::ByteBuffer& buffer) {
  Digest digest;
  for (const grpc::Slice& slice : Slices(buffer)) digest.Add(View(slice));
  return digest;
}

// Does not copy `bytes`.
grpc::ByteBuffer Borrow(const std::string& bytes) {
  const grpc::Slice slice(bytes.data(), bytes.size(), grpc::Slice::STATIC_SLICE);
  return {&slice, 1};
}

auto StartRaw(grpc::GenericStub& stub, const std::string& method, grpc::ClientContext* context, const Lane& lane,
              grpc::ByteBuffer* request, grpc::CompletionQueue* queue) {
  *request = Borrow(lane.request());
  auto reader = stub.PrepareUnaryCall(context, method, *request, queue);
  reader->StartCall();
  return reader;
}

// What each method does on each side.
struct Echo {
  using Message = GrpcMessage;
  using Stub = GrpcBench::Stub;
  static constexpr auto kAccept = &Service::RequestEcho;

  static void Handle(const Message& request, const std::string& /*payload*/, Message* reply) {
    WorkIfAsked(request.data());
    reply->set_data(request.data());
  }

  static auto Start(Stub& stub, grpc::ClientContext* context, const Lane& lane, Message* request,
                    grpc::CompletionQueue* queue) {
    lane.Fill(request->mutable_data());
    return stub.AsyncEcho(context, *request, queue);
  }

  static void End(Lane& lane, const Message& /*request*/, const Message& reply) { lane.End(reply.data()); }
};

struct EchoRecord {
  using Message = Record;
  using Stub = GrpcBench::Stub;
  static constexpr auto kAccept = &Service::RequestEchoRecord;

  static void Handle(const Message& request, const std::string& /*payload*/, Message* reply) { *reply = request; }

  static auto Start(Stub& stub, grpc::ClientContext* context, const Lane& lane, Message* request,
                    grpc::CompletionQueue* queue) {
    if (request->items().empty()) *request = MakeRecord();
    lane.Fill(request->mutable_data());
    return stub.AsyncEchoRecord(context, *request, queue);
  }

  static void End(Lane& lane, const Message& request, const Message& reply) { EndRecord(lane, request, reply); }
};

struct Put {
  using Message = grpc::ByteBuffer;
  using Stub = grpc::GenericStub;
  static constexpr auto kAccept = &Service::RequestPut;

  static void Handle(const Message& request, const std::string& /*payload*/, Message* reply) {
    const grpc::Slice bytes(DigestOf(request).Finish());
    *reply = Message(&bytes, 1);
  }

  static auto Start(Stub& stub, auto&&... call) { return StartRaw(stub, "/krpc_bench.KrpcBench/Put", call...); }

  static void End(Lane& lane, const Message& /*request*/, const Message& reply) { lane.End(TextOf(reply)); }
};

struct Get {
  using Message = grpc::ByteBuffer;
  using Stub = grpc::GenericStub;
  static constexpr auto kAccept = &Service::RequestGet;

  static void Handle(const Message& /*request*/, const std::string& payload, Message* reply) {
    *reply = Borrow(payload);
  }
  static auto Start(Stub& stub, auto&&... call) { return StartRaw(stub, "/krpc_bench.KrpcBench/Get", call...); }
  static void End(Lane& lane, const Message& /*request*/, const Message& reply) { lane.End(DigestOf(reply)); }
};

void WithRpc(Method method, const auto& use) {
  switch (method) {
    case Method::kEcho:
      return use(Echo());
    case Method::kRecord:
      return use(EchoRecord());
    case Method::kPut:
      return use(Put());
    case Method::kGet:
      return use(Get());
  }
}

struct ServerTag {
  virtual ~ServerTag() = default;
  virtual void Advance(bool ok) = 0;
};

// Accepts a call, answers it, and begins again.
template <typename Rpc>
class ServerSlot final : public ServerTag {
 public:
  ServerSlot(Service* service, grpc::ServerCompletionQueue* queue, const std::string* payload)
      : service_(service), queue_(queue), payload_(payload) {
    Accept();
  }

  void Advance(bool ok) override {
    if (answered_ || !ok) return Accept();
    answered_ = true;
    Rpc::Handle(request_, *payload_, &reply_);
    request_.Clear();
    call_->writer.Finish(reply_, grpc::Status::OK, static_cast<ServerTag*>(this));
  }

 private:
  struct Call {
    grpc::ServerContext context;
    grpc::ServerAsyncResponseWriter<typename Rpc::Message> writer{&context};
  };

  void Accept() {
    answered_ = false;
    call_ = std::make_unique<Call>();
    (service_->*Rpc::kAccept)(&call_->context, &request_, &call_->writer, queue_, queue_,
                              static_cast<ServerTag*>(this));
  }

  Service* service_;
  grpc::ServerCompletionQueue* queue_;
  const std::string* payload_;
  std::unique_ptr<Call> call_;
  typename Rpc::Message request_;
  typename Rpc::Message reply_;
  bool answered_ = false;
};

void ServeQueue(grpc::ServerCompletionQueue* queue) {
  void* tag = nullptr;
  bool ok = false;
  while (queue->Next(&tag, &ok)) static_cast<ServerTag*>(tag)->Advance(ok);
}

// One side of a stream of raw bytes. Each step waits for its own end, as with gRPC's blocking streams.
template <typename Ends>
class RawStream {
 public:
  RawStream(const Config& config, Ends& ends, grpc::CompletionQueue& queue) : ends_(ends), queue_(queue) {
    if (config.settings.at("writes") == "buffered") options_.set_buffer_hint();
  }

  bool Await() {
    void* tag = nullptr;
    bool ok = false;
    return queue_.Next(&tag, &ok) && ok;
  }
  bool Read() {
    ends_.Read(&message, this);
    return Await();
  }
  bool Write(const grpc::ByteBuffer& bytes) {
    ends_.Write(bytes, options_, this);
    return Await();
  }

  grpc::ByteBuffer message;

 private:
  Ends& ends_;
  grpc::CompletionQueue& queue_;
  grpc::WriteOptions options_;
};

void ServeStream(const Config& config, grpc::AsyncGenericService* service, grpc::ServerCompletionQueue* queue) {
  const auto payload = MakePayload(config.bytes);
  grpc::GenericServerContext context;
  grpc::GenericServerAsyncReaderWriter ends(&context);
  RawStream stream(config, ends, *queue);
  service->RequestCall(&context, &ends, queue, queue, &stream);
  if (!stream.Await()) return;
  ends.SendInitialMetadata(&stream);  // Or a buffered write would hold that back, and never end.
  stream.Await();
  if (config.method == Method::kGet) {
    for (const grpc::ByteBuffer bytes = Borrow(*payload); stream.Write(bytes);) {
    }
  } else if (config.method == Method::kEcho) {
    while (stream.Read() && stream.Write(stream.message)) {
    }
  } else {
    Arrivals arrivals(*payload);
    while (stream.Read()) arrivals.Add(DigestOf(stream.message));
    const std::string count = arrivals.count();
    ends.WriteAndFinish(Borrow(count), {}, grpc::Status::OK, &stream);
    stream.Await();
  }
}

void CallOnStream(const Config& config, const Channel& channel, Lane& lane) {
  grpc::CompletionQueue queue;
  grpc::ClientContext context;
  const auto ends = grpc::GenericStub(channel).PrepareCall(&context, "/krpc_bench.Raw/Stream", &queue);
  RawStream stream(config, *ends, queue);
  const auto check = [](bool ok) {
    if (!ok) Fail("a stream failed");
  };
  ends->StartCall(&stream);
  check(stream.Await());
  if (lane.method() == Method::kPut) {
    const grpc::ByteBuffer bytes = Borrow(*lane.payload());
    const std::string count = lane.PassMessages([&] { check(stream.Write(bytes)); });
    ends->WritesDone(&stream);
    check(stream.Await() && stream.Read() && TextOf(stream.message) == count);
  } else if (lane.method() == Method::kGet) {
    Arrivals arrivals(*lane.payload());
    lane.PassMessages([&] {
      check(stream.Read());
      arrivals.Add(DigestOf(stream.message));
    });
  } else {
    for (; lane.Begin(); lane.End(TextOf(stream.message))) check(stream.Write(Borrow(lane.request())) && stream.Read());
  }
  context.TryCancel();
}

std::string Target(const Config& config) {
  return config.unix_name.empty() ? kLoopback + (":" + std::to_string(config.port))
                                  : "unix-abstract:" + config.unix_name;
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
  builder.AddListeningPort(Target(config), ServerCredentials(config), &port);
  builder.RegisterService(&service);
  grpc::AsyncGenericService streams;
  if (config.stream) builder.RegisterAsyncGenericService(&streams);
  for (const auto& [name, value] : ChannelArguments(config)) builder.AddChannelArgument(name, value);
  const std::string& threading = config.settings.at("server-threads");
  std::vector<std::unique_ptr<grpc::ServerCompletionQueue>> queues(threading == "2" ? 2 : 1);
  if (config.stream) queues.resize(config.in_flight);
  for (auto& queue : queues) queue = builder.AddCompletionQueue();
  const std::unique_ptr<grpc::Server> server = builder.BuildAndStart();
  if (server == nullptr) Fail("the server did not start");

  const auto payload = MakePayload(config.bytes);
  std::vector<std::unique_ptr<ServerTag>> slots;
  std::vector<std::jthread> threads;
  for (const auto& queue : queues) {
    if (config.stream) {
      threads.emplace_back(ServeStream, config, &streams, queue.get());
      continue;
    }
    const auto add_slot = [&]<typename Rpc>(Rpc) {
      slots.push_back(std::make_unique<ServerSlot<Rpc>>(&service, queue.get(), payload.get()));
    };
    // With slots to spare, no call waits for the last one's reply to be reaped.
    for (int i = 0; i < 2 * config.in_flight; ++i) {
      WithRpc(config.method, add_slot);
      if (config.has_bystander()) add_slot(Echo());
    }
    for (int i = 0; i < (threading == "each" ? config.in_flight : 1); ++i)
      threads.emplace_back(ServeQueue, queue.get());
  }
  listening(static_cast<uint16_t>(port));
}

Channel Connect(const Config& config) {
  grpc::ChannelArguments arguments;
  for (const auto& [name, value] : ChannelArguments(config)) arguments.SetInt(name, value);
  const std::string target = (config.unix_name.empty() ? "ipv4:" : "") + Target(config);
  return grpc::CreateCustomChannel(target, ChannelCredentials(config), arguments);
}

// `channels` has one for each lane of the run.
template <typename Rpc>
void CallThroughQueue(const Config& config, std::span<const Channel> channels, std::span<Lane> lanes) {
  struct Slot {
    Slot(Lane* own, const Channel& channel) : lane(own), stub(channel) {}

    Lane* lane;
    typename Rpc::Stub stub;
    std::optional<grpc::ClientContext> context;
    typename Rpc::Message request;
    typename Rpc::Message reply;
    grpc::Status status;
  };
  grpc::CompletionQueue queue;
  std::deque<Slot> slots;
  for (Lane& lane : lanes) slots.emplace_back(&lane, channels[lane.index()]);
  const auto start = [&](Slot& slot) {
    // The reader lives in the call's arena, which the context owns.
    Rpc::Start(slot.stub, &slot.context.emplace(), *slot.lane, &slot.request, &queue)
        ->Finish(&slot.reply, &slot.status, &slot);
  };
  const auto end_next = [&]() -> Slot* {
    void* tag = nullptr;
    bool ok = false;
    if (!queue.Next(&tag, &ok)) return nullptr;
    if (!ok) Fail("the completion queue failed");
    Slot* const slot = static_cast<Slot*>(tag);
    Check(slot->status);
    Rpc::End(*slot->lane, slot->request, slot->reply);
    return slot;
  };

  if (config.async && config.rate > 0) {
    const std::jthread reader([&] {
      while (end_next() != nullptr) {
      }
    });
    Pace(lanes, [&](const Lane& lane) { start(slots[&lane - lanes.data()]); });
    return queue.Shutdown();
  }
  const auto begin = [&](Slot& slot) {
    if (!slot.lane->Begin()) return false;
    start(slot);
    return true;
  };
  for (ptrdiff_t running = std::ranges::count_if(slots, begin); running > 0;) {
    if (!begin(*end_next())) --running;
  }
}

void EchoThroughSyncStub(const Config& config, const Channel& channel, Lane& lane) {
  std::optional<GrpcBench::Stub> stub(channel);
  GrpcMessage request;
  GrpcMessage reply;
  while (lane.Begin()) {
    if (config.pattern == Pattern::kReconnect) stub.emplace(Connect(config));
    grpc::ClientContext context;
    lane.Fill(request.mutable_data());
    Check(stub->Echo(&context, request, &reply));
    lane.End(reply.data());
  }
}

std::vector<Channel> ConnectLanes(const Config& config, std::span<const Lane> lanes) {
  const int count = config.settings.at("channels") == "own" ? config.in_flight : config.connections;
  std::vector<Channel> channels;
  for (const Lane& lane : lanes) {
    const bool is_new = lane.is_bystander() ? config.pattern == Pattern::kBesideApart : lane.index() < count;
    channels.push_back(is_new ? Connect(config) : channels[lane.index() % count]);
    const auto deadline = std::chrono::system_clock::now() + std::chrono::seconds(10);
    if (!channels.back()->WaitForConnected(deadline)) Fail("a channel did not connect");
  }
  return channels;
}

void Call(const Config& config, std::span<Lane> lanes) {
  const bool sync = config.settings.at("client") == "sync";
  if (sync && (config.async || config.method != Method::kEcho)) Fail("--client=sync is only for blocking echoes");
  if (!sync && config.pattern == Pattern::kReconnect) Fail("--pattern=reconnect needs --client=sync");

  const std::vector<Channel> channels = ConnectLanes(config, lanes);
  if (config.stream) {
    return RunOnThreads(lanes, lanes.size(),
                        [&](std::span<Lane> own) { CallOnStream(config, channels[own[0].index()], own[0]); });
  }
  const auto through_queue = [&](std::span<Lane> share) {
    WithRpc(share.front().method(), [&]<typename Rpc>(Rpc) { CallThroughQueue<Rpc>(config, channels, share); });
  };
  RunCallers(
      config, lanes,
      [&](Lane& lane) {
        sync ? EchoThroughSyncStub(config, channels[lane.index()], lane) : through_queue({&lane, 1});
      },
      [&](std::span<Lane> all) { RunOnThreads(all, std::stoul(config.settings.at("client-threads")), through_queue); });
}

}  // namespace
}  // namespace krpc_bench

int main(int argc, char** argv) {
  // An Abseil built without NDEBUG tracks the order of every lock that gRPC takes.
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
  return krpc_bench::Main(
      argc, argv,
      {{{"server-threads",
         {"1", "2", "each"},
         "Completion queues with a thread each, or one with a thread for each call"},
        {"client-threads", {"1", "2"}, "Completion queues with a thread each, for --async"},
        {"client", {"queue", "sync"}, "Call through a completion queue, or the blocking stub"},
        {"channels", {"shared", "own"}, "One connection, or one for each call in flight"},
        {"windows", {"default", "large"}, "HTTP/2 windows and frames: adaptive, or fixed and large"},
        {"writes", {"prompt", "buffered"}, "Whether a stream's message may wait for others, however long"}},
       krpc_bench::Serve,
       krpc_bench::Call,
       /*has_tls=*/true,
       /*setups=*/nullptr,
       /*has_streams=*/true});
}
