#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "call_output.h"
#include "commands.h"
#include "prepared_call.h"

namespace krpc::cli {
namespace {

// One thread sends the requests as they come, while another prints the responses as they do.
class StreamCall {
 public:
  StreamCall(const internal::Channel& channel, const PreparedCall& call, Schema& schema, CallOutput& output)
      : call_(call), schema_(schema), output_(output) {
    CallOptions options = call.options();
    options.response_sidecars = &last_sidecars_;
    options.response_metadata = &metadata_;
    const auto stream = channel.OpenStream(call.method_ref(), call.streaming(), call.request(), options);
    reader_.emplace(stream);
    if (call.method().client_streaming()) writer_.emplace(stream);
  }

  Status Run() {
    Status outcome = writer_ ? SendAndReceive() : Receive();
    output_.ShowMetadata(metadata_);
    return outcome;
  }

 private:
  Status SendAndReceive() {
    Status bad_input;
    std::jthread sender([this, &bad_input] {
      bad_input = Send();
      // Not closed, or the server would take a part of the requests for all of them.
      if (!bad_input.ok()) writer_->Cancel();
    });
    const Status received = Receive();
    if (call_.requests_to_come() != nullptr) call_.requests_to_come()->Interrupt();
    writer_->Cancel();
    sender.join();
    return bad_input.ok() ? received : bad_input;
  }

  // A write that fails is no failure of this, since the end of the stream tells why.
  Status Send() {
    for (const AnyMessage& request : call_.streamed_requests()) {
      if (!writer_->Write(request, call_.sidecars()).ok()) return Status::OK();
    }
    for (uint64_t number = 1; call_.requests_to_come() != nullptr; ++number) {
      Result<std::optional<std::string>> text = call_.requests_to_come()->Next();
      if (text.status().IsAborted()) return Status::OK();
      if (text.ok() && !*text) break;
      const Result<AnyMessage> request = text.ok() ? Parse(**std::move(text)) : text.status();
      if (!request.ok()) {
        return Status::Aborted("the stream was cancelled at bad request " + std::to_string(number) + ": " +
                               request.status().message());
      }
      if (!writer_->Write(*request, call_.sidecars()).ok()) return Status::OK();
    }
    writer_->Close();
    return Status::OK();
  }

  Result<AnyMessage> Parse(std::string text) {
    const std::lock_guard lock(schema_mutex_);
    return call_.ParseRequest(std::move(text), schema_);
  }

  Status Receive() {
    AnyMessage response;
    std::vector<Sidecar> sidecars;
    while (call_.method().server_streaming()) {
      const Result<bool> found = reader_->Read(&sidecars).Take(&response);
      const std::lock_guard lock(schema_mutex_);
      if (!found.ok()) return output_.Explained(found.status());
      if (!*found) return Status::OK();
      KRPC_RETURN_IF_ERROR(output_.Show(response, sidecars));
    }
    const Status ended = reader_->Read().TakeResponse(&response);
    const std::lock_guard lock(schema_mutex_);
    return ended.ok() ? output_.Show(response, last_sidecars_) : output_.Explained(ended);
  }

  const PreparedCall& call_;
  std::mutex schema_mutex_;  // Parsing and printing may both add to the schema.
  Schema& schema_;
  CallOutput& output_;
  std::vector<Sidecar> last_sidecars_;
  std::vector<MetadataEntry> metadata_;
  std::optional<internal::UntypedReader> reader_;
  std::optional<Writer<AnyMessage>> writer_;
};

}  // namespace

Status Call(Client& client, const Target& target, const CallFlags& flags, const OutputFlags& output_flags) {
  Result<Schema> schema = Schema::Load(target, client);
  KRPC_RETURN_IF_ERROR(schema.status());
  Result<PreparedCall> call = PreparedCall::Prepare(*schema, target, flags);
  KRPC_RETURN_IF_ERROR(call.status());
  KRPC_RETURN_IF_ERROR(call->ReadRequests(*schema));
  CallOutput output(*schema, *call, flags.format, output_flags);
  KRPC_RETURN_IF_ERROR(output.MakeSidecarsDir());

  const internal::Channel channel(client, target.address, target.proxy, call->method().service()->full_name());
  if (call->streaming() != internal::Streaming::kNone) return StreamCall(channel, *call, *schema, output).Run();
  std::vector<Sidecar> sidecars;
  std::vector<MetadataEntry> metadata;
  CallOptions options = call->options();
  options.response_sidecars = &sidecars;
  options.response_metadata = &metadata;
  const Result<AnyMessage> reply = channel.Call<AnyMessage>(call->method_ref(), call->request(), options);
  output.ShowMetadata(metadata);
  return reply.ok() ? output.Show(*reply, sidecars) : output.Explained(reply.status());
}

}  // namespace krpc::cli
