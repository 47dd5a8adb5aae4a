// A shared library through which another Arrow implementation sends a batch over a socket, and gets it back.
#include <krpc/client.h>
#include <krpc/exchange/data_stream_service.h>

#include <string>

namespace krpc::exchange {
namespace {

using OnBatch = void (*)(ArrowSchema*, ArrowArray*);

Status Relay(const ArrowSchema& arrow_schema, ArrowArray* array, OnBatch on_batch) {
  const Result<Schema> schema = Schema::Import(arrow_schema);
  if (!schema.ok()) return schema.status();
  Client client;
  StreamManager near(client);
  StreamManager far(client);
  Server server;
  AddDataStreamService(server, far);
  KRPC_RETURN_IF_ERROR(server.Start("127.0.0.1:0"));

  // These sizes make both ends slice, in the middle of bytes.
  Receiver receiver = far.CreateReceiver({.schema = *schema, .max_batch_rows = 101}).value();
  Sender sender =
      near.CreateSender({.schema = *schema, .destinations = {{server.address()}}, .batch_bytes = 50'000}).value();
  KRPC_RETURN_IF_ERROR(sender.Send(array));
  KRPC_RETURN_IF_ERROR(sender.Finish());
  for (;;) {
    ArrowArray received;
    const Result<bool> more = receiver.Next(&received);
    if (!more.ok() || !*more) return more.status();
    ArrowSchema received_schema;
    schema->Export(&received_schema);
    on_batch(&received_schema, &received);
  }
}

}  // namespace

// Takes over both structs, and `on_batch` those that it is given. The text of the status lasts until the next call.
extern "C" const char* KrpcRelay(ArrowSchema* schema, ArrowArray* array, OnBatch on_batch) {
  static std::string outcome;
  outcome = Relay(*schema, array, on_batch).ToString();
  schema->release(schema);
  if (array->release != nullptr) array->release(array);
  return outcome.c_str();
}

}  // namespace krpc::exchange
