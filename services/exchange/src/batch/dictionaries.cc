#include "batch/dictionaries.h"

#include <algorithm>
#include <utility>

namespace krpc::exchange::internal {
namespace {

void ListDictionaries(std::span<const Column> columns, std::vector<Dictionary>& dictionaries) {
  for (const Column& column : columns) {
    if (column.type.kind == Type::Kind::kDictionary) dictionaries.push_back(column.parts->dictionary);
    ListDictionaries(column.children(), dictionaries);
  }
}

// Takes them from the front of `dictionaries`.
void ReplaceDictionaries(std::span<Column> columns, std::span<const Dictionary>& dictionaries, Owners& owners) {
  for (Column& column : columns) {
    if (column.parts == nullptr) continue;
    ColumnParts& parts = AddParts(column, *column.parts, owners);
    if (parts.dictionary != nullptr) parts.dictionary = std::exchange(dictionaries, dictionaries.subspan(1)).front();
    ReplaceDictionaries(parts.children, dictionaries, owners);
  }
}

// Dictionaries that differ only in what lies under nulls count as different, which costs only the sending.
bool HaveSameValues(const Dictionary& left, const Dictionary& right) {
  if (left == right) return true;
  if (left->rows() != right->rows()) return false;
  const Result<Packed> a = Pack(*left);
  const Result<Packed> b = Pack(*right);
  return a.ok() && b.ok() && a->body.view() == b->body.view() &&
         std::ranges::equal(a->header.buffer_bytes(), b->header.buffer_bytes()) &&
         std::ranges::equal(a->header.child_rows(), b->header.child_rows()) &&
         std::ranges::equal(a->dictionaries, b->dictionaries, HaveSameValues);
}

}  // namespace

std::vector<Dictionary> DictionariesOf(const Batch& batch) {
  std::vector<Dictionary> dictionaries;
  if (!LayoutOf(batch.schema()).dictionaries.empty()) ListDictionaries(BatchAccess::ColumnsOf(batch), dictionaries);
  return dictionaries;
}

Batch DictionaryMatcher::Match(const Batch& batch, size_t source) {
  const std::vector<Dictionary> own = DictionariesOf(batch);
  if (own.empty()) return batch;
  if (current_.empty()) current_ = own;
  if (source >= sources_.size()) sources_.resize(source + 1);
  Latest& latest = sources_[source];
  latest.own.resize(own.size());
  latest.matched.resize(own.size());
  for (size_t i = 0; i < own.size(); ++i) {
    if (own[i] == latest.own[i]) continue;
    if (!HaveSameValues(own[i], current_[i])) current_[i] = own[i];
    latest.own[i] = own[i];
    latest.matched[i] = current_[i];
  }
  if (own == latest.matched) return batch;
  const std::span<const Column> from = BatchAccess::ColumnsOf(batch);
  std::vector<Column> columns(from.begin(), from.end());
  Owners owners = {std::make_shared<const Batch>(batch)};
  std::span<const Dictionary> replacements = latest.matched;
  ReplaceDictionaries(columns, replacements, owners);
  return BatchAccess::Make(batch.schema(), batch.rows(), std::move(columns), std::move(owners));
}

Result<std::vector<EncodedDictionary>> SentDictionaries::Update(size_t channel,
                                                                const std::vector<Dictionary>& dictionaries,
                                                                bool compress) {
  std::vector<EncodedDictionary> missing;
  current_.resize(dictionaries.size());
  for (size_t number = 0; number < dictionaries.size(); ++number) {
    Current& current = current_[number];
    if (current.dictionary != dictionaries[number]) {
      Result<EncodedBatch> encoded = Encoder::EncodeDictionary(*dictionaries[number], compress);
      if (!encoded.ok()) return encoded.status().Prepend("dictionary " + std::to_string(number));
      current = {dictionaries[number], std::make_shared<const EncodedBatch>(std::move(*encoded)), ++now_};
    }
    if (current.changed_at > sent_at_[channel]) missing.push_back({number, current.encoded});
  }
  sent_at_[channel] = now_;
  return missing;
}

}  // namespace krpc::exchange::internal
