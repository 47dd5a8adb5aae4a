#pragma once

#include <krpc/export.h>
#include <krpc/fwd.h>

#include <iosfwd>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

namespace krpc {

// The kinds of failure. Their texts ("Not found", "Timed out") are those that Kudu's peers use. Their
// numbers never change, so they may be stored or sent.
enum class StatusCode {
  kOk = 0,
  kAborted = 1,
  kAlreadyPresent = 2,
  kCorruption = 3,
  kIllegalState = 4,
  kIncomplete = 5,
  kInvalidArgument = 6,
  kIOError = 7,
  kNetworkError = 8,
  kNotAuthorized = 9,
  kNotFound = 10,
  kNotSupported = 11,
  kRemoteError = 12,
  kRuntimeError = 13,
  kServiceUnavailable = 14,
  kTimedOut = 15,
};

// What the status of a call proves about its handler.
enum class Execution {
  kNotRun,      // Sending the call again cannot repeat its effect.
  kMayHaveRun,  // The handler may have run, may be running, or may yet run.
  kRan,         // The service itself gave the answer, or its stream had begun.
};

// Success, or a failure with its cause. Immutable, cheap to copy, and safe to share among threads.
class [[nodiscard]] KRPC_EXPORT Status {
 public:
  Status() = default;
  Status(StatusCode code, std::string message, Execution execution = Execution::kMayHaveRun,
         std::shared_ptr<const RemoteError> remote_error = nullptr);

  static Status OK() { return {}; }
  static Status Aborted(std::string message) { return {StatusCode::kAborted, std::move(message)}; }
  static Status AlreadyPresent(std::string message) { return {StatusCode::kAlreadyPresent, std::move(message)}; }
  static Status Corruption(std::string message) { return {StatusCode::kCorruption, std::move(message)}; }
  static Status IllegalState(std::string message) { return {StatusCode::kIllegalState, std::move(message)}; }
  static Status Incomplete(std::string message) { return {StatusCode::kIncomplete, std::move(message)}; }
  static Status InvalidArgument(std::string message) { return {StatusCode::kInvalidArgument, std::move(message)}; }
  static Status IOError(std::string message) { return {StatusCode::kIOError, std::move(message)}; }
  static Status NetworkError(std::string message) { return {StatusCode::kNetworkError, std::move(message)}; }
  static Status NotAuthorized(std::string message) { return {StatusCode::kNotAuthorized, std::move(message)}; }
  static Status NotFound(std::string message) { return {StatusCode::kNotFound, std::move(message)}; }
  static Status NotSupported(std::string message) { return {StatusCode::kNotSupported, std::move(message)}; }
  static Status RuntimeError(std::string message) { return {StatusCode::kRuntimeError, std::move(message)}; }
  static Status ServiceUnavailable(std::string message) {
    return {StatusCode::kServiceUnavailable, std::move(message)};
  }
  static Status TimedOut(std::string message) { return {StatusCode::kTimedOut, std::move(message)}; }

  bool ok() const { return failure_ == nullptr; }
  bool IsAborted() const { return code() == StatusCode::kAborted; }
  bool IsAlreadyPresent() const { return code() == StatusCode::kAlreadyPresent; }
  bool IsCorruption() const { return code() == StatusCode::kCorruption; }
  bool IsIllegalState() const { return code() == StatusCode::kIllegalState; }
  bool IsIncomplete() const { return code() == StatusCode::kIncomplete; }
  bool IsInvalidArgument() const { return code() == StatusCode::kInvalidArgument; }
  bool IsIOError() const { return code() == StatusCode::kIOError; }
  bool IsNetworkError() const { return code() == StatusCode::kNetworkError; }
  bool IsNotAuthorized() const { return code() == StatusCode::kNotAuthorized; }
  bool IsNotFound() const { return code() == StatusCode::kNotFound; }
  bool IsNotSupported() const { return code() == StatusCode::kNotSupported; }
  bool IsRemoteError() const { return code() == StatusCode::kRemoteError; }
  bool IsRuntimeError() const { return code() == StatusCode::kRuntimeError; }
  bool IsServiceUnavailable() const { return code() == StatusCode::kServiceUnavailable; }
  bool IsTimedOut() const { return code() == StatusCode::kTimedOut; }

  StatusCode code() const;
  const std::string& message() const;

  // For the status of a call: whether its handler can have run. Success gives kRan.
  Execution execution() const;

  // The error that the server sent, or null if it sent none. Lives as long as any copy of this status.
  const RemoteError* remote_error() const;

  // For the failure of a call: the one address that it came from. Null if there is none, as when a call to a list ran
  // out of time before it had one. Lives as long as any copy of this status.
  const Address* address() const;

  // The errno behind a failure of this process, such as ECONNREFUSED. As in Kudu, it is ESHUTDOWN if the peer closed
  // the connection, -1 if there is none, and 0 for success. It is not sent to a peer.
  int posix_code() const;

  // "OK", or the kind and the message, as in "Not found: no table t".
  std::string ToString() const;

  // The same failure with "context: " before its message. Success stays as it is.
  Status Prepend(std::string_view context) const;

  // The same failure with another execution(). Success stays as it is.
  Status WithExecution(Execution execution) const;

  // The same failure with another address(). Success stays as it is.
  Status WithAddress(const Address& address) const;

  // The same failure with another posix_code(). Success stays as it is.
  Status WithPosixCode(int posix_code) const;

 private:
  struct Failure;
  explicit Status(Failure failure);

  std::shared_ptr<const Failure> failure_;
};

KRPC_EXPORT std::string_view ToString(StatusCode code);
KRPC_EXPORT std::string_view ToString(Execution execution);
KRPC_EXPORT std::ostream& operator<<(std::ostream& out, const Status& status);
KRPC_EXPORT std::ostream& operator<<(std::ostream& out, StatusCode code);
KRPC_EXPORT std::ostream& operator<<(std::ostream& out, Execution execution);

}  // namespace krpc

// Returns from the enclosing function if `expression`, a Status, is a failure.
#define KRPC_RETURN_IF_ERROR(expression)                                \
  do {                                                                  \
    if (::krpc::Status krpc_status = (expression); !krpc_status.ok()) { \
      return krpc_status;                                               \
    }                                                                   \
  } while (false)
