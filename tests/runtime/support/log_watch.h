#pragma once

#include <glog/logging.h>

#include <string>

#include "support/events.h"

namespace krpc::test {

// Collects the lines of the log for as long as it lives.
class LogWatch final : google::LogSink {
 public:
  LogWatch() { google::AddLogSink(this); }
  ~LogWatch() override { google::RemoveLogSink(this); }

  Mailbox<std::string> lines;

 private:
  using LogSink::send;
  void send(google::LogSeverity /*severity*/, const char* /*path*/, const char* /*file*/, int /*line*/,
            const google::LogMessageTime& /*time*/, const char* text, size_t size) override {
    lines.Push({text, size});
  }
};

}  // namespace krpc::test
