#include "diagnostics.h"

#include <algorithm>
#include <cstddef>
#include <utility>

#include "comments.h"

namespace krpc::generator {

using google::protobuf::FileDescriptor;
using google::protobuf::SourceLocation;

std::string Position(const FileDescriptor& file, const SourceLocation& location) {
  return std::string(file.name()) + ":" + std::to_string(location.start_line + 1) + ":" +
         std::to_string(location.start_column + 1);
}

std::string Position(const FileDescriptor& file, std::vector<int> path) {
  for (SourceLocation location; !path.empty(); path.pop_back()) {
    if (file.GetSourceLocation(path, &location)) return Position(file, location);
  }
  return std::string(file.name());
}

void Diagnostics::Refuse(const std::string& position, const std::string& cause, const std::string& cure) {
  std::string line = Printable(position + ": " + cause + "; " + cure);
  if (seen_.insert(line).second) lines_.push_back(std::move(line));
}

std::string Diagnostics::ToString() const {
  constexpr size_t kMostLines = 50;
  const size_t shown = std::min(lines_.size(), kMostLines);
  std::string text;
  for (size_t i = 0; i < shown; ++i) text.append(i == 0 ? "" : "\n").append(lines_[i]);
  if (shown < lines_.size()) text += "\n... and " + std::to_string(lines_.size() - shown) + " more";
  return text;
}

}  // namespace krpc::generator
