#pragma once

#include "streams.service.h"

namespace krpc::probe {

// Does what the comments in streams.proto say.
class StreamsService : public StreamsIf {
 public:
  Task<Status> Count(const CountRequest* request, Writer<Number> out, RpcContext* context) override;
  Task<Status> Sum(Reader<Number> in, Number* response, RpcContext* context) override;
  Task<Status> Mirror(Reader<Number> in, Writer<Number> out, RpcContext* context) override;
};

}  // namespace krpc::probe
