// Filters to and from a message and a sidecar. runtime_filter.proto describes them.
#pragma once

#include <krpc/exchange/runtime_filter.h>
#include <krpc/exchange/runtime_filter.pb.h>
#include <krpc/sidecar.h>

#include <memory>
#include <span>
#include <vector>

namespace krpc::exchange::internal {

struct EncodedFilter {
  size_t sidecar_bytes() const { return sidecars.empty() ? 0 : sidecars.front().size(); }

  FilterPB message;
  std::vector<Sidecar> sidecars;
};

class FilterCodec {
 public:
  // Bits that are not worth compressing are shared, and keep `filter` alive.
  static EncodedFilter Encode(const std::shared_ptr<const RuntimeFilter>& filter);

  // Trusts nothing in the message or the sidecars, and takes no more memory than `spec` allows.
  static Result<RuntimeFilter> Decode(const FilterSpec& spec, const FilterPB& message,
                                      std::span<const Sidecar> sidecars);

 private:
  static Status DecodeBits(bool compressed, std::span<const Sidecar> sidecars, RuntimeFilter& filter);
  static Status DecodeValues(const FilterPB& message, RuntimeFilter& filter);
};

}  // namespace krpc::exchange::internal
