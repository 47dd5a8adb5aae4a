#pragma once

#include <krpc/exchange/receiver.h>

#include "batch/codec.h"
#include "stream/protocol.h"
#include "stream/shared_state.h"

namespace krpc::exchange::internal {

// A batch as it arrived, before anything has been allocated for it.
class Unpacker {
 public:
  // All arguments must outlive it.
  Unpacker(const ReceiverOptions& options, const BatchHeaderPB& header, const Delivery& delivery);

  // Call this first.
  Status Check(size_t max_batch_bytes) const;

  size_t charge() const;
  size_t travelled_bytes() const { return delivery_.batch != nullptr ? delivery_.batch->bytes() : body_bytes_; }

  // The batch counts in the receiver's memory account, and among the uncopied bytes if it is one of those.
  Result<Decoded> Unpack(const SharedState& shared) const;

 private:
  const ReceiverOptions& options_;
  const BatchHeaderPB& header_;
  const Delivery& delivery_;
  size_t body_bytes_ = 0;
};

}  // namespace krpc::exchange::internal
