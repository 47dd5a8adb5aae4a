#include "sql/statement.h"

#include <google/protobuf/unknown_field_set.h>

#include <algorithm>
#include <cstdio>

#include "common/wire.h"

namespace krpc::daemon {
namespace {

constexpr size_t kPieceBytes = size_t{1} << 20;

// One piece is made while the client works on the one before.
constexpr size_t kBufferBytes = 2 * kPieceBytes;

constexpr size_t kBytesPerLock = size_t{64} << 10;

constexpr Duration kStallCheckInterval = std::chrono::milliseconds(500);

// With a share of overhead, so that empty rows fill the buffer too.
size_t SizeInBuffer(const std::string& row) { return row.size() + 64; }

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

ProgressPB Statement::Progress() {
  const std::lock_guard lock(mutex_);
  return progress_ ? progress_() : ProgressPB();
}

Status Statement::AddRows(const google::protobuf::RepeatedPtrField<RowPB>& rows) {
  std::vector<std::string> encoded;
  size_t bytes = 0;
  for (const RowPB& row : rows) {
    bytes += SizeInBuffer(encoded.emplace_back(row.SerializeAsString()));
    if (bytes < kBytesPerLock) continue;
    KRPC_RETURN_IF_ERROR(Append(std::exchange(encoded, {})));
    bytes = 0;
  }
  return encoded.empty() ? Status::OK() : Append(std::move(encoded));
}

Status Statement::Append(std::vector<std::string> encoded_rows) {
  std::unique_lock lock(mutex_);
  const TimePoint start = std::chrono::steady_clock::now();
  while (
      !changed_.wait_for(lock, stop_.get_token(), kStallCheckInterval, [this] { return row_bytes_ < kBufferBytes; })) {
    if (stop_.stop_requested()) return Cancelled();
    if (stall_check_) KRPC_RETURN_IF_ERROR(stall_check_(std::chrono::steady_clock::now() - start));
  }
  if (rows_.empty()) changed_.notify_all();
  for (std::string& row : encoded_rows) {
    row_bytes_ += SizeInBuffer(row);
    rows_.push_back(std::move(row));
  }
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

  const size_t most = request.has_max_rows() ? std::min<size_t>(request.max_rows(), rows_.size()) : rows_.size();
  response->mutable_columns()->Add(columns_.begin(), columns_.end());
  google::protobuf::UnknownFieldSet& fields = *FetchResponsePB::GetReflection()->MutableUnknownFields(response);
  size_t count = 0;
  for (size_t bytes = 0; count < most && bytes < kPieceBytes; bytes += SizeInBuffer(rows_[count++])) {
    fields.AddLengthDelimited(FetchResponsePB::kRowsFieldNumber, rows_[count]);
  }
  if (outcome_ && count == rows_.size()) {
    response->set_done(true);
    *response->mutable_session() = **outcome_;
    if (profile_) *response->mutable_profile() = *profile_;
  } else if (progress_) {
    *response->mutable_progress() = progress_();
  }
}

}  // namespace krpc::daemon
