#pragma once

#include <sys/types.h>

#include <memory>
#include <utility>

#include "base/mutex.h"
#include "io/event_loop.h"
#include "server/call_list.h"
#include "server/worker_pool.h"

namespace krpc::internal {

// The calls of one service that one loop has just read. The thread that read them runs those of methods that have
// proved quick, as long as no call is waiting for the service. So such a call meets no lock that other loops use, and
// its batch takes one slot. All others go to the service's queue, in the order in which they came.
//
// So do quick calls that are enough work for several cores. The thread then helps: it takes quick calls from the queue
// turn after turn, in place of one worker, and between turns it writes everyone's answers together.
class alignas(64) LoopBatch final : public OffLoopWork {
 public:
  explicit LoopBatch(std::shared_ptr<WorkerPool> pool) : pool_(std::move(pool)) {}

  // On `loop`. Runs or refuses `call`, sooner or later.
  void Submit(InboundCall* call, EventLoop& loop);

  bool RunBriefly() override;
  void HandOver() override;

 private:
  // True if calls are left that it should run in its next turn.
  bool RunQuickCalls();
  void SetHelpingLocked(bool helps) KRPC_REQUIRES(mutex_);
  void LoseDriverLocked() KRPC_REQUIRES(mutex_);

  const std::shared_ptr<WorkerPool> pool_;

  Mutex mutex_;  // Contended only once the thread that runs the calls has been displaced.
  CallList calls_ KRPC_GUARDED_BY(mutex_);
  // The handler that was begun last, until it returns.
  HostedMethod* running_method_ KRPC_GUARDED_BY(mutex_) = nullptr;
  bool has_driver_ KRPC_GUARDED_BY(mutex_) = false;  // Its loop is yet to call RunBriefly or HandOver.
  bool helps_ KRPC_GUARDED_BY(mutex_) = false;
  pid_t running_thread_ KRPC_GUARDED_BY(mutex_) = 0;
};

}  // namespace krpc::internal
