// The server that the Connect project's conformance runner tests. Its service.proto says what each method must do.
#include <krpc/http.h>
#include <krpc/server.h>

#include <tuple>

#include "connectrpc/conformance/v1/server_compat.pb.h"
#include "connectrpc/conformance/v1/service.service.h"
#include "runner.h"

namespace {

using krpc::Reader;
using krpc::RpcContext;
using krpc::Status;
using krpc::Task;
using krpc::Writer;
using Info = pb::ConformancePayload::RequestInfo;
using std::chrono::milliseconds;

Info InfoOf(const RpcContext* context) {
  Info info;
  *info.mutable_request_headers() = ToHeaders(context->metadata());
  if (context->GetClientDeadline() != krpc::kNoDeadline) {
    info.set_timeout_ms((context->GetClientDeadline() - context->GetTimeReceived()) / milliseconds(1));
  }
  return info;
}

// The runner notices a failure.
void SendMetadata(const auto& wanted, RpcContext* context) {
  if (!wanted.response_headers().empty()) {
    std::ignore = krpc::SendResponseHeaders(context, ToMetadata(wanted.response_headers()));
  }
  for (const pb::Header& trailer : wanted.response_trailers()) {
    std::string joined;
    for (const std::string& value : trailer.value()) joined += (joined.empty() ? "" : ",") + value;
    std::ignore = context->SetResponseMetadata(trailer.name(), joined);
  }
}

// `error` is a google.rpc.Status on the wire.
void Fail(pb::Error error, const Info* info, RpcContext* context) {
  if (info != nullptr) error.add_details()->PackFrom(*info);
  context->RespondApplicationError(krpc::kGrpcStatusExtension, error.message(), error);
}

class Conformance final : public pb::UnimplementedConformanceService {
 public:
  explicit Conformance(krpc::IoThreads& io) : io_(io) {}

  void Unary(const pb::UnaryRequest* request, pb::UnaryResponse* response, RpcContext* context) override {
    Info info = InfoOf(context);
    info.add_requests()->PackFrom(*request);
    context->TakeHandle().Run(AnswerOnce(request->response_definition(), info, response->mutable_payload(), context));
  }

  Task<Status> ClientStream(Reader<pb::ClientStreamRequest> in, pb::ClientStreamResponse* response,
                            RpcContext* context) override {
    Info info = InfoOf(context);
    pb::UnaryResponseDefinition wanted;
    while (true) {
      const auto next = co_await in.NextAsync();
      KRPC_CO_RETURN_IF_ERROR(next.status());
      if (!*next) break;
      if (info.requests().empty()) wanted = (*next)->response_definition();
      info.add_requests()->PackFrom(**next);
    }
    co_return co_await AnswerOnce(wanted, info, response->mutable_payload(), context);
  }

  Task<Status> ServerStream(const pb::ServerStreamRequest* request, Writer<pb::ServerStreamResponse> out,
                            RpcContext* context) override {
    Info info = InfoOf(context);
    info.add_requests()->PackFrom(*request);
    SendMetadata(request->response_definition(), context);
    co_return co_await WriteRest(request->response_definition(), 0, info, out, context);
  }

  Task<Status> BidiStream(Reader<pb::BidiStreamRequest> in, Writer<pb::BidiStreamResponse> out,
                          RpcContext* context) override {
    Info info = InfoOf(context);
    std::optional<pb::BidiStreamRequest> first;
    int written = 0;
    while (true) {
      const auto next = co_await in.NextAsync();
      KRPC_CO_RETURN_IF_ERROR(next.status());
      if (!*next) break;
      if (!first) SendMetadata(first.emplace(**next).response_definition(), context);
      info.add_requests()->PackFrom(**next);
      if (!first->full_duplex()) continue;
      if (written == first->response_definition().response_data_size()) break;
      KRPC_CO_RETURN_IF_ERROR(co_await WriteOne(first->response_definition(), written++, info, out, context));
    }
    if (!first) co_return Status::OK();
    co_return co_await WriteRest(first->response_definition(), written, info, out, context);
  }

 private:
  Task<Status> Pause(uint32_t millis, RpcContext* context) {
    if (millis > 0) std::ignore = co_await io_.SleepFor(milliseconds(millis));
    co_return context->caller_status();
  }

  Task<Status> AnswerOnce(pb::UnaryResponseDefinition wanted, Info info, pb::ConformancePayload* payload,
                          RpcContext* context) {
    SendMetadata(wanted, context);
    KRPC_CO_RETURN_IF_ERROR(co_await Pause(wanted.response_delay_ms(), context));
    payload->set_data(wanted.response_data());
    *payload->mutable_request_info() = info;
    if (wanted.has_error()) Fail(wanted.error(), &info, context);
    co_return Status::OK();
  }

  // It tells what is in `info`, and empties that.
  template <typename Response>
  Task<Status> WriteOne(const pb::StreamResponseDefinition& wanted, int index, Info& info, Writer<Response>& out,
                        RpcContext* context) {
    Response response;
    response.mutable_payload()->set_data(wanted.response_data(index));
    if (!info.requests().empty()) response.mutable_payload()->mutable_request_info()->Swap(&info);
    KRPC_CO_RETURN_IF_ERROR(co_await Pause(wanted.response_delay_ms(), context));
    co_return co_await out.WriteAsync(response);
  }

  template <typename Response>
  Task<Status> WriteRest(const pb::StreamResponseDefinition& wanted, int written, Info& info, Writer<Response>& out,
                         RpcContext* context) {
    while (written < wanted.response_data_size()) {
      KRPC_CO_RETURN_IF_ERROR(co_await WriteOne(wanted, written++, info, out, context));
    }
    if (wanted.has_error()) Fail(wanted.error(), written == 0 ? &info : nullptr, context);
    co_return Status::OK();
  }

  krpc::IoThreads& io_;
};

}  // namespace

int main() {
  pb::ServerCompatRequest wanted;
  if (!ReadFromRunner(wanted)) return 1;
  krpc::ServerOptions options;
  if (wanted.message_receive_limit() > 0) options.max_frame_bytes = wanted.message_receive_limit();
  options.security.tls = {.certificate_pem = wanted.server_creds().cert(),
                          .key_pem = wanted.server_creds().key(),
                          .ca_pem = wanted.client_tls_cert()};
  if (!wanted.client_tls_cert().empty()) {
    options.security.user_from_certificate = [](const krpc::Certificate&) { return std::string("runner"); };
  }
  krpc::Server server(options);
  server.AddService(std::make_shared<Conformance>(*server.io_threads()));
  krpc::AddHttp(server);
  if (const Status started = server.Start("127.0.0.1:0"); !started.ok()) {
    std::cerr << started << '\n';
    return 1;
  }
  pb::ServerCompatResponse where;
  where.set_host("127.0.0.1");
  where.set_port(server.port());
  where.set_pem_cert(wanted.server_creds().cert());
  WriteToRunner(where);
  pause();  // The runner ends it with a signal.
}
