#pragma once

#include <krpc/address.h>
#include <krpc/clock.h>
#include <krpc/export.h>
#include <krpc/fwd.h>
#include <krpc/interceptor.h>
#include <krpc/io_threads.h>
#include <krpc/security.h>
#include <krpc/service.h>
#include <krpc/status.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace krpc {
namespace internal {
class ServerCore;
}

// Where handlers run.
enum class Dispatch {
  // Handlers may block. A method that has proved quick runs on the thread that read its call, which saves two
  // context switches. If it blocks after all, another thread takes over the I/O within about half a millisecond.
  kAdaptive,
  // Handlers may block, and always run on the service's own workers.
  kWorkers,
  // Handlers run on the I/O thread, with no queue, and must never block.
  kInline,
};

struct MethodOptions {
  // Replaces the service's.
  std::optional<Dispatch> dispatch{};

  // Higher goes first. Within a priority callers take turns, and each caller's calls go in the order of their arrival.
  int priority = 0;

  // Room in the queue, beyond the service's limits, that only this method can use and that no call is evicted from.
  size_t reserved_calls = 0;
  size_t reserved_bytes = size_t{1} << 20;

  // The most calls whose handlers have begun and not answered. Beyond it a call gets kServerTooBusy. A call that is
  // held or awaits something uses no thread, so ServiceOptions::threads does not limit these. 0 leaves them to the
  // server's limits on memory and on each connection.
  size_t max_open_calls = 0;

  // A stream of this method fails with TimedOut once no message has moved for this long, either way.
  TimeLimit idle_timeout = kNoTimeout;
};

// For a program that keeps its own account of the calls that wait, as of their memory. Either may be left out. Both run
// on several threads at once, I/O threads among them, so they must not block. They must own what they use, as a
// call that is held can be dropped after the server has been destroyed.
struct QueueHooks {
  // Runs as a call is about to join the queue, or to pass it by, before its request is parsed. A failure or an
  // exception refuses the call with kServerTooBusy, and `on_dropped` does not hear of it.
  std::function<Status(const RpcContext&)> on_queued{};

  // Runs once for each call that was let in and is answered without its handler, just before that answer is sent: it
  // was evicted, was late, was cancelled, or failed a later check, such as authorization. The status is the one that
  // its caller gets, so it is OK for a retry that is given a stored response.
  std::function<void(const RpcContext&, const Status&)> on_dropped{};
};

struct ServiceOptions {
  Dispatch dispatch = Dispatch::kAdaptive;

  // The most handlers that run at once, inline ones apart. Threads start as they are needed, and end when idle.
  // 0 means two for each core and at least 16, and up to 16 times that while handlers are blocked.
  int threads = 0;

  // Beyond either limit the last in line gets kServerTooBusy, which is the newest call of the caller who has most.
  // Calls of 64 KiB or more have as many bytes again, and beyond those their senders are slowed instead.
  size_t max_queued_calls = 10'000;
  size_t max_queued_bytes = size_t{128} << 20;

  // By the name in the .proto file.
  std::map<std::string, MethodOptions> methods{};

  QueueHooks queue_hooks{};
};

// Limits on the results kept for methods with `track_rpc_result`.
struct ResultTrackerOptions {
  // A result unused for this long is dropped, and another attempt then gets kRequestStale.
  TimeLimit result_lifetime = std::chrono::minutes(10);

  // A sender silent for this long is forgotten. A retry from KRPC's client then gets kRequestStale, and one from Kudu's
  // runs as a new request.
  TimeLimit client_lifetime = std::chrono::hours(1);

  // Over this, the results unused for longest are dropped early. If the senders alone fill half of it, so are
  // those that have been silent longest. Either way a retry gets kRequestStale, for which an eighth more may be taken.
  size_t max_bytes = size_t{64} << 20;
};

// Which calls are kept, with their traces, by a server that collects metrics.
struct SlowCallOptions {
  // From a call's arrival to its answer.
  TimeLimit threshold = std::chrono::milliseconds(100);

  // Each method keeps its slowest call and its latest, this many in all.
  size_t kept_per_method = 4;

  // A method keeps at most one in this time, unless the call is its slowest yet.
  TimeLimit sampling_interval = std::chrono::seconds(1);
};

struct ServerOptions {
  ServerSecurity security{};

  // Null means a set of the server's own, with default options.
  std::shared_ptr<IoThreads> io_threads{};

  // A larger request gets kInvalidRequest, or closes its connection if that is from Kudu. A larger response is sent as
  // an error. At most 2^31-1.
  size_t max_frame_bytes = size_t{50} << 20;

  // The budget for requests: arriving, queued, parsed, held, or kept as sidecars. While it is spent, calls of 64 KiB or
  // more wait for up to 5 s, and then they and others get kServerTooBusy, except those that fit a method's reserved
  // room. Its last eighth is for small calls on connections that have little else in memory.
  // Unsent answers have a budget of the same size. Once it is nearly spent, callers that have stopped reading are
  // closed. Once messages that wait for their readers have spent it, a stream that would add one fails.
  size_t max_memory_bytes = size_t{1} << 30;

