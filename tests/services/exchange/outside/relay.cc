// A shared library through which another Arrow implementation sends a stream over a socket, and gets it back.
#include <krpc/client.h>
#include <krpc/exchange/arrow_stream.h>
#include <krpc/exchange/data_stream_service.h>

#include <string>

namespace krpc::exchange {
namespace {

// It lasts as long as the streams that it gives.
class Relay {
 public:
  Relay() {
    AddDataStreamService(server_, far_);
    started_ = server_.Start("127.0.0.1:0");
  }

  // The rows must fit in the receiver's buffer.
  Status Pass(ArrowArrayStream* in, ArrowArrayStream* out, size_t batch_bytes) {
    KRPC_RETURN_IF_ERROR(started_);
    const Result<Schema> schema = SchemaOfStream(in);
    if (!schema.ok()) return schema.status();
    const ReceiverId id{.node = ++node_};
    // It slices in the middle of bytes.
    Receiver receiver = far_.CreateReceiver({.id = id, .schema = *schema, .max_batch_rows = 101}).value();
    Sender sender = near_
                        .CreateSender({.schema = *schema,
                                       .destinations = {{server_.address(), id}},
                                       .compression = Compression::kLz4,
                                       .batch_bytes = batch_bytes})
                        .value();
    KRPC_RETURN_IF_ERROR(SendStream(sender, in));
    KRPC_RETURN_IF_ERROR(sender.Finish());
    ExportStream(std::make_shared<Receiver>(std::move(receiver)), out);
    return {};
  }

 private:
  Client client_;
  StreamManager near_{client_};
  StreamManager far_{client_};
  Server server_;
  Status started_;
  int32_t node_ = 0;
};

}  // namespace

// The text of the status lasts until the next call.
extern "C" const char* KrpcRelay(ArrowArrayStream* in, ArrowArrayStream* out, size_t batch_bytes) {
  static Relay relay;
  static std::string outcome;
  outcome = relay.Pass(in, out, batch_bytes).ToString();
  return outcome.c_str();
}

}  // namespace krpc::exchange
