#pragma once

#include <krpc/sidecar.h>
#include <krpc/status.h>

#include <vector>

#include "commands.h"
#include "prepared_call.h"
#include "schema.h"

namespace krpc::cli {

// Shows what `krpc call` gets back. It must not outlive its arguments.
class CallOutput {
 public:
  CallOutput(Schema& schema, const PreparedCall& call, Format format, const OutputFlags& flags)
      : schema_(schema), call_(call), format_(format), flags_(flags) {}

  // Before the call, so that its sidecars are not lost.
  Status MakeSidecarsDir() const;

  // Prints a response, or the next message of a stream, and saves its sidecars.
  Status Show(const AnyMessage& response, const std::vector<Sidecar>& sidecars);

  // Prints the metadata of a response or a failure, if the flags ask for it.
  void ShowMetadata(const std::vector<MetadataEntry>& metadata) const;

  // A call's failure, with all that is known of it.
  Status Explained(const Status& failure) const;

 private:
  Status Print(const google::protobuf::Message& response);
  Status SaveSidecars(const std::vector<Sidecar>& sidecars);

  Schema& schema_;
  const PreparedCall& call_;
  const Format format_;
  const OutputFlags& flags_;
  size_t sidecars_seen_ = 0;
  bool has_warned_of_fields_ = false;
};

}  // namespace krpc::cli
