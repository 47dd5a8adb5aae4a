#include "cluster/interrupts.h"

#include <atomic>
#include <cstdlib>

namespace krpc::daemon {
namespace {

std::atomic<int> all_interrupts = 0;

}  // namespace

SignalHandler::SignalHandler(int signal, void (*handler)(int)) : signal_(signal) {
  struct sigaction action {};
  action.sa_handler = handler;
  sigaction(signal_, &action, &before_);
}

SignalHandler::~SignalHandler() { sigaction(signal_, &before_, nullptr); }

Interrupts::Interrupts() : before_(all_interrupts), handler_(SIGINT, [](int) { ++all_interrupts; }) {}

int Interrupts::count() const { return all_interrupts - before_; }

void ExitBySignal(int signal) {
  std::signal(signal, SIG_DFL);
  std::raise(signal);
  std::_Exit(128 + signal);  // Our caller had it blocked.
}

}  // namespace krpc::daemon
