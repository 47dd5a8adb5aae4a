#include "stream/unpacker.h"

#include "base/user_code.h"
#include "batch/columns.h"

namespace krpc::exchange::internal {
namespace {

// Gives back what a batch was counted in.
struct Reservation {
  ~Reservation() {
    if (account != nullptr) {
      krpc::internal::RunLoggingExceptions("MemoryAccount::Release", [this] { account->Release(bytes); });
    }
    if (uncopied_bytes != nullptr) *uncopied_bytes -= bytes;
  }

  size_t bytes = 0;
  std::shared_ptr<MemoryAccount> account;
  std::shared_ptr<std::atomic<size_t>> uncopied_bytes;
};

Status ReserveIn(MemoryAccount& account, size_t bytes) {
  try {
    return account.Reserve(bytes);
  } catch (...) {
    return krpc::internal::HideCurrentException("MemoryAccount::Reserve");
  }
}

}  // namespace

Unpacker::Unpacker(const ReceiverOptions& options, const BatchHeaderPB& header, const Delivery& delivery)
    : options_(options), header_(header), delivery_(delivery) {
  for (const Sidecar& sidecar : delivery.sidecars) body_bytes_ += sidecar.size();
}

size_t Unpacker::charge() const { return delivery_.batch != nullptr ? ChargeOf(*delivery_.batch) : ChargeOf(header_); }

Status Unpacker::Check(size_t max_batch_bytes) const {
  if (delivery_.batch == nullptr) KRPC_RETURN_IF_ERROR(CheckHeader(options_.schema, header_, body_bytes_));
  if (charge() <= max_batch_bytes) return {};
  return Status::InvalidArgument("its " + std::to_string(charge()) + " bytes are over StreamOptions::max_batch_bytes");
}

Result<Decoded> Unpacker::Unpack(const SharedState& shared) const {
  const auto reservation = std::make_shared<Reservation>();
  reservation->bytes = charge();
  if (options_.memory_account != nullptr) {
    KRPC_RETURN_IF_ERROR(ReserveIn(*options_.memory_account, reservation->bytes));
    reservation->account = options_.memory_account;
  }

  // Without the limit, a stalled consumer could use up a connection's share of the server, and stall other streams.
  if (delivery_.batch == nullptr && CanDecodeInPlace(header_, delivery_.sidecars)) {
    const size_t uncopied = *shared.uncopied_bytes += reservation->bytes;
    if (uncopied <= shared.options.max_uncopied_bytes) {
      reservation->uncopied_bytes = shared.uncopied_bytes;
    } else {
      *shared.uncopied_bytes -= reservation->bytes;
    }
  }
  if (delivery_.batch != nullptr) {
    const Result<Batch> batch = BatchAccess::WithSchema(*delivery_.batch, options_.schema);
    if (!batch.ok()) return batch.status();
    return Decoded{BatchAccess::Holding(*batch, reservation)};
  }
  const bool in_place = reservation->uncopied_bytes != nullptr;
  Result<Decoded> decoded = Decode(options_.schema, header_, delivery_.sidecars, in_place);
  if (!decoded.ok()) return decoded;
  // Whether a column is nullable does not travel, so the sender's schema may differ in that.
  KRPC_RETURN_IF_ERROR(CheckNulls(options_.schema, BatchAccess::ColumnsOf(decoded->batch)));
  // A dictionary outlives its batch, so it takes its share of the reservation with it.
  for (const DictionaryPB& sent : header_.dictionaries()) {
    const auto share = std::make_shared<Reservation>();
    share->bytes = ChargeOf(sent.values());
    share->account = reservation->account;
    reservation->bytes -= share->bytes;
    Dictionary& dictionary = decoded->bindings.fields[sent.number()].brought;
    dictionary = std::make_shared<const Batch>(BatchAccess::Holding(*dictionary, share));
  }
  decoded->batch = BatchAccess::Holding(decoded->batch, reservation);
  return decoded;
}

}  // namespace krpc::exchange::internal
