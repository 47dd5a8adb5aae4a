// The exchange's ends as streams of the Arrow C Stream Interface.
#pragma once

#include <krpc/exchange/arrow_abi.h>
#include <krpc/exchange/receiver.h>
#include <krpc/exchange/schema.h>
#include <krpc/exchange/sender.h>
#include <krpc/result.h>

#include <memory>

namespace krpc::exchange {

// Gives the schema to put in SenderOptions or ReceiverOptions. The caller still owns `stream`.
Result<Schema> SchemaOfStream(ArrowArrayStream* stream);

// Sends all that `stream` has, or stops early once every receiver has closed. It blocks as Send does, and does not
// finish the sender. It releases `stream`, also after a failure. A failure of the stream cancels the sender.
Status SendStream(Sender& sender, ArrowArrayStream* stream);

// Makes `out` a stream of the receiver's batches, whose `get_next` blocks as Next does. Releasing the stream only drops
// `receiver`, as Arrow does not say whether the consumer had enough or failed. If it had enough, call Receiver::Close.
void ExportStream(std::shared_ptr<Receiver> receiver, ArrowArrayStream* out);

}  // namespace krpc::exchange
