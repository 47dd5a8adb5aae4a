#include "stream/credit_ledger.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>
#include <random>

namespace krpc::test {
namespace {

constexpr size_t kLedgerBuffer = 1000;

// A sender that sends whatever its credit covers, and asks for the rest.
struct ModelStream {
  std::vector<uint64_t> boundaries{0};
  size_t sent = 0;
  size_t consumed = 0;

  size_t batches() const { return boundaries.size() - 1; }
};

// A merging consumer insists on one sender, and a plain one takes what there is.
void RunLedger(unsigned seed, bool merging, uint64_t largest) {
  std::mt19937 random(seed);
  std::vector<ModelStream> streams(1 + random() % 12);
  size_t left = 0;
  for (ModelStream& stream : streams) {
    for (size_t i = random() % 12; i > 0; --i, ++left) {
      stream.boundaries.push_back(stream.boundaries.back() + 1 + random() % largest);
    }
  }
  exchange::internal::CreditLedger ledger(kLedgerBuffer, streams.size(), merging);
  uint64_t bound = kLedgerBuffer;
  if (merging) bound += streams.size() * largest;
  if (!merging && largest > kLedgerBuffer / 2) bound = kLedgerBuffer / 2 + largest;

  // A sender acts only at the start and when it is named here, so a raise that is not announced shows as a stall.
  std::vector<size_t> raised(streams.size());
  std::iota(raised.begin(), raised.end(), 0);
  for (; left > 0; --left) {
    while (!raised.empty()) {
      std::swap(raised[random() % raised.size()], raised.back());
      const size_t sender = raised.back();
      raised.pop_back();
      ModelStream& stream = streams[sender];
      while (stream.sent < stream.batches() && stream.boundaries[stream.sent + 1] <= ledger.credit(sender))
        ++stream.sent;
      const auto rest = std::span(stream.boundaries).subspan(stream.sent);
      if (rest.size() == 1) {
        ledger.End(sender, rest.front(), raised);
      } else {
        ledger.Want(sender, rest.first(2 + random() % (rest.size() - 1)), raised);
      }
    }
    uint64_t queued = 0;
    std::vector<size_t> choices;
    for (size_t sender = 0; sender < streams.size(); ++sender) {
      const ModelStream& stream = streams[sender];
      queued += stream.boundaries[stream.sent] - stream.boundaries[stream.consumed];
      if (stream.consumed < (merging ? stream.batches() : stream.sent)) choices.push_back(sender);
    }
    ASSERT_LE(queued, bound);
    ASSERT_FALSE(choices.empty()) << "no sender has credit";
    const size_t sender = choices[random() % choices.size()];
    ModelStream& stream = streams[sender];
    ASSERT_LT(stream.consumed, stream.sent) << "the sender that the merge needs has no credit";
    ledger.Consume(sender, stream.boundaries[stream.consumed + 1] - stream.boundaries[stream.consumed], raised);
    ++stream.consumed;
  }
}

TEST(CreditLedgerTest, NeverStallsAndKeepsItsBound) {
  for (unsigned seed = 0; seed < 240 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    constexpr uint64_t kLargest[] = {30, kLedgerBuffer / 2, 3 * kLedgerBuffer};
    RunLedger(seed, seed % 2 == 0, kLargest[seed % 3]);
  }
}

}  // namespace
}  // namespace krpc::test
