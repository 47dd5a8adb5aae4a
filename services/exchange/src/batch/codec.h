// Batches to and from a header and sidecars. data_stream_service.proto describes the layout.
#pragma once

#include <krpc/exchange/batch.h>
#include <krpc/exchange/data_stream_service.pb.h>
#include <krpc/sidecar.h>

#include <span>
#include <vector>

namespace krpc::exchange::internal {

// What a batch costs a receiver: its decoded bytes and their bookkeeping. Credit is counted in this.
size_t ChargeOf(const Batch& batch);

// The same for a header that has passed CheckHeader.
size_t ChargeOf(const BatchHeaderPB& header);

struct EncodedBatch {
  // Whether the sidecars point into the batch, which they then keep alive.
  bool shares_batch() const { return copied_bytes < stored_bytes; }

  BatchHeaderPB header;
  std::vector<Sidecar> sidecars;
  size_t stored_bytes = 0;
  // The part of those that is not in the batch's own memory.
  size_t copied_bytes = 0;
};

// Encodes the batches of one stream, and learns which of their buffers are worth compressing.
class Encoder {
 public:
  EncodedBatch Encode(const Batch& batch, bool compress);

 private:
  struct History {
    unsigned skips_left = 0;
    unsigned next_skips = 4;
  };

  // Empty if it does not pay.
  Sidecar Compress(std::string_view buffer, History& history);

  std::vector<History> histories_;  // One for each buffer of a batch.
  std::vector<char> scratch_;
};

// Checks that the header describes a batch of `schema`, and `body_bytes` of it.
Status CheckHeader(const Schema& schema, const BatchHeaderPB& header, size_t body_bytes);

// Whether Decode can leave the values where they arrived.
bool CanDecodeInPlace(const BatchHeaderPB& header, std::span<const Sidecar> sidecars);

// For a header that has passed CheckHeader. Trusts nothing in the sidecars.
Result<Batch> Decode(const Schema& schema, const BatchHeaderPB& header, std::span<const Sidecar> sidecars,
                     bool in_place);

}  // namespace krpc::exchange::internal
