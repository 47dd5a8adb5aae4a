// The exchange's ends as streams of the Arrow C Stream Interface.
#pragma once

#include <krpc/exchange/arrow_abi.h>
#include <krpc/exchange/receiver.h>
#include <krpc/exchange/schema.h>
#include <krpc/exchange/sender.h>
#include <krpc/result.h>

#include <memory>

namespace krpc::exchange {

// For SenderOptions and ReceiverOptions. The caller still owns `stream`.
Result<Schema> SchemaOfStream(ArrowArrayStream* stream);

// Sends all that `stream` has, or stops early once every receiver has closed. It blocks as Send does, and does not
// finish the sender. It always takes over `stream`. A failure of the stream cancels the sender.
Status SendStream(Sender& sender, ArrowArrayStream* stream);

// Makes `out` a stream of the receiver's batches, whose `get_next` blocks as Next does. A release does not say whether
// the consumer had enough or failed, so it only lets go of the receiver. If it had enough, call Close.
void ExportStream(std::shared_ptr<Receiver> receiver, ArrowArrayStream* out);

}  // namespace krpc::exchange
