// Batches to and from a header and sidecars. data_stream_service.proto describes the layout.
#pragma once

#include <krpc/exchange/batch.h>
#include <krpc/exchange/data_stream_service.pb.h>
#include <krpc/sidecar.h>

#include <memory>
#include <span>
#include <vector>

#include "batch/gather.h"

namespace krpc::exchange::internal {

// What a batch is charged besides its buffers.
constexpr size_t OverheadOf(size_t fields) { return 1024 + 64 * fields; }

// What a batch costs a receiver: its decoded bytes and their bookkeeping. Credit is counted in this.
size_t ChargeOf(const BatchHeaderPB& header);

// The same for a batch whose layout is self-contained.
size_t ChargeOf(const Batch& batch);

// Its decoded bytes, with those of the dictionaries that it brings.
size_t BytesOf(const BatchHeaderPB& header);

struct EncodedBatch {
  // Whether the sidecars point into the batch, which they then keep alive.
  bool shares_batch() const { return copied_bytes < stored_bytes; }

  BatchHeaderPB header;
  std::vector<Sidecar> sidecars;
  size_t stored_bytes = 0;
  // The part of those that is not in the batch's own memory.
  size_t copied_bytes = 0;
};

struct EncodedDictionary {
  size_t number;
  std::shared_ptr<const EncodedBatch> values;
};

// Encodes the batches of one stream, and learns which of their buffers are worth compressing.
class Encoder {
 public:
  // For a batch with no loose field. `dictionaries` are those that go with it, in order.
  EncodedBatch Encode(const Batch& batch, bool compress, std::span<const EncodedDictionary> dictionaries = {});
  EncodedBatch Encode(Packed packed, bool compress, std::span<const EncodedDictionary> dictionaries = {});

  // With all the dictionaries that it has in turn.
  static Result<EncodedBatch> EncodeDictionary(const Batch& values, bool compress);

 private:
  class Writer;

  struct History {
    unsigned skips_left = 0;
    unsigned next_skips = 4;
  };

  void AddColumn(const Column& column, const std::shared_ptr<const void>& owner, bool compress, Writer& writer);
  // Empty if it does not pay.
  Sidecar Compress(std::string_view buffer, size_t index);

  std::vector<History> histories_;  // One for each buffer of a batch.
  std::vector<char> scratch_;
};

// Checks that the header describes a batch of `schema`, and `body_bytes` of it.
Status CheckHeader(const Schema& schema, const BatchHeaderPB& header, size_t body_bytes);

// Whether Decode can leave the values where they arrived.
bool CanDecodeInPlace(const BatchHeaderPB& header, std::span<const Sidecar> sidecars);

// What a batch needs of its dictionaries, which may have come with an earlier one.
struct Bindings {
  struct Indexes {
    ColumnParts* parts;
    size_t entries_needed;
    Dictionary brought{};
  };

  // For the batches of a channel, in their order. `current` starts empty. The dictionaries that it held and no longer
  // does are left here, so that none is released under the caller's lock.
  Status Bind(std::vector<Dictionary>& current);

  std::vector<Indexes> fields;  // In the order of Layout::dictionaries.
};

// The batch cannot be read until it is bound.
struct Decoded {
  Batch batch;
  Bindings bindings{};
};

// For a header that has passed CheckHeader. Trusts nothing in the sidecars.
Result<Decoded> Decode(const Schema& schema, const BatchHeaderPB& header, std::span<const Sidecar> sidecars,
                       bool in_place);

// Shares the memory, and checks nothing.
Batch Unpack(const Schema& schema, const Packed& packed);

}  // namespace krpc::exchange::internal
