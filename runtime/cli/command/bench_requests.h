#pragma once

#include <krpc/result.h>

#include <cstdint>
#include <random>
#include <span>
#include <string>
#include <vector>

#include "commands.h"
#include "prepared_call.h"
#include "request_template.h"
#include "schema.h"

namespace krpc::cli {

// What each call of `krpc bench` sends: one request or, to a method that takes a stream, any number.
// It must not outlive its call or schema.
class BenchRequests {
 public:
  // Reads and checks them all. A template is checked by filling it in once.
  static Result<BenchRequests> Read(const PreparedCall& call, Schema& schema, const CallFlags& flags,
                                    const BenchFlags& load);

  bool are_templates() const { return !templates_.empty(); }

  // Without templates: those of call `number`. Any thread may call it.
  std::span<const AnyMessage> Of(uint64_t number) const { return ShareOf(std::span(messages_), number); }

  // With templates: the same, made now. It may block, to learn a type from the server.
  Result<std::vector<AnyMessage>> Make(uint64_t number);

 private:
  BenchRequests(const PreparedCall& call, Schema& schema) : call_(&call), schema_(&schema) {}

  Status AddTemplate(const std::string& text);

  // A stream is sent them all, and other calls take them in turn.
  template <typename T>
  std::span<T> ShareOf(std::span<T> all, uint64_t number) const {
    return call_->method().client_streaming() ? all : all.subspan(number % all.size(), 1);
  }

  const PreparedCall* call_;
  Schema* schema_;
  std::vector<AnyMessage> messages_;
  std::vector<RequestTemplate> templates_;
  std::mt19937_64 random_{std::random_device()()};
};

}  // namespace krpc::cli
