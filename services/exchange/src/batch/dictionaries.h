// Telling when the dictionaries of a stream change, so that each travels once.
#pragma once

#include <cstdint>
#include <vector>

#include "batch/codec.h"

namespace krpc::exchange::internal {

// In the order of Layout::dictionaries.
std::vector<Dictionary> DictionariesOf(const Batch& batch);

// Gives batches whose dictionaries have the same values the same dictionaries, so that a pointer tells them apart.
class DictionaryMatcher {
 public:
  // Where a dictionary equals the one before it, the result has that one.
  Batch Match(const Batch& batch);

 private:
  std::vector<Dictionary> current_;
  std::vector<Dictionary> aliases_;  // Each was the latest to be found equal to the current one.
};

// Knows which dictionaries each channel of a sender has been sent.
class SentDictionaries {
 public:
  explicit SentDictionaries(size_t channels) : sent_at_(channels) {}

  // Those of `dictionaries` that must go with the channel's next batch. They last until the next call.
  Result<std::vector<EncodedDictionary>> Update(size_t channel, const std::vector<Dictionary>& dictionaries,
                                                bool compress);

 private:
  struct Current {
    Dictionary dictionary;
    EncodedBatch encoded;
    uint64_t changed_at = 0;
  };

  // Times are counts of changes.
  uint64_t now_ = 0;
  std::vector<Current> current_;
  std::vector<uint64_t> sent_at_;
};

}  // namespace krpc::exchange::internal
