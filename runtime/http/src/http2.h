#pragma once

#include <nghttp2/nghttp2.h>

#include <vector>

#include "framing.h"
#include "io/openssl.h"

namespace krpc::http {

// HTTP/2, by nghttp2.
class Http2 final : public Framing {
 public:
  // With no `opener` it is a client.
  explicit Http2(Opener opener = nullptr);

  Status Receive(std::string_view input) override;
  Status Produce(std::string& output) override;
  bool wants_input() const override;
  bool is_done() const override;
  void Respond(Exchange& exchange, std::string_view fields, bool has_body) override;
  void Resume(Exchange& exchange) override;
  void Consume(Exchange& exchange, size_t bytes) override;
  void Cancel(Exchange& exchange) override;
  void Leave(bool at_once) override;

  // For a client.

  // The exchange's outbox follows. False if the connection can take no more requests.
  bool Request(Exchange& exchange, std::string_view fields);
  bool has_heard_settings() const { return has_heard_settings_; }
  // False once the server has said so, or stream ids are running out.
  bool takes_requests() const;

 private:
  struct Callbacks;

  nghttp2_session* session() const { return session_.get(); }
  // The result lasts until the next call.
  std::vector<nghttp2_nv>& List(std::string_view fields);

  const Opener opener_;
  internal::Owned<nghttp2_session, nghttp2_session_del> session_;
  std::vector<nghttp2_nv> list_;
  std::string* output_ = nullptr;  // During Produce.
  size_t field_bytes_ = 0;         // Of the block that is arriving.
  bool has_heard_settings_ = false;
  bool has_heard_goaway_ = false;
  bool has_given_notice_ = false;
  bool has_left_ = false;
};

}  // namespace krpc::http
