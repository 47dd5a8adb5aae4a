// A coordinator's side: the Java front end and its cache of the catalog. See docs/catalog.md.
#pragma once

#include <krpc/catalog/client.h>
#include <krpc/catalog/frontend.pb.h>
#include <krpc/jni/jvm.h>

#include <chrono>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

namespace krpc::catalog {

struct FrontendOptions {
  CatalogClientOptions catalog{};

  // About how much of the Java heap the cache may take. 0 means a quarter.
  int64_t cache_bytes = 0;

  // Those who miss the cache together share one fetch. One who has waited this long for another's makes its own.
  Duration shared_fetch_patience = std::chrono::seconds(1);
};

// What lasts from one of a user's statements to the next. One thread at a time may use it.
struct Session {
  std::string database = "default";
  PlanOptionsPB plan_options{};
};

// Runs statements about metadata, and always sees the changes that it has made. Any thread but an I/O thread may call
// any method. They block, so call them from a bounded pool, such as the workers of a service with Dispatch::kWorkers.
class Frontend {
 public:
  // Does not wait for the catalog. `client` must outlive the result.
  static Result<std::unique_ptr<Frontend>> Start(const jni::Jvm& jvm, Client& client, const Address& catalog,
                                                 const FrontendOptions& options = {});
  ~Frontend();

  // Runs one statement. SHOW and DESCRIBE give their rows, USE nothing, and the others one row with a summary.
  Result<TextResultPB> Execute(std::string_view sql, Session& session);

  // The same in two steps. The first changes nothing. Queries, EXPLAIN ANALYZE and SET are for a coordinator to run
  // itself, and Execute refuses them.
  Result<ExecRequestPB> CreateExecRequest(std::string_view sql, const Session& session);
  Result<TextResultPB> Execute(const ExecRequestPB& request, Session& session);

  // For SetAddress and UpdateCatalog. The cache sees a change made through it at once.
  CatalogClient& catalog();

 private:
  struct Parts;
  explicit Frontend(std::unique_ptr<Parts> parts);

  std::unique_ptr<Parts> parts_;
};

}  // namespace krpc::catalog
