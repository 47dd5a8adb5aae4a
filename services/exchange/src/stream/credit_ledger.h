#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <span>
#include <vector>

namespace krpc::exchange::internal {

// The most batches that a sender names when it asks for credit.
inline constexpr size_t kMostWantedBatches = 32;

// Divides a receiver's buffer among its senders. Credit is a position in a sender's stream, up to which it may send.
//
// Half the buffer stands ready in equal shares, so that a sender need not ask. The other half is lent in turn, and only
// for whole batches that are waiting, so that a loan always comes back.
class CreditLedger {
 public:
  // With `merging`, the consumer may need any one sender's next batch before it frees anything.
  CreditLedger(size_t buffer_bytes, size_t senders, bool merging);

  uint64_t credit(size_t sender) const { return accounts_[sender].credit; }

  // Each of these adds to `raised` the senders whose credit has grown.

  // `boundaries` ascend: the start of a batch, and then where it and those after it end.
  void Want(size_t sender, std::span<const uint64_t> boundaries, std::vector<size_t>& raised);
  void Consume(size_t sender, uint64_t bytes, std::vector<size_t>& raised);
  // The stream ends at `position`.
  void End(size_t sender, uint64_t position, std::vector<size_t>& raised);

 private:
  struct Account {
    uint64_t credit = 0;
    uint64_t consumed = 0;
    // Empty, or the last boundary within the credit and then those beyond it.
    std::vector<uint64_t> wanted;
    bool in_line = false;
  };

  void Update(size_t sender, uint64_t credit, uint64_t consumed, std::vector<size_t>& raised);
  void Lend(size_t changed, std::vector<size_t>& raised);

  const bool merging_;
  const uint64_t share_;
  const uint64_t lendable_;
  uint64_t lent_ = 0;
  std::vector<Account> accounts_;
  std::deque<size_t> line_;
};

}  // namespace krpc::exchange::internal
