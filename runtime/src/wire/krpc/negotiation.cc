#include "wire/krpc/negotiation.h"

#include <algorithm>
#include <array>
#include <utility>

namespace krpc::internal {

Status Negotiation::Feed(std::string_view bytes) {
  KRPC_RETURN_IF_ERROR(AddInput(bytes));
  while (!input_.empty() && !done() && !has_blocking_step()) {
    const bool was_encrypted = encrypted_;
    std::string_view rest = input_;
    KRPC_RETURN_IF_ERROR(Consume(rest));
    input_.erase(0, input_.size() - rest.size());
    // The last clear frame and the first records can arrive together.
    if (encrypted_ && !was_encrypted) KRPC_RETURN_IF_ERROR(AddInput(std::exchange(input_, {})));
  }
  return {};
}

Status Negotiation::RunBlockingStep() {
  KRPC_RETURN_IF_ERROR(std::exchange(blocking_step_, nullptr)());
  return Feed({});
}

Negotiation::Outcome Negotiation::TakeOutcome() { return {encrypted_ ? std::move(tls_) : nullptr, std::move(input_)}; }

bool Negotiation::Lists(const wire::Negotiate& message, wire::Negotiate::Feature feature) {
  return std::ranges::count(message.supported_features(), feature) > 0;
}

Status Negotiation::ExpectStep(const wire::Negotiate& message, wire::Negotiate::Step step) {
  if (message.step() == step) return {};
  return Status::NotAuthorized("step " + wire::Negotiate::Step_Name(message.step()) + " was sent in place of " +
                               wire::Negotiate::Step_Name(step));
}

wire::Negotiate Negotiation::NewMessage(wire::Negotiate::Step step) {
  wire::Negotiate message;
  message.set_step(step);
  return message;
}

Status Negotiation::StartTls(const TlsContext& context, const TlsSession::Settings& settings) {
  Result<std::unique_ptr<TlsSession>> session = TlsSession::Create(context, settings);
  if (session.ok()) tls_ = std::move(*session);
  return session.status();
}

// Each frame gets records of its own: Kudu does not notice a call that shares one with the connection context.
Status Negotiation::SendBytes(std::string_view bytes) {
  if (encrypted_) return tls_->Encrypt(bytes, output_);
  output_ += bytes;
  return {};
}

Status Negotiation::AddInput(std::string_view bytes) {
  if (!encrypted_) {
    input_ += bytes;
    return {};
  }
  std::array<char, 4096> plaintext{};
  const size_t before = input_.size();
  while (true) {
    const Result<size_t> filled = tls_->Decrypt(bytes, plaintext);
    // A peer's parting error comes just before it closes, and says more. The session reports its failure again later.
    if (!filled.ok()) return input_.size() > before ? Status() : filled.status();
    if (*filled == 0) return {};
    input_.append(plaintext.data(), *filled);
  }
}

}  // namespace krpc::internal
