// Links and calls generated code. Each handler answers with the names under which its call arrived.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <future>
#include <memory>
#include <string>

#include "case.proxy.h"
#include "case.service.h"
#include "keyword_methods/case.proxy.h"
#include "keyword_methods/case.service.h"
#include "no_package/case.proxy.h"
#include "no_package/case.service.h"
#include "served.h"

namespace {

std::string WireName(const krpc::RpcContext* context) { return context->service_name() + "/" + context->method_name(); }

class Pinger final : public PingerIf {
 public:
  void Ping(const PingRequest* request, PingReply* response, krpc::RpcContext* context) override {
    response->set_text(WireName(context) + " " + request->text());
    context->RespondSuccess();
  }
};

krpc::Task<> AwaitPing(const PingerProxy& proxy, const PingRequest& request, std::string& text) {
  const krpc::Result<PingReply> reply = co_await proxy.PingAsync(request);
  text = reply.ok() ? reply->text() : reply.status().ToString();
}

TEST(GeneratedCalls, AllFourFormsReachAServiceWithNoPackage) {
  Served<Pinger> served;
  const PingerProxy proxy(served.client, served.server.address());
  PingRequest request;
  request.set_text("hello");
  const std::string expected = "Pinger/Ping hello";

  const krpc::Result<PingReply> result = proxy.Ping(request);
  ASSERT_TRUE(result.ok()) << result.status();
  EXPECT_EQ(result->text(), expected);

  std::string awaited;
  krpc::SyncWait(AwaitPing(proxy, request, awaited));
  EXPECT_EQ(awaited, expected);

  PingReply reply;
  krpc::RpcController controller;
  ASSERT_TRUE(proxy.Ping(request, &reply, &controller).ok());
  EXPECT_EQ(reply.text(), expected);

  reply.Clear();
  controller.Reset();
  auto done = std::make_shared<std::promise<void>>();
  std::future<void> finished = done->get_future();
  proxy.PingAsync(request, &reply, &controller, [done] { done->set_value(); });
  finished.wait();
  EXPECT_EQ(reply.text(), expected);
}

class Directory final : public accounts::DirectoryIf {
 public:
  void register_(const accounts::Account*, accounts::Outcome*, krpc::RpcContext* context) override {
    Answer("register_", context);
  }
  void delete_(const accounts::Account*, accounts::Outcome*, krpc::RpcContext* context) override {
    Answer("delete_", context);
  }
  void export_(const accounts::Account*, accounts::Outcome*, krpc::RpcContext* context) override {
    Answer("export_", context);
  }

 private:
  // An Outcome holds no text, so the names travel in an error.
  static void Answer(const std::string& handler, krpc::RpcContext* context) {
    context->RespondFailure(krpc::Status::Aborted(WireName(context) + " ran " + handler));
  }
};

TEST(GeneratedCalls, KeywordMethodsKeepTheirNamesOnTheWire) {
  using testing::HasSubstr;
  Served<Directory> served;
  const accounts::DirectoryProxy proxy(served.client, served.server.address());
  EXPECT_THAT(proxy.register_({}).status().ToString(), HasSubstr("accounts.Directory/register ran register_"));
  EXPECT_THAT(proxy.delete_({}).status().ToString(), HasSubstr("accounts.Directory/delete ran delete_"));
  EXPECT_THAT(proxy.export_({}).status().ToString(), HasSubstr("accounts.Directory/export ran export_"));
}

class Checkout final : public shop::CheckoutIf {
 public:
  void Place(const shopping::Cart* request, shop::types::Order* response, krpc::RpcContext* context) override {
    EXPECT_EQ(WireName(context), "shop.Checkout/Place");
    response->set_id(request->items_size());
    context->RespondSuccess();
  }
  void Upgrade(const shop::Order* request, shop::types::Receipt* response, krpc::RpcContext* context) override {
    EXPECT_EQ(WireName(context), "shop.Checkout/Upgrade");
    response->set_cents(std::stoi(request->legacy_id()));
    context->RespondSuccess();
  }
};

TEST(GeneratedCalls, RelatedPackagesGetTheRightTypes) {
  Served<Checkout> served;
  const shop::CheckoutProxy proxy(served.client, served.server.address());
  shopping::Cart cart;
  cart.add_items("tea");
  cart.add_items("milk");
  const krpc::Result<shop::types::Order> placed = proxy.Place(cart);
  ASSERT_TRUE(placed.ok()) << placed.status();
  EXPECT_EQ(placed->id(), 2);

  shop::Order legacy;
  legacy.set_legacy_id("42");
  const krpc::Result<shop::types::Receipt> receipt = proxy.Upgrade(legacy);
  ASSERT_TRUE(receipt.ok()) << receipt.status();
  EXPECT_EQ(receipt->cents(), 42);
}

}  // namespace
