#include "near_name.h"

#include <algorithm>
#include <cctype>
#include <cstddef>
#include <numeric>

namespace krpc::cli {
namespace {

// Case, underscores and dashes count for nothing, and a method may follow its service after a dot or a slash.
std::string Folded(std::string_view name) {
  std::string folded;
  for (const unsigned char c : name) {
    if (c != '_' && c != '-') folded += c == '/' ? '.' : static_cast<char>(std::tolower(c));
  }
  return folded;
}

// Swapping two neighbours is one edit.
size_t EditsBetween(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  std::vector<size_t> above = row;
  std::vector<size_t> two_above = row;
  for (size_t i = 1; i <= a.size(); ++i) {
    two_above.swap(above);
    above.swap(row);
    row[0] = i;
    for (size_t j = 1; j <= b.size(); ++j) {
      row[j] = std::min({above[j] + 1, row[j - 1] + 1, above[j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1)});
      const bool swapped = i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1];
      if (swapped) row[j] = std::min(row[j], two_above[j - 2] + 1);
    }
  }
  return row.back();
}

}  // namespace

std::string DidYouMean(std::string_view typed, const std::vector<std::string>& names) {
  constexpr size_t kLongestName = 500;
  const std::string wanted = Folded(typed.substr(0, kLongestName));
  const size_t last_part = wanted.size() - (wanted.rfind('.') + 1);
  size_t fewest = std::min<size_t>(last_part / 3, 3) + 1;
  const std::string* nearest = nullptr;
  for (const std::string& name : names) {
    const std::string folded = Folded(std::string_view(name).substr(0, kLongestName));
    size_t start = 0;
    do {
      if (const size_t edits = EditsBetween(wanted, std::string_view(folded).substr(start)); edits < fewest) {
        fewest = edits;
        nearest = &name;
      }
      start = folded.find('.', start) + 1;
    } while (start != 0);
  }
  return nearest != nullptr ? "; did you mean " + *nearest + "?" : "";
}

std::string DidYouMeanOrList(std::string_view typed, const std::vector<std::string>& names,
                             std::string_view list_head) {
  constexpr size_t kMostListed = 20;
  std::string hint = DidYouMean(typed, names);
  if (!hint.empty() || names.empty()) return hint;
  hint = "; " + std::string(list_head) + " " + names[0];
  for (size_t i = 1; i < std::min(names.size(), kMostListed); ++i) hint += ", " + names[i];
  return names.size() > kMostListed ? hint + ", ..." : hint;
}

}  // namespace krpc::cli
