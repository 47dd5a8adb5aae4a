#pragma once

#include <krpc/clock.h>
#include <krpc/daemon/sql_service.pb.h>
#include <krpc/result.h>

#include <condition_variable>
#include <cstdint>
#include <deque>
#include <functional>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string>
#include <utility>
#include <vector>

namespace krpc::daemon {

inline Status Cancelled() { return Status::Aborted("the statement was cancelled"); }

// Passes one statement's rows and outcome from whatever runs it to its client, through a bounded buffer.
// Any thread may call any method.
class Statement {
 public:
  Statement(SubmitRequestPB request, std::string user) : request_(std::move(request)), user_(std::move(user)) {}

  const SubmitRequestPB& request() const { return request_; }
  const std::string& user() const { return user_; }

  // For the runner.

  std::stop_token stop_token() const { return stop_.get_token(); }
  void SetColumns(std::vector<ColumnPB> columns);
  void SetProfile(ProfilePB profile);

  // `source` is asked by each Fetch, and must not block. It must own what it uses, and is dropped by Finish.
  void SetProgress(std::function<ProgressPB()> source);

  // `check` is told several times a second how long the buffer has been full. Its failure ends the wait.
  void SetStallCheck(std::function<Status(Duration)> check) { stall_check_ = std::move(check); }

  // Waits while the buffer is full. Only that wait fails on a cancel, so a change that was made is still reported.
  Status AddRow(const RowPB& row) { return Append({row.SerializeAsString()}); }

  // The same for many, with one lock for each 64 KiB. Clear and refill one container, and no row allocates its values.
  Status AddRows(const google::protobuf::RepeatedPtrField<RowPB>& rows);

  void Finish(Result<SessionPB> outcome);

  // For the client.

  // Waits at most `hold` for rows or the outcome. The rows are added already encoded, so only a parse shows them.
  void Fetch(const FetchRequestPB& request, Duration hold, FetchResponsePB* response);

  ProgressPB Progress();

  // The callbacks of the stop token run on this thread.
  void Cancel() { stop_.request_stop(); }

 private:
  Status Append(std::vector<std::string> encoded_rows);

  const SubmitRequestPB request_;
  const std::string user_;
  std::stop_source stop_;
  std::function<Status(Duration)> stall_check_;  // Only the runner uses it.

  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::vector<ColumnPB> columns_;
  std::function<ProgressPB()> progress_;
  std::optional<ProfilePB> profile_;
  // Those that the client has not said that it has. Encoded, a row is one allocation rather than two for each value.
  std::deque<std::string> rows_;
  size_t row_bytes_ = 0;
  uint64_t rows_forgotten_ = 0;
  std::optional<Result<SessionPB>> outcome_;
};

}  // namespace krpc::daemon
