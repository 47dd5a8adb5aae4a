// Passes an Arrow stream through an exchange within one process. The stream comes from another exchange here, and could
// as well be DuckDB's, Polars' or pyarrow's.
#include <krpc/client.h>
#include <krpc/exchange/arrow_stream.h>
#include <krpc/exchange/stream_manager.h>

#include <array>
#include <iostream>
#include <memory>

namespace exchange = krpc::exchange;

// The rows must fit in the receiver's buffer, as nothing reads them yet.
krpc::Status Pass(exchange::StreamManager& streams, exchange::ReceiverId id, ArrowArrayStream* in,
                  ArrowArrayStream* out) {
  const krpc::Result<exchange::Schema> schema = exchange::SchemaOfStream(in);
  if (!schema.ok()) return schema.status();
  auto receiver = streams.CreateReceiver({.id = id, .schema = *schema});
  auto sender = streams.CreateSender({.schema = *schema, .destinations = {{.receiver = id}}});
  if (!receiver.ok() || !sender.ok()) return receiver.ok() ? sender.status() : receiver.status();

  exchange::ExportStream(std::make_shared<exchange::Receiver>(std::move(*receiver)), out);
  KRPC_RETURN_IF_ERROR(exchange::SendStream(*sender, in));
  return sender->Finish();
}

int main() {
  krpc::Client client;
  exchange::StreamManager streams(client);
  const exchange::Schema schema = *exchange::Schema::Create({{.name = "number", .format = "l"}});
  static constexpr std::array<int64_t, 3> kNumbers = {1, 2, 3};
  ArrowArrayStream in;
  exchange::ExportStream(std::make_shared<exchange::Receiver>(*streams.CreateReceiver({.schema = schema})), &in);
  exchange::Sender source = *streams.CreateSender({.schema = schema, .destinations = {{}}});
  const exchange::Batch batch = *exchange::Batch::FromBuffers(schema, kNumbers.size(), {{kNumbers.data()}}, nullptr);
  if (!source.Send(batch).ok() || !source.Finish().ok()) return 1;

  ArrowArrayStream out;
  if (!Pass(streams, {.node = 1}, &in, &out).ok()) return 1;
  int64_t rows = 0;
  for (ArrowArray array; out.get_next(&out, &array) == 0 && array.release != nullptr; array.release(&array)) {
    rows += array.length;
  }
  out.release(&out);
  std::cout << rows << " rows\n";
  return rows == std::ssize(kNumbers) ? 0 : 1;
}
