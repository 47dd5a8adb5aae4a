// Many streams at once through cuts, stalls, cancels and drains, with every message compared. KRPC_SEED and
// KRPC_STREAMS choose others, and more. The seed fixes what each stream does and the order of the faults, but not how
// threads meet.
#include <krpc/stats.h>
#include <krpc/testing/network.h>

#include <cstdlib>
#include <map>
#include <mutex>
#include <random>
#include <thread>

#include "pipes_fixture.h"

namespace krpc::test {
namespace {

uint64_t Setting(const char* name, uint64_t otherwise) {
  const char* const value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): nothing sets one.
  return value != nullptr ? std::stoull(value) : otherwise;
}

// The messages that go one way. Both sides make the same from one seed.
class Sequence {
 public:
  explicit Sequence(uint64_t seed) : random_(seed), length_(random_() % 4 == 0 ? random_() % 3 : random_() % 150) {}

  bool is_over() const { return position_ == length_; }
  uint64_t position() const { return position_; }

  std::pair<Item, std::vector<Sidecar>> Take() {
    std::pair<Item, std::vector<Sidecar>> message;
    message.first.set_number(static_cast<int64_t>(position_++));
    message.first.set_text(std::string(Bytes().view()));
    while (random_() % 12 == 0) message.second.push_back(Bytes());
    return message;
  }

  // The caller may not see the end before the last message.
  void Expect(const Next& next, const std::vector<Sidecar>& sidecars) {
    if (!next.ok()) return;
    ASSERT_EQ(next->has_value(), !is_over()) << "at message " << position_ << " of " << length_;
    if (!*next) return;
    const auto [item, beside] = Take();
    EXPECT_EQ((*next)->number(), item.number());
    EXPECT_TRUE((*next)->text() == item.text());
    EXPECT_TRUE(std::ranges::equal(sidecars, beside, {}, &Sidecar::view, &Sidecar::view));
  }

 private:
  Sidecar Bytes() {
    static const Sidecar kAll = Sidecar::FromString(Pattern(1 << 20));
    const size_t size = random_() % (size_t{2} << (random_() % 30 == 0 ? 17 : random_() % 11));
    return kAll.Slice(random_() % (kAll.size() / 2), size);
  }

  std::mt19937_64 random_;
  const uint64_t length_;
  uint64_t position_ = 0;
};

// What one side of a stream does. It may give up at some message.
class Player {
 public:
  Player(uint64_t seed, bool is_client)
      : outgoing_(2 * seed + is_client), incoming_(2 * seed + !is_client), blocks_(is_client && seed % 2 == 0) {
    std::mt19937_64 random(~(2 * seed + is_client));
    if (random() % 8 == 0) (random() % 2 == 0 ? cancels_write_ : cancels_read_) = random() % 60;
  }

  bool blocks() const { return blocks_; }

  template <typename End>
  Task<Status> WriteAll(End& out) {
    while (!outgoing_.is_over()) {
      if (outgoing_.position() == cancels_write_) out.Cancel();
      const auto message = outgoing_.Take();
      Status written = blocks_ ? out.Write(message.first, message.second) : Status();
      if (!blocks_) written = co_await out.WriteAsync(message.first, message.second);
      KRPC_CO_RETURN_IF_ERROR(written);
    }
    if constexpr (requires { out.Close(); }) out.Close();
    co_return Status::OK();
  }

  Task<Status> ReadAll(Reader<Item>& in) {
    for (std::vector<Sidecar> sidecars;;) {
      if (incoming_.position() == cancels_read_) in.Cancel(Status::IOError("on purpose"));
      Next next = blocks_ ? in.Next(&sidecars) : std::optional<Item>();
      if (!blocks_) next = co_await in.NextAsync(&sidecars);
      incoming_.Expect(next, sidecars);
      if (!next.ok() || !*next) co_return next.status();
    }
  }

  Task<Status> Exchange(Reader<Item>& in, Writer<Item>& out) {
    if (!blocks_) {
      const auto outcomes = co_await WhenAll(ReadAll(in), WriteAll(out));
      KRPC_CO_RETURN_IF_ERROR(std::get<0>(outcomes));
      co_return std::get<1>(outcomes);
    }
    const std::jthread writer([&] { std::ignore = SyncWait(WriteAll(out)); });
    co_return co_await ReadAll(in);
  }

