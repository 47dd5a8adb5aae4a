#pragma once

#include <krpc/call_options.h>
#include <krpc/catalog/client.h>
#include <krpc/status.h>

#include "common/environment.h"

namespace krpc::catalog {

// Paces the attempts at one call. A proxy's RetryPolicy would not do: the address may change between attempts, and a
// DDL must know whether an earlier one may have run.
class Attempts {
 public:
  // Both must outlive this.
  Attempts(common::Environment& environment, const CatalogClientOptions& options);

  TimePoint NextDeadline() const;

  // Blocks for a pause and returns true, if the call should be tried again after `failure`.
  bool PauseAfter(const Status& failure);

  // Whether any attempt that failed may have run.
  bool may_have_run() const { return may_have_run_; }

 private:
  common::Environment& environment_;
  const CatalogClientOptions& options_;
  const TimePoint deadline_;
  Duration attempt_timeout_;
  TimePoint outage_deadline_ = kNoDeadline;
  int failures_ = 0;
  bool may_have_run_ = false;
};

// Blocks before the attempt that follows `failures` in a row. It is never long, so that a catalog is soon found again.
void PauseBeforeRetry(common::Environment& environment, int failures);

}  // namespace krpc::catalog
