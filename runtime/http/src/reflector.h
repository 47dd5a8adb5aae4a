#pragma once

#include <google/protobuf/descriptor.h>
#include <krpc/http/messages.pb.h>

#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace krpc::http {

// Answers the questions of gRPC's reflection, with no more than our own service has shown to the same caller.
class Reflector {
 public:
  // `schema` is a serialized GetSchemaResponse.
  explicit Reflector(std::string_view schema);

  Reply Answer(const Question& question) const;

 private:
  using File = google::protobuf::FileDescriptor;

  const File* FindFile(const Question& question) const;
  bool ListExtensions(const std::string& type, Reply::Extensions& list) const;

  std::vector<std::string> services_;
  std::set<const File*> files_;
  bool adds_health_ = false;
};

}  // namespace krpc::http
