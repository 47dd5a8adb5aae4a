#pragma once

#include <krpc/control/node_options.h>
#include <krpc/control/shutdown.h>

#include <functional>
#include <optional>

#include "control/node_strand.h"

namespace krpc::control::internal {

// Decides when a node may exit. Every method needs the strand's lock, and the functions given run under it.
class DrainCore {
 public:
  // `refuse` fails the node's queries, and has it refuse new ones.
  DrainCore(NodeStrand& strand, const DrainOptions& options, std::function<NodeStats()> count,
            std::function<void(const Status&)> refuse)
      : strand_(strand), options_(options), count_(std::move(count)), refuse_(std::move(refuse)) {}

  static Status ShuttingDown() { return Status::ServiceUnavailable("the node is shutting down"); }

  DrainStatus Begin(std::optional<Duration> timeout);
  bool has_begun() const { return has_begun_; }

  // Call it when the node has let go of something.
  void Check();

  void Close();

 private:
  void Announce();
  void SetAlarm();
  void Wake();
  void AllowExit();

  NodeStrand& strand_;
  const DrainOptions& options_;
  const std::function<NodeStats()> count_;
  const std::function<void(const Status&)> refuse_;

  bool has_begun_ = false;
  bool acknowledged_ = false;
  bool refusing_ = false;
  bool may_exit_ = false;
  TimePoint grace_end_ = kNoDeadline;
  TimePoint cancel_time_ = kNoDeadline;
  TimePoint deadline_ = kNoDeadline;
  common::Alarm alarm_;
};

}  // namespace krpc::control::internal
