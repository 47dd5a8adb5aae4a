#include "streams_service.h"

#include <cstdint>
#include <optional>

namespace krpc::probe {

Task<Status> StreamsService::Count(const CountRequest* request, Writer<Number> out, RpcContext* /*context*/) {
  for (Number number; number.value() < request->last();) {
    number.set_value(number.value() + 1);
    KRPC_CO_RETURN_IF_ERROR(co_await out.WriteAsync(number));
  }
  co_return request->failure().empty() ? Status::OK() : Status::RuntimeError(request->failure());
}

Task<Status> StreamsService::Sum(Reader<Number> in, Number* response, RpcContext* /*context*/) {
  while (true) {
    const Result<std::optional<Number>> next = co_await in.NextAsync();
    if (!next.ok() || !*next) co_return next.status();
    int64_t sum = 0;
    if (__builtin_add_overflow(response->value(), (*next)->value(), &sum)) {
      co_return Status::InvalidArgument("the sum does not fit 64 bits");
    }
    response->set_value(sum);
  }
}

Task<Status> StreamsService::Mirror(Reader<Number> in, Writer<Number> out, RpcContext* /*context*/) {
  while (true) {
    const Result<std::optional<Number>> next = co_await in.NextAsync();
    if (!next.ok() || !*next) co_return next.status();
    KRPC_CO_RETURN_IF_ERROR(co_await out.WriteAsync(**next));
  }
}

}  // namespace krpc::probe
