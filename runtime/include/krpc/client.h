#pragma once

#include <krpc/clock.h>
#include <krpc/export.h>
#include <krpc/fwd.h>
#include <krpc/interceptor.h>
#include <krpc/io_threads.h>
#include <krpc/resolver.h>
#include <krpc/security.h>

#include <cstddef>
#include <memory>
#include <string>
#include <vector>

namespace krpc {
namespace internal {
class ClientCore;
}  // namespace internal

struct ClientOptions {
  // The name given to a server that takes it on trust. Empty means the name of the process's user. On a Unix socket a
  // server by default asks the kernel instead.
  std::string user{};

  ClientSecurity security{};

  // Null means a set of the client's own, with default options.
  std::shared_ptr<IoThreads> io_threads{};

  // Null means the system's.
  std::shared_ptr<Resolver> resolver{};

  // The limit on resolving a name, and then on connecting and negotiating with each of its addresses.
  TimeLimit connect_timeout = std::chrono::seconds(10);

  // A larger request fails unsent, and a larger response fails its call, or closes a connection to Kudu.
  // At most 2^31-1.
  size_t max_frame_bytes = size_t{50} << 20;

  // A call fails unsent, with ServiceUnavailable, while its connection is at either limit.
  size_t max_unsent_bytes_per_connection = size_t{1} << 30;
  size_t max_calls_per_connection = 65'536;

  // After this long in silence the kernel probes the peer, and closes the connection if it is gone. 0 turns it off.
  // The connection is also closed if the peer takes none of the bytes sent to it for 30 s longer than this.
  TimeLimit tcp_keepalive = std::chrono::seconds(60);

  // A connection with no calls is closed after this long. Kudu's servers do it themselves after 65 s, which can fail a
  // call that is just setting out. Idle connections are closed sooner if the process is running out of descriptors.
  TimeLimit idle_timeout = std::chrono::seconds(60);

  // A server that owes an answer and is silent gets a ping. If it is still silent after this long, its connection is
  // closed. A server that is its proxy's only one gets three times as long, as its calls have nowhere else to go.
  // kNoTimeout turns pings off. Kudu's servers, and those of release 0.1, get none.
  TimeLimit ping_timeout = std::chrono::seconds(4);

  // How often a name is resolved again while there is a connection to it.
  TimeLimit resolve_period = std::chrono::seconds(30);

  // Run in order.
  std::vector<ClientInterceptor> interceptors{};

  // Counts and times the calls of each method, for Client::GetStats.
  bool collect_metrics = false;
};

// Holds the connections that proxies share. It opens them as calls need them, up to a few for each address and plane,
// and closes those that are idle. One client is enough for a process. Any thread may call any method.
class KRPC_EXPORT Client {
 public:
  // A mistake in `options` is reported by every call.
  explicit Client(ClientOptions options);
  explicit Client();  // Not a default argument, for which GCC 12 can warn of uninitialized members in the caller's
                      // code.
  Client(const Client&) = delete;
  Client& operator=(const Client&) = delete;

  // Shuts down.
  ~Client();

  // What the client has done and is doing; include <krpc/stats.h>. It lists at most `max_listed` connections.
  ClientStats GetStats(size_t max_listed = 100) const;

  // Reads the files of `security.tls` again, for new connections. After a failure, the old ones stay in use.
  Status ReloadCertificates();
  // The same with other options, which may not leave out a certificate or CA that there was.
  Status ReplaceCertificates(const TlsOptions& tls);

  // Closes the connections. Calls in flight and all later ones fail with Aborted. Unless it is called on an I/O thread
  // or in an observer, it returns after the callbacks of those in flight have run or been given to their executors.
  void Shutdown();

  const std::shared_ptr<IoThreads>& io_threads() const { return io_threads_; }

 private:
  friend class internal::ClientCore;

  std::shared_ptr<IoThreads> io_threads_;
  std::shared_ptr<internal::ClientCore> core_;
};

}  // namespace krpc
