#pragma once

#include <krpc/status.h>

#include <cstddef>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

namespace krpc::http {

class Exchange;

// For one connection.
inline constexpr size_t kMostExchanges = 1024;
// What a peer may send of one body before we have consumed any.
inline constexpr size_t kBodyWindow = size_t{1} << 20;

// A version of HTTP, as bytes in and bytes out. Only Receive and Produce call the exchanges, which may call the rest.
class Framing {
 public:
  // Makes the exchange for a request that begins.
  using Opener = std::function<Exchange&()>;

  virtual ~Framing() = default;

  // After a failure of either, neither may be called.
  virtual Status Receive(std::string_view input) = 0;
  // Appends some of what there is to send.
  virtual Status Produce(std::string& output) = 0;

  virtual bool wants_input() const = 0;
  // Whether it has said all that it ever will.
  virtual bool is_done() const = 0;

  // `fields` begin with ":status". With `has_body`, what is in the exchange's outbox follows.
  virtual void Respond(Exchange& exchange, std::string_view fields, bool has_body) = 0;
  // The outbox has more, or has ended.
  virtual void Resume(Exchange& exchange) = 0;
  // Lets the peer send so much more of its body.
  virtual void Consume(Exchange& exchange, size_t bytes) = 0;
  virtual void Cancel(Exchange& exchange) = 0;

  // Takes no more requests, once those that may have set out have come or else `at_once`, and is done after the last.
  virtual void Leave(bool at_once) = 0;
};

// A server's side.
std::unique_ptr<Framing> ServeHttp1(Framing::Opener opener);

}  // namespace krpc::http
