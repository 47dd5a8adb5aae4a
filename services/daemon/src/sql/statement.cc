#include "sql/statement.h"

#include <algorithm>
#include <cstdio>

#include "common/wire.h"

namespace krpc::daemon {
namespace {

// Also the size of a piece, which is all that the buffer holds.
constexpr size_t kBufferBytes = size_t{1} << 20;

// With a share of overhead, so that empty rows fill the buffer too.
size_t SizeInBuffer(const RowPB& row) { return row.ByteSizeLong() + 64; }

// The front end writes a position before its message. It is passed on apart, for a client to count in its own text.
void DescribeFailure(const Status& failure, FetchResponsePB* response) {
  unsigned line = 0;
  unsigned column = 0;
  int length = 0;
  std::sscanf(failure.message().c_str(), "line %9u, column %9u: %n", &line, &column, &length);
  if (length > 0) {
    response->mutable_position()->set_line(line);
    response->mutable_position()->set_column(column);
  }
  common::ToProto(Status(failure.code(), failure.message().substr(length)), response->mutable_status());
}

}  // namespace

void Statement::SetColumns(std::vector<ColumnPB> columns) {
  const std::lock_guard lock(mutex_);
  columns_ = std::move(columns);
}

void Statement::SetProfile(ProfilePB profile) {
  const std::lock_guard lock(mutex_);
  profile_ = std::move(profile);
}

void Statement::SetProgress(std::function<ProgressPB()> source) {
  const std::lock_guard lock(mutex_);
  progress_ = std::move(source);
}

Status Statement::AddRow(RowPB row) {
  std::unique_lock lock(mutex_);
  if (!changed_.wait(lock, stop_.get_token(), [this] { return row_bytes_ < kBufferBytes; })) return Cancelled();
  row_bytes_ += SizeInBuffer(row);
  rows_.push_back(std::move(row));
  if (rows_.size() == 1) changed_.notify_all();
  return Status::OK();
}

void Statement::Finish(Result<SessionPB> outcome) {
  const std::lock_guard lock(mutex_);
  outcome_ = std::move(outcome);
  progress_ = nullptr;
  changed_.notify_all();
}

void Statement::Fetch(const FetchRequestPB& request, Duration hold, FetchResponsePB* response) {
  std::unique_lock lock(mutex_);
  const uint64_t first = request.rows_received();
  if (first >= rows_forgotten_ && first <= rows_forgotten_ + rows_.size()) {
    for (; rows_forgotten_ < first; ++rows_forgotten_) {
      row_bytes_ -= SizeInBuffer(rows_.front());
      rows_.pop_front();
    }
    changed_.notify_all();
    const bool wants_rows = !request.has_max_rows() || request.max_rows() > 0;
    if (wants_rows) changed_.wait_for(lock, hold, [this] { return !rows_.empty() || outcome_.has_value(); });
  }
  // Checked after the wait, in which a later call may have overtaken this one.
  if (first != rows_forgotten_) {
    return DescribeFailure(Status::InvalidArgument("rows_received is " + std::to_string(first) + ", but must be from " +
                                                   std::to_string(rows_forgotten_) + " to " +
                                                   std::to_string(rows_forgotten_ + rows_.size())),
                           response);
  }
  if (outcome_ && !outcome_->ok()) return DescribeFailure(outcome_->status(), response);

  const size_t count = request.has_max_rows() ? std::min<size_t>(request.max_rows(), rows_.size()) : rows_.size();
  response->mutable_columns()->Add(columns_.begin(), columns_.end());
  response->mutable_rows()->Add(rows_.begin(), rows_.begin() + static_cast<ptrdiff_t>(count));
  if (outcome_ && count == rows_.size()) {
    response->set_done(true);
    *response->mutable_session() = **outcome_;
    if (profile_) *response->mutable_profile() = *profile_;
  } else if (progress_) {
    *response->mutable_progress() = progress_();
  }
}

}  // namespace krpc::daemon
