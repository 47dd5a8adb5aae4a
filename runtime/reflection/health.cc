#include <krpc/health.h>
#include <krpc/health/health.service.h>
#include <krpc/server.h>

#include <algorithm>
#include <memory>
#include <string>
#include <utility>

#include "base/text.h"
#include "base/utf8.h"
#include "server/served_names.h"

namespace krpc {
namespace {

class Health final : public health::HealthServiceIf {
 public:
  explicit Health(HealthOptions options) : options_(std::move(options)) {}

  void Check(const health::CheckRequest* request, health::CheckResponse* response, RpcContext* context) override {
    const std::string& service = request->service();
    if (!service.empty() && !std::ranges::binary_search(internal::ServedNames(*context), service)) {
      return context->RespondFailure(Status::NotFound("the server has no service " + internal::Quoted(service)));
    }
    const Status verdict = options_.check ? options_.check(service) : Status::OK();
    response->set_serving(verdict.ok());
    response->set_reason(internal::ReadableText(verdict.message()));
    context->RespondSuccess();
  }

 private:
  const HealthOptions options_;
};

}  // namespace

void AddHealthService(Server& server, HealthOptions options) {
  server.AddService(std::make_shared<Health>(std::move(options)), {.threads = 2, .max_queued_calls = 1000});
}

}  // namespace krpc
