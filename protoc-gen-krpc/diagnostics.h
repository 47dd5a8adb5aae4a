#pragma once

#include <google/protobuf/descriptor.h>

#include <set>
#include <string>
#include <vector>

namespace krpc::generator {

// "file:line:column" of the element at `path`, which is as in SourceCodeInfo, or else of its nearest parent. Just the
// file if protoc sent no positions.
std::string Position(const google::protobuf::FileDescriptor& file, std::vector<int> path);
std::string Position(const google::protobuf::FileDescriptor& file, const google::protobuf::SourceLocation& location);

template <typename Descriptor>
std::string Position(const google::protobuf::FileDescriptor& file, const Descriptor* element) {
  google::protobuf::SourceLocation location;
  return element->GetSourceLocation(&location) ? Position(file, location) : Position(file, std::vector<int>{});
}

// Collects the reasons to refuse, so that one run shows them all.
class Diagnostics {
 public:
  void Refuse(const std::string& position, const std::string& cause, const std::string& cure);

  bool empty() const { return lines_.empty(); }

  // One line for each, in the order found.
  std::string ToString() const;

 private:
  std::vector<std::string> lines_;
  std::set<std::string> seen_;  // A file that several others import is checked for each.
};

}  // namespace krpc::generator
