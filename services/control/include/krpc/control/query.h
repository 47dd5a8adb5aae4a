// A query as its coordinator sees it.
#pragma once

#include <krpc/address.h>
#include <krpc/control/plan.h>
#include <krpc/sidecar.h>
#include <krpc/status.h>
#include <krpc/unique_id.h>

#include <cstddef>
#include <functional>
#include <future>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

namespace krpc::control {
namespace internal {
class NodeCore;
class QueryState;
}  // namespace internal

class Node;

// Each may be empty. They run on an I/O thread, one at a time and in order, and must not block. They may run before
// StartQuery returns. `host` and `instance` are positions in the plan.
struct QueryCallbacks {
  // Once for each Reporter::AddItem, in the host's order, and before its on_host_done.
  std::function<void(size_t host, size_t instance, std::string item)> on_item{};

  // Once for each host, when it has finished, will never start, or is given up. Its resources can be released.
  std::function<void(size_t host, const Status& status)> on_host_done{};

  // Once. Success comes after the last on_host_done; a failure may come before.
  std::function<void(const Status& outcome)> on_outcome{};

  // Once, after all the others.
  std::function<void()> on_released{};
};

struct InstanceProgress {
  UniqueId id{};
  bool finished = false;
  Counters counters{};
  // Shared, not copied. Read it with view().
  Sidecar profile{};
};

struct HostProgress {
  Address address{};
  bool started = false;
  // What on_host_done is given. Unset until the host is done.
  std::optional<Status> result{};
  std::vector<InstanceProgress> instances{};
};

// A query that Node::StartQuery has started. Any thread may call any method, also after the node has gone. One that was
// moved from may only be destroyed or assigned to.
class [[nodiscard]] Query {
 public:
  Query(Query&&) noexcept = default;

  // Assigning to a Query, or destroying it, cancels the query that it held.
  Query& operator=(Query&& other) noexcept;
  ~Query();

  // Stops all hosts. `reason` becomes the outcome at once, unless there is one or FinishEarly came first.
  void Cancel(const Status& reason = Status::Aborted("the query was cancelled")) const;

  // Says that no more rows are needed, as when a LIMIT is met. It stops all hosts and ignores failures and
  // cancels from now on, so a query that had not failed succeeds when the final reports are in.
  void FinishEarly() const;

  // Stops, on an I/O thread, when the query fails or is cancelled, and not when it succeeds. Give it to whatever the
  // coordinator itself waits in, such as the receiver of the result.
  std::stop_token stop_token() const { return failed_; }

  // Blocks until on_outcome has run, and gives the outcome. On an I/O thread it fails with IllegalState instead.
  Status Wait() const;

  // The latest from each host, in the plan's order.
  std::vector<HostProgress> Progress() const;

 private:
  friend class Node;
  Query(std::shared_ptr<internal::NodeCore> core, std::shared_ptr<internal::QueryState> state,
        std::shared_future<Status> outcome, std::stop_token failed);

  std::shared_ptr<internal::NodeCore> core_;
  std::shared_ptr<internal::QueryState> state_;
  std::shared_future<Status> outcome_;
  std::stop_token failed_;
};

}  // namespace krpc::control
