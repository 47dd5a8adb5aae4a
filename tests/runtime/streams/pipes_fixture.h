#pragma once

#include <gmock/gmock.h>
#include <krpc/coroutines.h>

#include <atomic>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "pipes.proxy.h"
#include "pipes.service.h"
#include "support/fixture.h"

namespace krpc::test {

using Next = Result<std::optional<Item>>;

inline Item ItemOf(int64_t number, std::string text = {}) {
  Item item;
  item.set_number(number);
  if (!text.empty()) item.set_text(std::move(text));
  return item;
}

// The number of a message, "end", or the failure.
inline std::string Shown(const Next& next) {
  if (!next.ok()) return next.status().ToString();
  return *next ? std::to_string((*next)->number()) : "end";
}

// Reads numbers that count up from `first`, and gives how the stream ended. `count` gets how many there were.
inline Status ReadInOrder(Reader<Item>& in, int64_t* count, int64_t first = 0) {
  for (*count = 0;; ++*count) {
    const Next next = in.Next();
    if (!next.ok() || !*next) return next.status();
    if ((*next)->number() != first + *count) return Status::Corruption("out of order: " + Shown(next));
  }
}

template <typename Message>
Task<Status> MirrorAll(Reader<Message> in, Writer<Message> out, RpcContext* /*context*/) {
  for (std::vector<Sidecar> sidecars;;) {
    const Result<std::optional<Message>> next = co_await in.NextAsync(&sidecars);
    if (!next.ok() || !*next) co_return next.status();
    KRPC_CO_RETURN_IF_ERROR(co_await out.WriteAsync(**next, sidecars));
  }
}

// For a raw peer.
inline std::string OpeningFrame(int call_id, std::string_view method, int streaming, std::string_view request = {}) {
  return Frame(Field(3, call_id) + Field(6, Field(1, "krpc.test.Pipes") + Field(2, method)) + Field(1010, streaming),
               request);
}

// Set its handlers before the server starts.
class PipesService final : public UnimplementedPipes {
 public:
  Task<Status> Down(const Item* request, Writer<Item> out, RpcContext* context) override {
    return Report(down(request, std::move(out), context));
  }
  Task<Status> Up(Reader<Item> in, Item* response, RpcContext* context) override {
    return Report(up(std::move(in), response, context));
  }
  Task<Status> Both(Reader<Item> in, Writer<Item> out, RpcContext* context) override {
    return Report(both(std::move(in), std::move(out), context));
  }
  Task<Status> Wholes(Reader<Whole> in, Writer<Whole> out, RpcContext* context) override {
    return MirrorAll(std::move(in), std::move(out), context);
  }
  void Once(const Item* request, Item* response, RpcContext* context) override {
    *response = *request;
    if (request->text() != "hold") return context->RespondSuccess();
    context->TakeHandle().Run([this, context]() -> Task<Status> {
      started.Push({});
      std::ignore = co_await WithStopToken(context->drain_token(), never.Wait());
      co_return Status::OK();
    });
  }
  bool Authorize(const google::protobuf::Message*, google::protobuf::Message*, RpcContext* context) override {
    return FindMetadata(context->metadata(), "refuse") == nullptr;
  }

  // Gives as many numbers from 0 as the request says, each with its text.
  std::function<Task<Status>(const Item*, Writer<Item>, RpcContext*)> down =
      [this](const Item* request, Writer<Item> out, RpcContext*) -> Task<Status> {
    for (Item item = ItemOf(0, request->text()); item.number() < request->number();
         item.set_number(item.number() + 1)) {
      KRPC_CO_RETURN_IF_ERROR(co_await out.WriteAsync(item));
      ++written;
    }
    co_return Status::OK();
  };
  // Gives the sum.
  std::function<Task<Status>(Reader<Item>, Item*, RpcContext*)> up = [](Reader<Item> in, Item* sum,
                                                                        RpcContext*) -> Task<Status> {
    while (true) {
      const Next next = co_await in.NextAsync();
      if (!next.ok() || !*next) co_return next.status();
      sum->set_number(sum->number() + (*next)->number());
    }
  };
  std::function<Task<Status>(Reader<Item>, Writer<Item>, RpcContext*)> both = MirrorAll<Item>;

  Mailbox<Status> started;
  Mailbox<Status> ended;  // What the three handlers returned.
  std::atomic<int64_t> written = 0;
  Event go;
  Event never;

 private:
  Task<Status> Report(Task<Status> handler) {
    started.Push({});
    const Status status = co_await handler;
    ended.Push(status);
    co_return status;
  }
};

class PipesTest : public RpcTest {
 protected:
  void TearDown() override {
    pipes_service_->go.Set();
    RpcTest::TearDown();
  }

  void StartPipes() {
    server_ = NewServer();
    server_->AddService(pipes_service_, pipes_options_);
    ASSERT_TRUE(Succeeded(server_->Start("127.0.0.1:0")));
    StartClient(server_->address());
    pipes_.emplace(*client_, server_->address(), proxy_options_);
  }

  // Returns once the handler has its first message, and has given it back.
  Duplex<Item, Item> OpenMirror(const CallOptions& options = {}) {
    Duplex<Item, Item> stream = pipes_->Both(options);
    EXPECT_TRUE(Succeeded(stream.writer.Write(ItemOf(-1))));
    EXPECT_EQ(Shown(stream.reader.Next()), "-1");
    return stream;
  }

  const std::shared_ptr<PipesService> pipes_service_ = std::make_shared<PipesService>();
  PipesService& handlers_ = *pipes_service_;
  ServiceOptions pipes_options_;
  std::optional<PipesProxy> pipes_;
};

}  // namespace krpc::test
