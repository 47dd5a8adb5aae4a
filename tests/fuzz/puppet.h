// The other end of a negotiation, which does what the fuzzer's input says. It has a real TLS session and the key that
// signs tokens, so mutated messages also arrive inside encryption, and mutated tokens under a good signature.
#pragma once

#include <functional>
#include <memory>
#include <set>
#include <string>
#include <string_view>

#include "credentials.h"
#include "wire/krpc/negotiation.h"

namespace krpc::fuzz {

// Each takes the bytes that follow it in the input.
enum class Move : uint8_t {
  kBytes,       // Sends them.
  kStep,        // Sends them as the body of a negotiation frame.
  kLastWord,    // Sends them as a client's connection context, or a server's error.
  kTlsFlight,   // Sends its next flight, with a byte changed for each three of them: two of offset, one to XOR.
  kEncrypt,     // Encrypts from here on, if its handshake has ended.
  kToken,       // Signs them, and sends that as a token.
  kClearBytes,  // Sends them without encryption.
};

enum class Pace {
  kInTurn,
  kEager,         // All that follows the handshake arrives together with its second flight.
  kEagerInClear,  // The same, without encryption, as if someone in between had added it.
};

// Writes an input: a byte each for the policy, the puppet's TLS settings and the splits, then the moves.
// A separator, not a length, ends each move, so an insertion does not spoil those after it.
class Script {
 public:
  explicit Script(size_t policy, Identity identity = Identity::kDefault, TlsVersion version = TlsVersion::k1_3);

  Script& Add(Move move, std::string_view bytes = {});
  Script& Add(const wire::Negotiate& step) { return Add(Move::kStep, step.SerializeAsString()); }
  // All the flights of either version, for either side.
  Script& AddHandshake(Pace pace);

  const std::string& input() const { return input_; }

 private:
  std::string input_;
  Pace pace_ = Pace::kInTurn;
};

// What came of one negotiation.
struct Transcript {
  // On the side that is tested.
  Status status;
  bool done = false;
  bool encrypted = false;
  std::string output;

  // On the puppet's.
  Identity identity = Identity::kDefault;
  bool sent_tls_flight = false;
  std::string sent_encrypted;
  std::set<std::string> signed_contents;
};

// Plays `input`, less its first byte, against what `start` makes, and checks what holds for both sides.
// It may call `start` twice.
Transcript Play(internal::Side puppet_side, std::string_view input,
                const std::function<internal::Negotiation&()>& start);

wire::Negotiate NewStep(wire::Negotiate::Step step);

}  // namespace krpc::fuzz
