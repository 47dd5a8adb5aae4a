// Carries W3C trace context through a chain of calls with interceptors, as docs/rpc/interceptors.md shows it.

#include <krpc/client.h>
#include <krpc/server.h>

#include <chrono>
#include <iostream>
#include <memory>
#include <mutex>
#include <optional>
#include <random>
#include <string>
#include <tuple>
#include <vector>

#include "calculator.proxy.h"
#include "calculator.service.h"

namespace {

std::string RandomHex(size_t digits) {
  std::random_device random;
  std::string hex;
  while (hex.size() < digits) hex += "0123456789abcdef"[random() % 16];
  return hex;
}

// A traceparent is VERSION-TRACE-SPAN-FLAGS. A call is a new span of its parent's trace, or begins a trace.
std::string ChildOf(const std::string* parent) {
  const bool valid = parent != nullptr && parent->size() == 55 && parent->starts_with("00-") &&
                     parent->find_first_not_of("0123456789abcdef-") == std::string::npos;
  if (!valid) return "00-" + RandomHex(32) + "-" + RandomHex(16) + "-01";
  return parent->substr(0, 36) + RandomHex(16) + parent->substr(52);
}

krpc::Status StartSpan(krpc::OutgoingCall& call) {
  const std::string span = ChildOf(krpc::FindMetadata(call.metadata, "traceparent"));
  std::erase_if(call.metadata, [](const krpc::MetadataEntry& entry) { return entry.key == "traceparent"; });
  call.metadata.push_back({"traceparent", span});
  call.observers.emplace_back(
      [span](const krpc::Status& outcome) { std::cout << span + " " + outcome.ToString() + "\n"; });
  return krpc::Status::OK();
}

struct Stamp {
  std::string request_id;
  std::chrono::steady_clock::time_point began;
};

krpc::Status StampAnswer(krpc::IncomingCall& call) {
  call.context.SetState(Stamp{RandomHex(16), std::chrono::steady_clock::now()});
  call.finishers.emplace_back([](krpc::RpcContext& context, const krpc::Status& /*outcome*/) {
    const auto taken = std::chrono::steady_clock::now() - context.state<Stamp>()->began;
    std::ignore = context.SetResponseMetadata("micros", std::to_string(taken / std::chrono::microseconds(1)));
  });
  return call.context.SetResponseMetadata("request-id", call.context.state<Stamp>()->request_id);
}

// Counts `x` down to 0 by calling itself.
class Calculator final : public demo::CalculatorServiceIf {
 public:
  void Add(const demo::AddRequest* request, demo::AddResponse* response, krpc::RpcContext* context) override {
    response->set_sum(request->y());
    if (request->x() == 0) return context->RespondSuccess();
    demo::AddRequest next;
    next.set_x(request->x() - 1);
    next.set_y(request->y() + 1);
    const auto reply = self->Add(next, {.metadata = context->metadata(), .stop_token = &context->stop_token()});
    if (!reply.ok()) return context->RespondFailure(reply.status());
    *response = *reply;
    context->RespondSuccess();
  }

  std::optional<demo::CalculatorServiceProxy> self;
};

}  // namespace

int main() {
  std::mutex mutex;
  std::vector<std::string> spans;
  const auto note_span = [&](krpc::IncomingCall& call) {
    const std::string* span = krpc::FindMetadata(call.context.metadata(), "traceparent");
    if (span == nullptr) return krpc::Status::InvalidArgument("every call must be traced");
    const std::lock_guard lock(mutex);
    spans.push_back(*span);
    return krpc::Status::OK();
  };
  krpc::Client client({.interceptors = {StartSpan}});
  krpc::Server server({.interceptors = {note_span, StampAnswer}});

  if (!server.Bind("127.0.0.1:0").ok()) return 1;
  const auto calculator = std::make_shared<Calculator>();
  calculator->self.emplace(client, server.address());
  server.AddService(calculator);
  if (!server.Start().ok()) return 1;

  demo::AddRequest request;
  request.set_x(2);
  std::vector<krpc::MetadataEntry> stamps;
  const auto reply = calculator->self->Add(request, {.response_metadata = &stamps});
  const bool one_trace = spans.size() == 3 && spans[0].substr(0, 36) == spans[2].substr(0, 36) && spans[0] != spans[2];
  return reply.ok() && reply->sum() == 2 && one_trace && stamps.size() == 2 ? 0 : 1;
}
