// HTTP/1.1, by Boost.Beast. It has one exchange at a time, and an answer is whole when it is given.
#include <boost/beast/http/buffer_body.hpp>
#include <boost/beast/http/empty_body.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/write.hpp>

#include <algorithm>
#include <array>
#include <optional>
#include <sstream>
#include <utility>

#include "base/text.h"
#include "exchange.h"
#include "fields.h"
#include "framing.h"

namespace krpc::http {
namespace {

namespace beast = boost::beast::http;

constexpr size_t kMostOutputBytes = size_t{128} << 10;

std::string_view View(boost::beast::string_view text) { return {text.data(), text.size()}; }

class Http1 final : public Framing {
 public:
  explicit Http1(Opener opener) : opener_(std::move(opener)) {}

  Status Receive(std::string_view input) override {
    if (!is_done_) input_ += input;
    Parse();
    return {};
  }

  Status Produce(std::string& output) override {
    output += std::exchange(head_, {});
    if (!has_answer_) return {};
    const size_t size = std::min(exchange_->outbox.size(), kMostOutputBytes);
    exchange_->outbox.MoveTo(output, size);
    exchange_->OnSent(size);
    if (exchange_->outbox.size() > 0) return {};
    EndExchange();
    is_done_ = is_last_;
    Parse();
    return {};
  }

  // It reads on behind a whole request, to hear if the caller leaves.
  bool wants_input() const override { return unconsumed_ < kBodyWindow && input_.size() <= kMostFieldBytes; }
  bool is_done() const override { return head_.empty() && (is_done_ || (is_last_ && exchange_ == nullptr)); }

  void Respond(Exchange& exchange, std::string_view fields, bool /*has_body*/) override {
    if (is_done_) return;
    // What is left of a request that was refused could be taken for the next.
    const bool is_head = parser_->get().method() == beast::verb::head;
    is_last_ |= !parser_->is_done() || !parser_->get().keep_alive() || parser_->get().version() < 11 || is_head;
    beast::response<beast::empty_body> response;
    ForEachField(fields, [&response](std::string_view name, std::string_view value) {
      name == ":status" ? response.result(static_cast<unsigned>(ParseNumber(value).value_or(500)))
                        : response.insert(name.data(), value.data());
    });
    if (is_last_) response.keep_alive(false);
    response.content_length(exchange.outbox.size());
    AddHead(response);
    has_answer_ = true;
  }

  void Resume(Exchange& /*exchange*/) override {}
  void Consume(Exchange& /*exchange*/, size_t bytes) override { unconsumed_ -= bytes; }
  void Cancel(Exchange& /*exchange*/) override { is_done_ = true; }
  void Leave(bool /*at_once*/) override { is_last_ = true; }

 private:
  void AddHead(const beast::response<beast::empty_body>& response) {
    std::ostringstream text;
    text << response.base();
    head_ += text.str();
  }

  void Parse() {
    std::string_view rest = input_;
    while (!rest.empty() && !is_done_ && !has_answer_ && !(parser_ && parser_->is_done()) && ParseSome(rest)) {
    }
    input_ = std::string(is_done_ ? "" : rest);
  }

  // False if it needs more.
  bool ParseSome(std::string_view& input) {
    if (!parser_) {
      parser_.emplace();
      parser_->header_limit(kMostFieldBytes);
      parser_->body_limit(UINT64_MAX);  // The exchange has the limit, and can say what it is.
      exchange_ = &opener_();
    }
    std::array<char, size_t{16} << 10> body;
    parser_->get().body().data = body.data();
    parser_->get().body().size = body.size();
    const bool had_head = parser_->is_header_done();
    boost::beast::error_code error;
    // Beast bounds neither the extensions of a chunk nor the trailers.
    const std::string_view given = input.substr(0, kMostFieldBytes + 1);
    const size_t taken = parser_->put(boost::asio::const_buffer(given.data(), given.size()), error);
    input.remove_prefix(taken);
    const bool needs_more = error == beast::error::need_more;
    if (error == beast::error::header_limit || (needs_more && taken == 0 && given.size() > kMostFieldBytes)) {
      return Reject(beast::status::request_header_fields_too_large);
    }
    if (error && !needs_more && error != beast::error::need_buffer) return Reject(beast::status::bad_request);
    if (!had_head && parser_->is_header_done()) {
      // Where such a body ends is a matter of opinion, and a proxy's may differ.
      if (parser_->get().count(beast::field::transfer_encoding) > 0 && !parser_->chunked()) {
        return Reject(beast::status::bad_request);
      }
      PassHead();
    }
    if (const size_t size = body.size() - parser_->get().body().size; size > 0) {
      unconsumed_ += size;
      exchange_->OnData({body.data(), size});
    }
    if (parser_->is_done()) {
      unconsumed_ = 0;
      exchange_->OnEnd();
    }
    return !needs_more || taken > 0;
  }

  void PassHead() {
    const auto& request = parser_->get();
    exchange_->OnField(":method", View(request.method_string()));
    exchange_->OnField(":path", View(request.target()));
    for (const auto& field : request)
      exchange_->OnField(internal::LowerCase(View(field.name_string())), View(field.value()));
    if (internal::LowerCase(View(request[beast::field::expect])) == "100-continue")
      AddHead({beast::status::continue_, 11});
    exchange_->OnFieldsEnd();
  }

  bool Reject(beast::status status) {
    beast::response<beast::empty_body> response(status, 11);
    response.keep_alive(false);
    response.content_length(0);
    AddHead(response);
    EndExchange();
    is_done_ = true;
    return false;
  }

  void EndExchange() {
    parser_.reset();
    has_answer_ = false;
    unconsumed_ = 0;
    std::exchange(exchange_, nullptr)->OnClosed(0);
  }

  const Opener opener_;
  std::string input_;
  std::string head_;  // To send.
  std::optional<beast::request_parser<beast::buffer_body>> parser_;
  Exchange* exchange_ = nullptr;
  size_t unconsumed_ = 0;
  bool has_answer_ = false;
  bool is_last_ = false;
  bool is_done_ = false;
};

}  // namespace

std::unique_ptr<Framing> ServeHttp1(Framing::Opener opener) { return std::make_unique<Http1>(std::move(opener)); }

}  // namespace krpc::http
