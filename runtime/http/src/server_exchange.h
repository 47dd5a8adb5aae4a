#pragma once

#include <krpc/http.h>

#include <memory>
#include <string>
#include <vector>

#include "answers.h"
#include "call/head.h"
#include "exchange.h"
#include "gate.h"
#include "mailbox.h"
#include "reflector.h"
#include "server/hosted_method.h"

namespace krpc::http {

class ServerConnection;

// Makes a request into a call of the server, and the call's messages and answer into the response.
class ServerExchange final : public Exchange {
 public:
  ServerExchange(ServerConnection& connection, Framing& framing, int32_t number);

  // `token` has been checked.
  void OnVerdict(const std::string& token, const Gate::Verdict& verdict);
  void Open(Parcel& parcel);
  // The connection takes no more calls, and waits only for answers that have been given.
  void GiveUpUnlessAnswered();

  void OnField(std::string_view name, std::string_view value) override;
  void OnFieldsEnd() override;
  void OnSent(size_t bytes) override;
  void OnClosed(uint32_t error_code) override;

 private:
  enum class State { kHead, kAtGate, kBody, kConverting, kDispatched, kReflecting, kRefused, kAnswered };

  // For gRPC's Health/Watch. Our health service can only be asked, so it is asked again and again.
  struct HealthWatch {
    explicit HealthWatch(internal::EventLoop& loop) : timer(loop) {}

    std::string request;
    std::string last_sent;
    internal::LoopTimer timer;
  };

  void Advance() override;
  void Enter(State state);

  bool is_grpc() const { return IsGrpc(DialectOf(call_id_)); }
  void SetDialect(Dialect dialect) { call_id_ = (number_ << kDialectBits) | static_cast<int32_t>(dialect); }
  void NoteFault(GrpcCode code, const std::string& why);
  void ReadContentType(std::string_view value);
  void ReadTimeout(std::string_view name, std::string_view value);
  // False if it has been answered.
  bool ChooseDialect();
  void Route();
  void RefuseIfMemoryIsSpent();

  void ReadBody();
  void ReadConnectBody();
  void Dispatch(internal::Payload&& payload);
  void DispatchJson(const Result<std::string>& converted);
  void FeedHandler();
  void Reflect();
  // False if `answer` ends the watch.
  bool ReportHealth(const Packet& answer);

  // Each ends the call. The first is for one that has not been dispatched, and the last for any.
  void Refuse(const internal::Error& error);
  void RefuseBody(const Status& fault);
  void Fail(const internal::Error& error);
  void Reject(int http_status, std::string_view text);
  void FailStream(const Status& fault);
  // For a refusal, whose exchange lasts until the peer chooses to read it.
  void DropRequest();

  void SendPacket(internal::Block&& block, Charge&& charge);
  void SendPlainAnswer();
  void SendHeaders(std::string_view fields);
  void SendMessages(Chunk&& messages);

  ServerConnection& connection_;
  const int32_t number_;
  int32_t call_id_;
  State state_ = State::kHead;

  // What the fields have said.
  std::string path_;
  std::string host_;
  std::string token_;
  std::vector<MetadataEntry> metadata_;
  std::optional<Dialect> content_;
  size_t field_bytes_ = 0;
  Charge head_charge_;
  bool is_post_ = false;
  bool is_get_ = false;
  bool is_from_web_page_ = false;
  internal::Error fault_;

  internal::RequestHead head_;
  std::shared_ptr<const RemoteUser> user_;
  const internal::HostedMethod* method_ = nullptr;
  internal::BlockingPool::Interest converting_;
  bool is_reflection_ = false;
  std::unique_ptr<Reflector> reflector_;
  std::unique_ptr<HealthWatch> watch_;
  std::string headers_;
  bool waits_for_end_ = false;  // Of the request, before a plain answer is sent.
  bool has_responded_ = false;
  bool has_fed_end_ = false;
};

}  // namespace krpc::http
