// The catalog's side: CatalogService, over a Hive Metastore. See docs/cluster/catalog.md.
#pragma once

#include <krpc/authorizer.h>
#include <krpc/fwd.h>
#include <krpc/jni/jvm.h>
#include <krpc/status.h>

#include <cstddef>
#include <string>

namespace krpc::catalog {

// Set either `state_dir` or `metastore_uri`.
struct CatalogServiceOptions {
  // Runs the metastore in this process, with its database and its warehouse in this folder, which is made if need be.
  // A process can use only one such folder, and keeps others out of it until it ends.
  std::string state_dir{};

  // Uses a metastore that is already running, as in "thrift://host:9083".
  std::string metastore_uri{};

  // The most calls that are in Java at once. They take turns at the metastore, but list files side by side.
  int threads = 16;

  // Callers beyond these are told that the server is busy, and try again.
  size_t max_queued_calls = 1000;

  // Who may call. Null means only the server's own identity.
  Authorizer authorizer{};
};

// Opens the metastore, which blocks for some seconds, and adds the service to a server that has not started. Each call
// begins a new life of the catalog, with a new service id.
Status AddCatalogService(Server& server, const jni::Jvm& jvm, const CatalogServiceOptions& options);

}  // namespace krpc::catalog
