#pragma once

#include <krpc/admission/endpoint.h>
#include <krpc/admission/request.h>
#include <krpc/admission/snapshot.h>
#include <krpc/clock.h>
#include <krpc/result.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <stop_token>
#include <string>

namespace krpc::admission {
namespace internal {
class ClientCore;
}

// A query's right to run, which is given back when the ticket is dropped. It may outlive its client. Any thread may
// call any method, and none blocks.
class [[nodiscard]] Ticket {
 public:
  // Holds nothing, like one that was moved from.
  Ticket() = default;
  Ticket(Ticket&& other) noexcept = default;
  Ticket& operator=(Ticket&& other) noexcept;
  ~Ticket();

  const Schedule& schedule() const { return schedule_; }

  // OK while the query may run. Otherwise Aborted, saying how the admission was lost or that it was released.
  Status status() const;

  // Runs `callback` once if the admission is lost, or has been: stop the query then, as its share is about to be given
  // to others. It replaces an earlier callback, and runs on an I/O thread, where it must not block. It may be starting
  // while the ticket is dropped, so it must own what it uses.
  void OnLost(std::function<void(const Status&)> callback);

  // Gives back the memory and slots of a host that has finished. Repeats and unknown ids are ignored.
  void ReleaseHost(const UniqueId& executor_id);

  // Gives back everything.
  void Release();

 private:
  friend class AdmissionClient;
  Ticket(std::shared_ptr<internal::ClientCore> core, uint64_t sequence, Schedule schedule);

  std::shared_ptr<internal::ClientCore> core_;
  uint64_t sequence_ = 0;
  Schedule schedule_;
};

struct AdmissionClientOptions {
  // A call that is unanswered for this long is sent again. A call that waits in the queue for a verdict has this
  // on top of the 2 s for which the controller may hold it.
  TimeLimit call_timeout = std::chrono::seconds(2);

  // A request fails when the controller has been out of reach for this long.
  TimeLimit silence_timeout = std::chrono::seconds(60);
};

struct AdmitOptions {
  // A stop request ends the wait with Aborted. It has no effect on a ticket that was given.
  std::stop_token stop_token{};

  // Told what the query waits for when it is queued, and when that has changed. It runs on an I/O thread, must not
  // block, and never runs after the verdict.
  std::function<void(const std::string& reason)> on_queued{};
};

// A coordinator's side of admission: it keeps a lease with one controller, and has up to 50,000 requests and tickets.
// Any thread may call any method. Callbacks run one at a time on an I/O thread, and must not block. An exception that
// leaves one is logged.
class AdmissionClient {
 public:
  // A mistake in `options` is reported by every request.
  explicit AdmissionClient(const Endpoint& controller, const AdmissionClientOptions& options = {});
  AdmissionClient(const AdmissionClient&) = delete;
  AdmissionClient& operator=(const AdmissionClient&) = delete;

  // Requests end with Aborted, and tickets are lost. Unless it is called on an I/O thread or in a callback, it returns
  // after the last of their callbacks, which may run on this thread. So hold no lock that a callback takes.
  ~AdmissionClient();

  // Waits for the verdict. On an I/O thread it fails with IllegalState instead. A failure says why, with the numbers:
  //   InvalidArgument, NotFound   It is malformed or too large for the pool or executors, or has no such pool.
  //   ServiceUnavailable          A full queue, a quota, a disabled pool, or a controller out of reach.
  //   TimedOut                    It was queued for the pool's `queue_timeout`.
  //   Aborted                     It was cancelled.
  Result<Ticket> Admit(const Request& request, AdmitOptions options = {});

  // The same without waiting. `done` runs once, on an I/O thread. If the client could not start, it runs
  // inside this call instead.
  void AdmitAsync(const Request& request, AdmitOptions options, std::function<void(Result<Ticket>)> done);

  ClientSnapshot Snapshot() const;

 private:
  Status usable_;
  std::shared_ptr<internal::ClientCore> core_;
};

}  // namespace krpc::admission
