#pragma once

#include <functional>
#include <memory>
#include <utility>

#include "common/strand.h"
#include "control/lease.h"
#include "control/transport.h"

namespace krpc::control::internal {

// A node's strand, with its way to its peers. Both methods need the lock.
class NodeStrand final : public common::Strand {
 public:
  NodeStrand(std::shared_ptr<common::Environment> environment, std::shared_ptr<Transport> transport)
      : Strand(std::move(environment)), transport_(std::move(transport)) {}

  // Enters `logic` after the pause that is due for `failures` in a row.
  void Retry(int failures, const Lease& lease, std::function<void()> logic) {
    const Duration pause = environment().Backoff(failures, lease.first_retry_pause(), lease.renewal_interval());
    environment().RunAfter(pause, Bind(std::move(logic)));
  }

  // Enters `call.done` with the result.
  template <typename Call>
  void Send(Call call) {
    call.done = Bind(std::move(call.done));
    DeferUrgent([this, call = std::move(call)]() mutable { transport_->Send(std::move(call)); });
  }

 private:
  const std::shared_ptr<Transport> transport_;
};

}  // namespace krpc::control::internal
