// The client that the Connect project's conformance runner tests. Its client_compat.proto says what each call must do.
#include <krpc/client.h>
#include <krpc/http.h>

#include <thread>

#include "connectrpc/conformance/v1/client_compat.pb.h"
#include "connectrpc/conformance/v1/service.proxy.h"
#include "runner.h"

namespace {

using krpc::Status;
using std::chrono::milliseconds;

class Call {
 public:
  explicit Call(const pb::ClientCompatRequest& wanted)
      : wanted_(wanted),
        metadata_(ToMetadata(wanted.request_headers())),
        client_({.security = {.tls = {.certificate_pem = wanted.client_tls_creds().cert(),
                                      .key_pem = wanted.client_tls_creds().key(),
                                      .ca_pem = wanted.server_tls_cert()}}}),
        proxy_(client_, (wanted.server_tls_cert().empty() ? "grpc://" : "grpcs://") +
                            krpc::Address(wanted.host(), wanted.port()).ToString()),
        options_{.timeout = wanted.has_timeout_ms() ? milliseconds(wanted.timeout_ms()) : krpc::kNoTimeout,
                 .metadata = metadata_,
                 .response_metadata = &received_} {
    krpc::AddHttp(client_);
  }

  pb::ClientResponseResult Run() {
    const Status outcome = RunMethod();
    // A caller gets both as one list.
    *result_.mutable_response_headers() = *result_.mutable_response_trailers() = ToHeaders(received_);
    if (outcome.ok()) return result_;
    // It is a google.rpc.Status on the wire.
    pb::Error& error = *result_.mutable_error();
    if (outcome.remote_error() != nullptr)
      std::ignore = outcome.remote_error()->GetDetails(krpc::kGrpcStatusExtension, &error);
    error.set_code(static_cast<pb::Code>(krpc::GrpcCodeOf(outcome)));
    return result_;
  }

 private:
  Status RunMethod() {
    const std::string& method = wanted_.method();
    if (method == "Unimplemented") return proxy_.Unimplemented({}, options_).status();
    if (method == "Unary") {
      auto call = proxy_.UnaryAsync(Request<pb::UnaryRequest>(0), options_);
      CancelIfWanted(call);
      return Note(call.Get());
    }
    if (method == "ServerStream") {
      auto in = proxy_.ServerStream(Request<pb::ServerStreamRequest>(0), options_);
      CancelIfWanted(in);
      return ReadAll(in);
    }
    if (method == "ClientStream") {
      auto upload = proxy_.ClientStream(options_);
      for (int i = 0; i < wanted_.request_messages_size() && upload.Write(Request<pb::ClientStreamRequest>(i)).ok();)
        ++i;
      if (wanted_.cancel().has_before_close_send()) upload.Cancel();
      auto response = upload.FinishAsync();
      CancelIfWanted(upload);
      return Note(response.await_resume());
    }
    auto [out, in] = proxy_.BidiStream(options_);
    for (int i = 0; i < wanted_.request_messages_size() && out.Write(Request<pb::BidiStreamRequest>(i)).ok(); ++i) {
      if (wanted_.stream_type() == pb::STREAM_TYPE_FULL_DUPLEX_BIDI_STREAM && !ReadOne(in)) break;
    }
    if (wanted_.cancel().has_before_close_send()) out.Cancel();
    out.Close();
    CancelIfWanted(in);
    return ReadAll(in);
  }

  template <typename Message>
  Message Request(int index) const {
    std::this_thread::sleep_for(milliseconds(wanted_.request_delay_ms()));
    Message message;
    wanted_.request_messages(index).UnpackTo(&message);
    return message;
  }

  // Once all has been sent.
  void CancelIfWanted(auto& call) {
    if (!wanted_.has_cancel() || wanted_.cancel().has_after_num_responses()) return;
    std::this_thread::sleep_for(milliseconds(wanted_.cancel().after_close_send_ms()));
    call.Cancel();
  }

  Status Note(const auto& reply) {
    if (reply.ok()) *result_.add_payloads() = reply->payload();
    return reply.status();
  }

  bool ReadOne(auto& in) {
    const auto next = in.Next();
    if (!next.ok() || !*next) return false;
    *result_.add_payloads() = (*next)->payload();
    if (wanted_.cancel().after_num_responses() == static_cast<uint32_t>(result_.payloads_size())) in.Cancel();
    return true;
  }

  Status ReadAll(auto& in) {
    while (ReadOne(in)) {
    }
    return in.Next().status();
  }

  const pb::ClientCompatRequest& wanted_;
  const std::vector<krpc::MetadataEntry> metadata_;
  std::vector<krpc::MetadataEntry> received_;
  krpc::Client client_;
  const pb::ConformanceServiceProxy proxy_;
  const krpc::CallOptions options_;
  pb::ClientResponseResult result_;
};

}  // namespace

int main() {
  for (pb::ClientCompatRequest wanted; ReadFromRunner(wanted);) {
    pb::ClientCompatResponse outcome;
    outcome.set_test_name(wanted.test_name());
    *outcome.mutable_response() = Call(wanted).Run();
    WriteToRunner(outcome);
  }
}
