// The role that keeps databases and tables in a metastore.
#include <krpc/catalog/service.h>

#include "krpcd/process.h"

namespace krpc::daemon {

Result<std::shared_ptr<Duties>> StartCatalog(Process& process) {
  catalog::CatalogServiceOptions options = {.state_dir = process.options.state_dir,
                                            .metastore_uri = process.options.metastore_uri,
                                            .authorizer = process.daemons_only};
  if (options.state_dir.empty() && options.metastore_uri.empty()) options.state_dir = process.cluster->catalog_dir();
  KRPC_RETURN_IF_ERROR(catalog::AddCatalogService(process.server, *process.jvm, options));
  return {std::make_shared<Duties>()};
}

}  // namespace krpc::daemon