 private:
  Sequence outgoing_;
  Sequence incoming_;
  const bool blocks_;
  uint64_t cancels_write_ = UINT64_MAX;
  uint64_t cancels_read_ = UINT64_MAX;
};

class SeededStreams : public testing::Test {
 protected:
  // Its handlers swallow some failures, which their callers must see all the same.
  std::unique_ptr<Server> StartServer() {
    const auto service = std::make_shared<PipesService>();
    const auto seed_of = [](RpcContext* context) { return std::stoull(*FindMetadata(context->metadata(), "seed")); };
    const auto careless = [](uint64_t seed, const Status& status) { return seed % 5 == 0 ? Status::OK() : status; };
    service->down = [=](const Item*, Writer<Item> out, RpcContext* context) -> Task<Status> {
      Player player(seed_of(context), /*is_client=*/false);
      const Status status = co_await player.WriteAll(out);
      co_return careless(seed_of(context), status);
    };
    service->up = [=, this](Reader<Item> in, Item*, RpcContext* context) -> Task<Status> {
      Player player(seed_of(context), /*is_client=*/false);
      const Status status = co_await player.ReadAll(in);
      co_return careless(seed_of(context), NoteRead(seed_of(context), status));
    };
    service->both = [=, this](Reader<Item> in, Writer<Item> out, RpcContext* context) -> Task<Status> {
      Player player(seed_of(context), /*is_client=*/false);
      const Status status = co_await player.Exchange(in, out);
      co_return careless(seed_of(context), NoteRead(seed_of(context), status));
    };
    auto server = std::make_unique<Server>();
    server->AddService(service);
    EXPECT_TRUE(Succeeded(server->Start(*network_.ListenAddress("server:1"))));
    return server;
  }

  Status NoteRead(uint64_t seed, const Status& status) {
    const std::lock_guard lock(mutex_);
    EXPECT_TRUE(read_whole_.emplace(seed, status.ok()).second) << "it ran twice";
    return status;
  }

  Task<Status> Play(const PipesProxy& pipes, uint64_t seed) {
    Player player(seed, /*is_client=*/true);
    const std::vector<MetadataEntry> metadata = {{"seed", std::to_string(seed)}};
    const CallOptions options{.metadata = metadata};
    if (seed % 3 == 0) {
      Reader<Item> in = pipes.Down({}, options);
      co_return co_await player.ReadAll(in);
    }
    if (seed % 3 == 1) {
      Upload<Item, Item> upload = pipes.Up(options);
      std::ignore = co_await player.WriteAll(upload);
      const Result<Item> response = co_await upload.FinishAsync();
      KRPC_CO_RETURN_IF_ERROR(response.status());
    } else {
      Duplex<Item, Item> stream = pipes.Both(options);
      KRPC_CO_RETURN_IF_ERROR(co_await player.Exchange(stream.reader, stream.writer));
    }
    const std::lock_guard lock(mutex_);
    EXPECT_TRUE(read_whole_[seed]) << "stream " << seed << " ended well, and its handler had not read it all";
    co_return Status::OK();
  }

  krpc::testing::Network network_{{.max_held_bytes = 256 << 10}};
  std::mutex mutex_;
  std::map<uint64_t, bool> read_whole_;
};

TEST_F(SeededStreams, DeliverEveryMessageOrFail) {
  const uint64_t seed = Setting("KRPC_SEED", 1);
  const uint64_t streams = Setting("KRPC_STREAMS", 400);
  constexpr uint64_t kStreamsPerFault = 12;
  std::unique_ptr<Server> server = StartServer();
  Client client({.resolver = network_.ResolverFor("client")});
  const PipesProxy pipes(client, "server:1", {.retry = RetryPolicy{.max_attempts = 20, .max_backoff = 50ms}});

  std::atomic<uint64_t> next = 0;
  std::atomic<uint64_t> succeeded = 0;
  Mailbox<bool> ended;
  std::vector<std::jthread> callers(8);
  for (std::jthread& caller : callers) {
    caller = std::jthread([&] {
      for (uint64_t i = 0; (i = next++) < streams; ended.Push(true))
        succeeded += SyncWait(Play(pipes, seed * streams + i)).ok();
    });
  }

  std::mt19937_64 random(seed);
  for (uint64_t i = 1; i <= streams; ++i) {
    ended.Pop();
    if (i % kStreamsPerFault != 0) continue;
    const bool is_upward = random() % 2 == 0;
    const krpc::testing::Nodes from = {is_upward ? "client" : "server"};
    const krpc::testing::Nodes to = {is_upward ? "server" : "client"};
    switch (random() % 6) {
      case 0:
        network_.CutBytes(from, to, random() % 300'000);
        break;
      case 1:
        server->Shutdown(random() % 2 == 0 ? 0s : 5s);
        server = nullptr;
        server = StartServer();
        break;
      default: {
        const krpc::testing::Rule stall = network_.PartitionOneWay(from, to);
        std::ignore = stall.WaitForHits(2, 10ms);
        stall.Remove();
      }
    }
  }
  callers.clear();
  EXPECT_GT(succeeded, streams / 4);
  EXPECT_LT(succeeded, streams);
  network_.Heal();
  WaitUntil("the server holds nothing", [&] {
    const ServerStats stats = server->GetStats();
    return stats.open_calls == 0 && stats.memory_bytes == 0;
  });
  EXPECT_EQ(client.GetStats().calls_in_flight, 0U);
}

}  // namespace
}  // namespace krpc::test
