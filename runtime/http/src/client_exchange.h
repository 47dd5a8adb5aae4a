#pragma once

#include <krpc/http/messages.pb.h>
#include <krpc/remote_error.h>

#include <optional>
#include <string>
#include <vector>

#include "call/sink.h"
#include "exchange.h"
#include "mailbox.h"

namespace krpc::http {

class ClientConnection;

// Makes a call into a request of gRPC, and the response into the call's messages and outcome. It lasts until the call
// has ended and HTTP/2 has let go of it.
class ClientExchange final : public Exchange {
 public:
  // `stream` is null for a unary call.
  ClientExchange(ClientConnection& connection, int32_t call_id, std::shared_ptr<internal::Stream> stream);

  void Open(Parcel& parcel);
  // Whether all of the answer has come, and waits only for the stream's reader.
  bool is_waiting_for_reader() const { return peer_has_ended_ && !has_finished_; }
  bool is_over() const { return has_finished_ && is_closed_; }
  void OnConnectionLost(const Status& cause);

  void OnField(std::string_view name, std::string_view value) override;
  void OnFieldsEnd() override;
  void OnSent(size_t bytes) override;
  void OnClosed(uint32_t error_code) override;

 private:
  void Advance() override;
  void SendRequest(Chunk&& packet);
  void BeginStream();
  bool reads_stream() const { return stream_ != nullptr && Includes(stream_->kind(), Streaming::kResponses); }
  Status StatusOfAnswer() const;
  void Fail(const Status& cause);
  void Finish(internal::Outcome&& outcome);

  ClientConnection& connection_;
  const int32_t call_id_;
  internal::Block packet_;  // The request, which the outbox refers to.
  TimePoint deadline_ = kNoDeadline;
  bool has_finished_ = false;
  bool is_closed_ = false;
  bool has_body_ = false;

  // What the fields have said.
  uint64_t http_status_ = 0;
  bool is_grpc_ = false;
  std::optional<uint64_t> grpc_status_;
  std::optional<RpcErrorCode> code_;
  std::string message_text_;
  std::string details_;
  std::vector<MetadataEntry> metadata_;
  Status fault_;
};

}  // namespace krpc::http
