#include "stream/credit_ledger.h"

#include <algorithm>

namespace krpc::exchange::internal {

CreditLedger::CreditLedger(size_t buffer_bytes, size_t senders, bool merging)
    : merging_(merging),
      share_(buffer_bytes / 2 / std::max<size_t>(senders, 1)),
      lendable_(buffer_bytes - share_ * senders),
      accounts_(senders, {.credit = share_}) {}

void CreditLedger::Want(size_t sender, std::span<const uint64_t> boundaries, std::vector<size_t>& raised) {
  Account& account = accounts_[sender];
  // An older request may arrive after a newer.
  if (boundaries.empty() || (!account.wanted.empty() && boundaries.back() <= account.wanted.back())) return;
  account.wanted.assign(boundaries.begin(), boundaries.end());
  Update(sender, account.credit, account.consumed, raised);
  Lend(sender, raised);
}

void CreditLedger::Consume(size_t sender, uint64_t bytes, std::vector<size_t>& raised) {
  const Account& account = accounts_[sender];
  Update(sender, account.credit, account.consumed + bytes, raised);
  Lend(sender, raised);
}

void CreditLedger::End(size_t sender, uint64_t position, std::vector<size_t>& raised) {
  Account& account = accounts_[sender];
  account.wanted.clear();
  Update(sender, position, account.consumed, raised);
  Lend(sender, raised);
}

void CreditLedger::Update(size_t sender, uint64_t credit, uint64_t consumed, std::vector<size_t>& raised) {
  Account& account = accounts_[sender];
  credit = std::max(credit, consumed + share_);
  if (credit > account.credit) raised.push_back(sender);
  lent_ += (credit - consumed) - (account.credit - account.consumed);
  account.credit = credit;
  account.consumed = consumed;

  std::vector<uint64_t>& wanted = account.wanted;
  const auto beyond = std::ranges::upper_bound(wanted, credit);
  if (beyond == wanted.end() || beyond == wanted.begin()) {
    wanted.clear();
  } else {
    wanted.erase(wanted.begin(), beyond - 1);
  }
}

void CreditLedger::Lend(size_t changed, std::vector<size_t>& raised) {
  const auto join_line = [this](size_t sender) {
    if (accounts_[sender].wanted.empty() || accounts_[sender].in_line) return;
    accounts_[sender].in_line = true;
    line_.push_back(sender);
  };
  const auto lend_next_batch = [&](size_t sender) {
    Update(sender, accounts_[sender].wanted[1], accounts_[sender].consumed, raised);
  };

  const Account& own = accounts_[changed];
  if (merging_ && !own.wanted.empty() && own.wanted.front() <= own.consumed) lend_next_batch(changed);
  join_line(changed);
  while (!line_.empty()) {
    const size_t sender = line_.front();
    Account& account = accounts_[sender];
    if (!account.wanted.empty()) {
      const bool fits = lent_ + (account.wanted[1] - account.credit) <= lendable_;
      // With nothing on loan, any batch may come, or one that is too large for the buffer never could.
      if (!fits && (merging_ || lent_ > 0)) return;
      lend_next_batch(sender);
    }
    line_.pop_front();
    account.in_line = false;
    join_line(sender);
  }
}

}  // namespace krpc::exchange::internal
