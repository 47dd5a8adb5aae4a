// Ctrl-C. The kernel gives it to the main thread, where it ends a read or write that is blocked.
#pragma once

#include <csignal>

namespace krpc::daemon {

// While it lives, `signal` runs `handler`, and a system call that it interrupts is not restarted.
class SignalHandler {
 public:
  SignalHandler(int signal, void (*handler)(int));
  SignalHandler(const SignalHandler&) = delete;
  SignalHandler& operator=(const SignalHandler&) = delete;
  ~SignalHandler();

 private:
  const int signal_;
  struct sigaction before_ {};
};

// While it lives, SIGINT is counted rather than fatal.
class Interrupts {
 public:
  Interrupts();

  // Since this was made.
  int count() const;

 private:
  const int before_;
  const SignalHandler handler_;
};

// Ends the process as `signal` would have, so that a calling shell knows to stop too.
[[noreturn]] void ExitBySignal(int signal);

}  // namespace krpc::daemon