  // The same for the requests of one caller's lanes, which also never get more than half of the above. A request that
  // would take more than this by itself once parsed gets kInvalidRequest.
  size_t max_memory_bytes_per_connection = size_t{512} << 20;

  // While a caller leaves more than this unread, its connection is not read and its queued calls wait.
  // It is never more than a quarter of max_memory_bytes.
  size_t max_unsent_bytes_per_connection = size_t{8} << 20;

  // Unanswered calls, held ones included. More get kServerTooBusy.
  size_t max_calls_per_connection = 65'536;

  // At the limit, one that has been idle for a second makes room for a newcomer. If there is none, that is closed.
  size_t max_connections = 65'536;

  // A connection that has not finished negotiating by then is closed.
  TimeLimit handshake_timeout = std::chrono::seconds(3);

  // A connection is closed if, for this long, it sends no more of a frame that it began, or reads none of its answers.
  TimeLimit stall_timeout = std::chrono::seconds(60);

  // A KRPC client with no calls for this long is asked to close its connection. Others cannot be asked, and a close
  // could fail a call that is just setting out, so theirs stay until they are in a newcomer's way.
  TimeLimit idle_timeout = std::chrono::minutes(2);

  // After this long in silence the kernel probes the peer, and closes the connection if it is gone. 0 turns it off.
  // It is also closed if the peer acknowledges nothing that was sent to it for 30 s longer than this.
  TimeLimit tcp_keepalive = std::chrono::seconds(60);

  ResultTrackerOptions result_tracker{};

  // Run in order.
  std::vector<ServerInterceptor> interceptors{};

  // Counts and times the calls of each method, and keeps traces, for Server::GetStats.
  bool collect_metrics = false;
  SlowCallOptions slow_calls{};

  // The codecs that callers may ask for; see <krpc/compression.h>. All limits apply to the decompressed bytes.
  std::vector<const Codec*> compression{};
};

// kStopping lasts from the moment that a drain begins.
enum class ServerState { kSettingUp, kServing, kStopping };

// Serves services on one or more addresses. Any thread may call any method.
class KRPC_EXPORT Server {
 public:
  explicit Server(ServerOptions options);
  explicit Server();  // Not a default argument, for which GCC 12 can warn of uninitialized members in the caller's
                      // code.
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;

  // Shuts down with no time to drain, and waits for the handlers that are running to return.
  // In a handler or on an I/O thread, it leaves that to a thread in the background.
  ~Server();

  // Call it before Start, which reports any mistake.
  void AddService(std::shared_ptr<Service> service, const ServiceOptions& options = {});

  // Listens on `address`; port 0 picks a free one. Until Start, calls get kUnavailable. May be called many times.
  // A host name is resolved here, and all of its addresses that this machine has are bound, on one port. An address
  // that other machines can reach is refused unless `security` says how to verify them, or allows them unverified.
  Status Bind(const Address& address);

  // Listens on a TCP or Unix socket that is listening already, such as one inherited from systemd. The server makes it
  // non-blocking and works on a duplicate, so `descriptor` is still yours to close. Connections wait in the socket
  // until Start. Shutting down leaves it and its file alone, so while a copy is open they wait there for the next
  // server.
  Status BindToSocket(int descriptor);

  // Begins to serve on all that was bound. The second form binds first.
  Status Start();
  Status Start(const Address& address);

  // What was bound, in order, with real ports. address() and port() give the first.
  std::vector<Address> addresses() const;
  Address address() const;
  uint16_t port() const;

  ServerState state() const;

  // The full names of the services that were added, sorted. They are also the names of their protobuf descriptors.
  std::vector<std::string> service_names() const;

  // The name that a caller with this server's own credentials has, if it authenticates by `method`: the user of its
  // certificate, its Kerberos service, or without credentials the process's login name. Empty if there is none.
  std::string OwnUser(RemoteUser::Method method) const;

  // What the server has done and is doing; include <krpc/stats.h>. It lists at most `max_listed` connections, and as
  // many calls in flight.
  ServerStats GetStats(size_t max_listed = 100) const;

  // Reads the files of `security.tls` again, for new connections. After a failure, the old ones stay in use.
  Status ReloadCertificates();
  // The same with other options, which may not leave out a certificate or CA that there was.
  Status ReplaceCertificates(const TlsOptions& tls);

  // Drains: stops listening, refuses new calls with kServerShuttingDown, and lets accepted calls be answered. At the
  // deadline it refuses those still queued and closes the connections. True if every call was answered in time,
  // but for those that were forgotten: their callers have gone, and their handlers returned with no answer or handle.
  // In a handler or on an I/O thread it only begins the drain, and returns false.
  bool Shutdown(TimePoint deadline);
  bool Shutdown(TimeLimit timeout = std::chrono::seconds(30));

  const std::shared_ptr<IoThreads>& io_threads() const { return io_threads_; }

 private:
  friend class internal::ServerCore;

  std::shared_ptr<IoThreads> io_threads_;
  std::shared_ptr<internal::ServerCore> core_;
};

}  // namespace krpc
