#pragma once

#include <krpc/admission/pools.h>
#include <krpc/admission/snapshot.h>
#include <krpc/authorizer.h>
#include <krpc/clock.h>
#include <krpc/fwd.h>
#include <krpc/io_threads.h>
#include <krpc/result.h>

#include <cstddef>
#include <memory>
#include <optional>
#include <vector>

namespace krpc::admission {
namespace internal {
class ControllerCore;
}

struct ControllerOptions {
  std::vector<PoolOptions> pools = {PoolOptions{}};

  // A coordinator that is silent for this long has its queries released. It gives them up itself after four fifths of
  // this, which leaves it the rest to stop them. Leases are from 10 ms to a day.
  TimeLimit coordinator_lease = std::chrono::seconds(10);

  // An executor that is silent for this long is in no new schedule.
  TimeLimit executor_lease = std::chrono::seconds(4);

  // For this long after it starts, the controller learns what runs from heartbeats and admits nothing. It must cover
  // the leases that a predecessor gave, so unset it is `coordinator_lease`. Use 0 if no ticket of a predecessor can be
  // alive: in a new cluster, or when the only coordinator is in this process.
  std::optional<TimeLimit> recovery_period{};

  // The most that may hold a lease at once. More are refused.
  size_t max_coordinators = 1'000;
  size_t max_executors = 10'000;

  // For timers and the clock. Null means a thread of the controller's own.
  std::shared_ptr<IoThreads> io_threads{};
};

// Decides which queries run, and where. It keeps nothing on disk. Any thread may call any method.
class Controller {
 public:
  // Fails with InvalidArgument for a mistake in `options`.
  static Result<std::unique_ptr<Controller>> Create(ControllerOptions options = {});

  Controller(const Controller&) = delete;
  Controller& operator=(const Controller&) = delete;

  // Servers, clients and members may outlive it. To them it has then crashed.
  ~Controller();

  ControllerSnapshot Snapshot() const;

 private:
  friend class Endpoint;
  friend void AddAdmissionServices(Server& server, Controller& controller, const Authorizer& authorizer);

  Controller(std::shared_ptr<IoThreads> io_threads, std::shared_ptr<internal::ControllerCore> core);

  std::shared_ptr<IoThreads> io_threads_;
  std::shared_ptr<internal::ControllerCore> core_;
};

// Serves AdmissionControlService and MembershipService. Call it before Server::Start. Either may be destroyed first.
// With no `authorizer`, only the server's own identity may call.
void AddAdmissionServices(Server& server, Controller& controller, const Authorizer& authorizer = {});

}  // namespace krpc::admission
