#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace krpc::cli {

// "; did you mean NAME?" for the one of `names` that `typed` most likely stands for, or nothing if none is near.
// A name may have been typed without its package.
std::string DidYouMean(std::string_view typed, const std::vector<std::string>& names);

// The same or, failing that, "; " and `list_head` and the first few names.
std::string DidYouMeanOrList(std::string_view typed, const std::vector<std::string>& names, std::string_view list_head);

}  // namespace krpc::cli
