#pragma once

#include <krpc/address.h>
#include <krpc/catalog/requests.pb.h>
#include <krpc/clock.h>
#include <krpc/fwd.h>
#include <krpc/result.h>

#include <chrono>
#include <functional>
#include <memory>
#include <string>

namespace krpc::catalog {

struct CatalogClientOptions {
  // The limit on a call with all its attempts.
  TimeLimit timeout = std::chrono::seconds(60);

  // A call gives up sooner if the catalog refuses it or is not there for this long, which allows for a restart.
  TimeLimit outage_timeout = std::chrono::seconds(30);

  // An attempt with no answer by then counts as lost. Each one that is lost doubles this, so slow work still ends.
  TimeLimit attempt_timeout = std::chrono::seconds(2);

  // As in ProxyOptions.
  std::string server_name{};
};

struct ChangeOutcome {
  // What was done, for a person to read. Its words may change.
  std::string summary{};

  // Nothing was done, as `if_exists` or `if_not_exists` allowed.
  bool skipped = false;
};

// Calls CatalogService with retries, and hears of its changes. It needs no JVM. Any thread but an I/O thread may call
// any method; the calls block, and Client::Shutdown ends them.
class CatalogClient {
 public:
  // Runs on a thread that Subscribe starts, and on those that make changes through this client, several at once.
  // Changes may come twice and out of order. If it returns a failure, it is given those changes again.
  using Listener = std::function<Status(const ChangesPB&)>;

  // `client` must outlive this.
  CatalogClient(Client& client, const Address& catalog, CatalogClientOptions options = {});
  ~CatalogClient();

  // For a catalog that has moved. Calls in progress use it from their next attempt.
  void SetAddress(const Address& catalog);

  // From now on `listener` hears of every change, starting with an invalidation of everything. It hears of one made
  // through this client before that call returns. A client has at most one listener.
  Status Subscribe(Listener listener);

  // For these three, a failure's execution() is kMayHaveRun if the outcome is unknown.

  // Never runs twice, and a lost reply is recovered. But if the catalog restarts while a reply is lost, nothing knows
  // whether it ran, and the result is Aborted.
  Result<ChangeOutcome> ExecDdl(ExecDdlRequestPB request);

  // Repeating these is harmless, so they are also retried across a restart.
  Result<ChangeOutcome> UpdateCatalog(const UpdateCatalogRequestPB& request);
  Result<ChangeOutcome> ResetMetadata(const ResetMetadataRequestPB& request);

  Result<GetPartialCatalogObjectResponsePB> GetPartialCatalogObject(const GetPartialCatalogObjectRequestPB& request);

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace krpc::catalog
