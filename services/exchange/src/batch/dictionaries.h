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
  // Where a dictionary equals the one before it, the result has that one. It is compared only when its `source`, which
  // is a small number, changes it.
  Batch Match(const Batch& batch, size_t source = 0);

 private:
  struct Latest {
    std::vector<Dictionary> own;
    std::vector<Dictionary> matched;
  };

  std::vector<Dictionary> current_;
  std::vector<Latest> sources_;
};

// Knows which dictionaries each channel of a sender has been sent.
class SentDictionaries {
 public:
  explicit SentDictionaries(size_t channels) : sent_at_(channels) {}

  // Those of `dictionaries` that must go with the channel's next batch.
  Result<std::vector<EncodedDictionary>> Update(size_t channel, const std::vector<Dictionary>& dictionaries,
                                                bool compress);

 private:
  struct Current {
    Dictionary dictionary;
    std::shared_ptr<const EncodedBatch> encoded;
    uint64_t changed_at = 0;
  };

  // Times are counts of changes.
  uint64_t now_ = 0;
  std::vector<Current> current_;
  std::vector<uint64_t> sent_at_;
};

}  // namespace krpc::exchange::internal
