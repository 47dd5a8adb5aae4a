// Where results and progress go.
#pragma once

#include <krpc/clock.h>
#include <krpc/daemon/sql_service.pb.h>
#include <krpc/status.h>

#include <streambuf>
#include <string>
#include <vector>

#include "cluster/interrupts.h"

namespace krpc::daemon {

// One statement's progress and totals, on standard error. It is silent unless that is a terminal, and also if the
// results go into a pipe, whose reader may be using the screen.
class StatusLine {
 public:
  StatusLine();
  StatusLine(const StatusLine&) = delete;
  StatusLine& operator=(const StatusLine&) = delete;
  ~StatusLine() { Erase(); }

  void Note(const FetchResponsePB& piece);

  // Call it often. It draws a few times a second, and not at all for a quick statement.
  void Refresh(bool cancelling);

  // For rows that are about to be written, if they share the screen.
  void MakeRoom();

  // Leaves the row count and the time.
  void Finish();

 private:
  std::string Describe() const;
  void Erase();

  const bool enabled_;
  const bool shares_screen_;
  const TimePoint start_;
  TimePoint next_draw_;
  ProgressPB progress_;
  uint64_t rows_ = 0;
  bool told_of_queue_ = false;
  bool has_columns_ = false;
  size_t drawn_width_ = 0;
};

// Standard output. Unlike std::cout, it tells why it failed, and Ctrl-C ends its wait for a slow reader.
class Output final : public std::streambuf {
 public:
  Output(const Interrupts& interrupts, StatusLine& status_line);

  const Status& status() const { return status_; }
  bool reader_has_left() const { return reader_has_left_; }

 private:
  int sync() override;
  int_type overflow(int_type byte) override;

  const Interrupts& interrupts_;
  StatusLine& status_line_;
  std::vector<char> buffer_;
  Status status_;
  bool reader_has_left_ = false;
};

}  // namespace krpc::daemon
