#include "stream/agreement.h"

#include <algorithm>
#include <string>

#include "batch/columns.h"
#include "batch/hash.h"

namespace krpc::exchange::internal {
namespace {

constexpr char kConsequence[] = ", so equal keys would go to different receivers";

std::string KeysText(const Schema& schema, const RoutingPB& routing) {
  constexpr int kMostNamed = 8;
  std::string text;
  for (int i = 0; i < std::min(routing.hash_columns_size(), kMostNamed); ++i) {
    text += (i == 0 ? "" : " and ") + ColumnName(schema, routing.hash_columns(i));
  }
  return routing.hash_columns_size() > kMostNamed ? text + " and more" : text;
}

std::string PlaceText(const RoutingPB& routing) {
  return "destination " + std::to_string(routing.position()) + " of " + std::to_string(routing.destinations());
}

}  // namespace

RoutingPB RoutingOf(const SenderOptions& options) {
  RoutingPB routing;
  routing.set_destinations(options.destinations.size());
  routing.set_broadcasts(options.partitioning == Partitioning::kBroadcast);
  if (options.partitioning != Partitioning::kHash) return routing;
  routing.mutable_hash_columns()->Assign(options.hash_columns.begin(), options.hash_columns.end());
  routing.set_hash_seed(options.hash_seed);
  // Addresses are left out, since senders may know one process by different names.
  uint64_t digest = 0;
  for (const Destination& destination : options.destinations) {
    digest = FastHash64(destination.receiver.ToString(), digest);
  }
  routing.set_receivers_digest(digest);
  return routing;
}

Status Agreement::Admit(size_t sender, const RoutingPB& routing) {
  // Each merge could wait for a sender whose buffer is full of rows for another merge, which waits in the same way.
  if (!routing.broadcasts() && routing.destinations() > 1 && !receiver_.merge_keys.empty() && receiver_.senders > 1) {
    return Status::InvalidArgument(
        "it divides its rows among several receivers, and this one merges several senders, which can deadlock; "
        "leave out ReceiverOptions::merge_keys and sort after the shuffle, or send to one merging receiver");
  }
  if (routing.hash_columns().empty()) {
    if (!widest_other_ || routing.destinations() > widest_other_->routing.destinations()) {
      widest_other_ = Admitted{sender, routing};
    }
    return CheckNotMixed();
  }
  for (const size_t column : routing.hash_columns()) {
    KRPC_RETURN_IF_ERROR(CheckColumnIndex(receiver_.schema, column, "SenderOptions::hash_columns"));
  }
  if (first_hashing_) {
    return CheckHashesAlike(routing, first_hashing_->routing)
        .Prepend("it disagrees with sender " + std::to_string(first_hashing_->sender) + kConsequence);
  }
  first_hashing_ = Admitted{sender, routing};
  return CheckNotMixed();
}

Status Agreement::CheckNotMixed() const {
  if (!first_hashing_ || !widest_other_) return {};
  const RoutingPB& other = widest_other_->routing;
  if (first_hashing_->routing.destinations() == 1 && other.destinations() == 1) return {};
  return Status::InvalidArgument("SenderOptions::partitioning is kHash for sender " +
                                 std::to_string(first_hashing_->sender) + " and " +
                                 (other.broadcasts() ? "kBroadcast, the default," : "kRoundRobin") + " for sender " +
                                 std::to_string(widest_other_->sender) + kConsequence);
}

Status Agreement::CheckHashesAlike(const RoutingPB& routing, const RoutingPB& first) const {
  const Schema& schema = receiver_.schema;
  if (routing.position() != first.position() || routing.destinations() != first.destinations()) {
    return Status::InvalidArgument("its SenderOptions::destinations have this receiver as " + PlaceText(routing) +
                                   ", not " + PlaceText(first));
  }
  if (routing.destinations() == 1) return {};  // Every row comes here, whatever its hash.
  if (routing.receivers_digest() != first.receivers_digest()) {
    return Status::InvalidArgument("its SenderOptions::destinations have other receivers, or another order");
  }
  if (routing.hash_seed() != first.hash_seed()) {
    return Status::InvalidArgument("its SenderOptions::hash_seed is " + std::to_string(routing.hash_seed()) + ", not " +
                                   std::to_string(first.hash_seed()));
  }
  if (!std::ranges::equal(routing.hash_columns(), first.hash_columns())) {
    return Status::InvalidArgument("its SenderOptions::hash_columns are " + KeysText(schema, routing) + ", not " +
                                   KeysText(schema, first));
  }
  return {};
}

}  // namespace krpc::exchange::internal
