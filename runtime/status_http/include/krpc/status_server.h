#pragma once

#include <krpc/address.h>
#include <krpc/clock.h>
#include <krpc/export.h>
#include <krpc/fwd.h>
#include <krpc/prometheus.h>
#include <krpc/status.h>
#include <krpc/status_table.h>

#include <chrono>
#include <cstddef>
#include <functional>
#include <memory>
#include <string>
#include <vector>

namespace krpc {
namespace internal {
class StatusSite;
}

struct StatusServerOptions {
  // At the top of every page.
  std::string title = "KRPC";

  // A request must name the server by a numeric address, "localhost", the host given to Start, or one of these. So a
  // web site cannot read the pages by pointing its own name at this machine.
  std::vector<std::string> host_names{};

  // Further connections wait until one of these closes.
  size_t max_connections = 32;

  // A connection carries one request, and is closed after this long, not counting the making of pages.
  TimeLimit request_timeout = std::chrono::seconds(10);

  // The most connections, and calls in flight, that /rpcz lists.
  size_t max_listed = 100;

  // Lets Start listen beyond this machine. The pages have no TLS and no authentication, so anyone who can reach the
  // address can then read users' names, addresses, traces and the texts of errors.
  bool allow_unauthenticated = false;

  // Serves the pages only below a random path, which url() gives. Any local user can find the port, but not that.
  bool secret_path = false;
};

// Serves an index, /metrics for Prometheus, /rpcz, and the application's own pages, over plain HTTP and to anyone who
// can reach its url(). It has one thread, which runs the functions that it is given, one at a time.
//
// Set it up from one thread, and before Start, which reports any mistake. All that it is given must outlive it.
class KRPC_EXPORT StatusServer {
 public:
  explicit StatusServer(StatusServerOptions options = {});
  StatusServer(const StatusServer&) = delete;
  StatusServer& operator=(const StatusServer&) = delete;

  // Stops, and waits for a page that is being made.
  ~StatusServer();

  // Each shows its subject in /metrics and /rpcz. Where there are several, `name` tells them apart: it becomes the
  // label "server" or "client", and begins the names of the tables.
  void AddServer(const Server& server, const std::string& name = {});
  void AddClient(const Client& client, const std::string& name = {});

  // `write` runs for each request for /metrics.
  void AddMetrics(std::function<void(PrometheusWriter&)> write);

  // Serves /`name`, and /`name`?format=json. A name has small letters, digits and underscores.
  void AddPage(const std::string& name, std::string description, std::function<std::vector<StatusTable>()> tables);

  // Port 0 picks a free one. An address that is not loopback is refused, unless `allow_unauthenticated` is set.
  Status Start(const Address& address = "127.0.0.1:0");

  // After Start: what was bound, and the URL of the index, as in "http://127.0.0.1:8080/".
  Address address() const;
  std::string url() const;

 private:
  std::unique_ptr<internal::StatusSite> site_;
};

}  // namespace krpc
