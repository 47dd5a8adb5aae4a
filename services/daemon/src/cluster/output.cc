#include "cluster/output.h"

#include <poll.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <iostream>
#include <system_error>

#include "cluster/screen_text.h"

namespace krpc::daemon {
namespace {

constexpr Duration kSilentQueueing = std::chrono::seconds(5);
constexpr Duration kQuietPeriod = std::chrono::seconds(1);
constexpr Duration kDrawInterval = std::chrono::milliseconds(200);

// The terminal's own "^C" may follow what was drawn.
constexpr size_t kEchoWidth = 4;

bool OutputIsPiped() {
  struct stat file {};
  return fstat(STDOUT_FILENO, &file) == 0 && (S_ISFIFO(file.st_mode) || S_ISSOCK(file.st_mode));
}

bool IsBackgroundJob() {
  const pid_t foreground = tcgetpgrp(STDERR_FILENO);
  return foreground > 0 && foreground != getpgrp();
}

size_t RoomOnScreen() {
  winsize size{};
  const bool known = ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > kEchoWidth;
  return (known ? size.ws_col : 80) - kEchoWidth - 1;
}

std::string RowsText(uint64_t rows) { return std::to_string(rows) + (rows == 1 ? " row" : " rows"); }

std::string SecondsSince(TimePoint start, int decimals) {
  char text[32];
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
  std::snprintf(text, sizeof(text), "%.*f s", decimals, elapsed.count());
  return text;
}

}  // namespace

StatusLine::StatusLine()
    : enabled_(isatty(STDERR_FILENO) != 0 && !OutputIsPiped()),
      shares_screen_(isatty(STDOUT_FILENO) != 0),
      start_(std::chrono::steady_clock::now()),
      next_draw_(start_ + kQuietPeriod) {}

void StatusLine::Note(const FetchResponsePB& piece) {
  if (piece.has_progress()) progress_ = piece.progress();
  rows_ += piece.rows_size();
  has_columns_ = !piece.columns().empty();
}

void StatusLine::Refresh(bool cancelling) {
  const TimePoint now = std::chrono::steady_clock::now();
  if (!enabled_ && progress_.stage() == ProgressPB::QUEUED && now - start_ >= kSilentQueueing &&
      !std::exchange(told_of_queue_, true)) {
    std::cerr << "krpc-cluster: " + ScreenLines(Describe()) + '\n';
  }
  if (!enabled_ || now < next_draw_ || IsBackgroundJob()) return;
  next_draw_ = now + kDrawInterval;
  const std::string state = cancelling ? "cancelling; Ctrl-C again stops waiting" : Describe();
  const ScreenText line = ScreenText::Of(SecondsSince(start_, 1) + "  " + state, RoomOnScreen());
  drawn_width_ = std::min(std::max(drawn_width_, line.width), std::max(RoomOnScreen(), line.width));
  std::cerr << '\r' + line.text + std::string(drawn_width_ - line.width, ' ');
}

void StatusLine::MakeRoom() {
  if (!shares_screen_) return;
  Erase();
  next_draw_ = std::chrono::steady_clock::now() + kQuietPeriod;
}

void StatusLine::Finish() {
  Erase();
  if (enabled_) std::cerr << "(" + (has_columns_ ? RowsText(rows_) + ", " : "") + SecondsSince(start_, 3) + ")\n";
}

std::string StatusLine::Describe() const {
  if (progress_.stage() == ProgressPB::QUEUED) return "queued: " + progress_.queued_reason();
  if (progress_.stage() != ProgressPB::RUNNING) return "preparing";
  return "running: " + std::to_string(progress_.finished_instances()) + " of " + std::to_string(progress_.instances()) +
         " instances done, " + RowsText(progress_.rows_produced()) + " produced" +
         (rows_ > 0 ? ", " + std::to_string(rows_) + " fetched" : "");
}

void StatusLine::Erase() {
  if (drawn_width_ > 0) std::cerr << '\r' + std::string(drawn_width_ + kEchoWidth, ' ') + '\r';
  drawn_width_ = 0;
}

Output::Output(const Interrupts& interrupts, StatusLine& status_line)
    : interrupts_(interrupts), status_line_(status_line), buffer_(size_t{64} << 10) {
  setp(buffer_.data(), buffer_.data() + buffer_.size());
}

int Output::sync() {
  // What follows an earlier Ctrl-C is still written: it may tell of a change that was made.
  const int interrupts_before = interrupts_.count();
  for (const char* next = pbase(); next < pptr() && status_.ok();) {
    status_line_.MakeRoom();
    if (const ssize_t written = write(STDOUT_FILENO, next, pptr() - next); written >= 0) {
      next += written;
    } else if (errno == EAGAIN) {
      pollfd writable = {.fd = STDOUT_FILENO, .events = POLLOUT, .revents = 0};
      poll(&writable, 1, -1);
    } else if (errno != EINTR) {
      reader_has_left_ = errno == EPIPE;
      status_ = Status::IOError("cannot write the result: " + std::system_category().message(errno));
    }
    if (interrupts_.count() > interrupts_before) status_ = Status::Aborted("the rest of the result was cancelled");
  }
  setp(pbase(), epptr());
  return status_.ok() ? 0 : -1;
}

Output::int_type Output::overflow(int_type byte) {
  if (sync() != 0) return traits_type::eof();
  return byte == traits_type::eof() ? 0 : sputc(traits_type::to_char_type(byte));
}

}  // namespace krpc::daemon
