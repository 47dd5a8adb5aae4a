// SQL statements about databases and tables, through the Java front end and its cache. See docs/cluster/catalog.md.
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
namespace internal {
class FrontendCore;
}  // namespace internal

struct FrontendOptions {
  CatalogClientOptions catalog{};

  // About how much of the Java heap the cache may take. 0 means a quarter.
  int64_t cache_bytes = 0;

  // Those who miss the cache together share one fetch. One who has waited this long for another's makes its own.
  TimeLimit shared_fetch_patience = std::chrono::seconds(1);
};

// What lasts from one of a user's statements to the next. One thread at a time may use it.
struct Session {
  std::string database = "default";
};

// Runs statements about metadata, and always sees the changes that it has made. Any thread but an I/O thread may call
// any method. They block, so call them from a bounded pool, such as the workers of a service with Dispatch::kWorkers.
class Frontend {
 public:
  // Does not wait for the catalog. `client` must outlive the result.
  static Result<std::unique_ptr<Frontend>> Start(const jni::Jvm& jvm, Client& client, const Address& catalog,
                                                 const FrontendOptions& options = {});
  ~Frontend();

  // Runs one statement. SHOW, DESCRIBE and EXPLAIN give their rows, USE nothing, and the others one row with a summary.
  // Queries, writes and SET need krpcd, and give NotSupported.
  Result<TextResultPB> Execute(std::string_view sql, Session& session);

  // For SetAddress and UpdateCatalog. The cache sees a change made through it at once.
  CatalogClient& catalog();

 private:
  explicit Frontend(std::unique_ptr<internal::FrontendCore> core);

  std::unique_ptr<internal::FrontendCore> core_;
};

}  // namespace krpc::catalog
