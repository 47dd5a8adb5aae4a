#pragma once

namespace krpc::internal {

// Held around each use of MIT Kerberos, which destroys its locks as the process ends and aborts a thread that then
// takes one. The end waits up to a second for those who hold a barrier, and a thread that asks for one after that
// sleeps.
class ExitBarrier {
 public:
  ExitBarrier();
  ExitBarrier(const ExitBarrier&) = delete;
  ExitBarrier& operator=(const ExitBarrier&) = delete;
  ~ExitBarrier();
};

}  // namespace krpc::internal
