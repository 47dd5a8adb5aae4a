// How a proxy chooses among several addresses. docs/rpc/several-servers.md is the guide.
#pragma once

#include <krpc/clock.h>
#include <krpc/export.h>
#include <krpc/fwd.h>

#include <cstddef>
#include <functional>
#include <span>
#include <string_view>

namespace krpc {

enum class Balancing {
  kSticky,       // Stays with one address for as long as it works, beginning with the first.
  kRoundRobin,   // Takes them in turn.
  kLeastLoaded,  // Of two taken at random, the one with the lower product of calls in flight and latency.
  kByKey,        // Hashes CallOptions::key, so that an address which comes or goes moves only its own keys.
};

// An address that can take a call, as an AddressRule sees it. Use it only within that rule.
class KRPC_EXPORT CandidateAddress {
 public:
  virtual const Address& address() const = 0;

  // This and latency() count only the calls of proxies that have a rule or use kLeastLoaded.
  virtual size_t calls_in_flight() const = 0;
  // A moving average, and zero before the first answer.
  virtual Duration latency() const = 0;

 protected:
  ~CandidateAddress() = default;
};

// A call that needs an address. What it refers to lasts only while the rule runs.
struct AddressChoice {
  std::string_view service;
  std::string_view method;
  std::string_view key;
  // In the order in which they were given, without those set aside for having failed lately. Never empty.
  std::span<const CandidateAddress* const> candidates;
};

// Gives a position in `candidates`, which is taken modulo their number. If the call has been refused there, the next
// one gets it. A rule runs on any thread, on several at once, and must not block.
using AddressRule = std::function<size_t(const AddressChoice&)>;

// For methods with an `idempotency_level`: sends a slow call once more, to another address if there is one. The first
// answer wins, and the other call is cancelled. The second call takes 1 from the budget of RetryPolicy, or is not made.
struct HedgePolicy {
  // About the time within which 95 calls in 100 are answered, so that few are sent twice.
  TimeLimit delay = std::chrono::milliseconds(50);
};

}  // namespace krpc
