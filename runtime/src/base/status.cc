#include <glog/logging.h>
#include <krpc/address.h>
#include <krpc/result.h>
#include <krpc/status.h>

#include <cstdlib>
#include <ostream>

namespace krpc {

struct Status::Failure {
  StatusCode code;
  Execution execution;
  std::string message;
  std::shared_ptr<const RemoteError> remote_error;
  std::shared_ptr<const Address> address{};
  int posix_code = -1;
};

Status::Status(Failure failure) : failure_(std::make_shared<const Failure>(std::move(failure))) {}

Status::Status(StatusCode code, std::string message, Execution execution,
               std::shared_ptr<const RemoteError> remote_error) {
  if (code == StatusCode::kOk) return;
  failure_ = std::make_shared<const Failure>(Failure{code, execution, std::move(message), std::move(remote_error)});
}

StatusCode Status::code() const { return ok() ? StatusCode::kOk : failure_->code; }

const std::string& Status::message() const {
  static const auto* const kEmpty = new std::string;
  return ok() ? *kEmpty : failure_->message;
}

Execution Status::execution() const { return ok() ? Execution::kRan : failure_->execution; }

const RemoteError* Status::remote_error() const { return ok() ? nullptr : failure_->remote_error.get(); }

const Address* Status::address() const { return ok() ? nullptr : failure_->address.get(); }

int Status::posix_code() const { return ok() ? 0 : failure_->posix_code; }

std::string Status::ToString() const {
  const std::string kind(krpc::ToString(code()));
  return ok() ? kind : kind + ": " + message();
}

Status Status::Prepend(std::string_view context) const {
  if (ok()) return {};
  Failure changed = *failure_;
  changed.message = std::string(context) + ": " + message();
  return Status(std::move(changed));
}

Status Status::WithExecution(Execution execution) const {
  if (ok()) return {};
  Failure changed = *failure_;
  changed.execution = execution;
  return Status(std::move(changed));
}

Status Status::WithAddress(const Address& address) const {
  if (ok()) return {};
  Failure changed = *failure_;
  changed.address = std::make_shared<const Address>(address);
  return Status(std::move(changed));
}

Status Status::WithPosixCode(int posix_code) const {
  if (ok()) return {};
  Failure changed = *failure_;
  changed.posix_code = posix_code;
  return Status(std::move(changed));
}

std::string_view ToString(StatusCode code) {
  switch (code) {
    case StatusCode::kOk:
      return "OK";
    case StatusCode::kAborted:
      return "Aborted";
    case StatusCode::kAlreadyPresent:
      return "Already present";
    case StatusCode::kCorruption:
      return "Corruption";
    case StatusCode::kIllegalState:
      return "Illegal state";
    case StatusCode::kIncomplete:
      return "Incomplete";
    case StatusCode::kInvalidArgument:
      return "Invalid argument";
    case StatusCode::kIOError:
      return "IO error";
    case StatusCode::kNetworkError:
      return "Network error";
    case StatusCode::kNotAuthorized:
      return "Not authorized";
    case StatusCode::kNotFound:
      return "Not found";
    case StatusCode::kNotSupported:
      return "Not implemented";
    case StatusCode::kRemoteError:
      return "Remote error";
    case StatusCode::kRuntimeError:
      return "Runtime error";
    case StatusCode::kServiceUnavailable:
      return "Service unavailable";
    case StatusCode::kTimedOut:
      return "Timed out";
  }
  return "Unknown status";
}

std::string_view ToString(Execution execution) {
  if (execution == Execution::kNotRun) return "did not run";
  return execution == Execution::kRan ? "ran" : "may have run";
}

std::ostream& operator<<(std::ostream& out, const Status& status) { return out << status.ToString(); }
std::ostream& operator<<(std::ostream& out, StatusCode code) { return out << ToString(code); }
std::ostream& operator<<(std::ostream& out, Execution execution) { return out << ToString(execution); }

void internal::AbortOnMissingValue(const Status& status) {
  LOG(ERROR) << "read the value of a failed Result: " << status;
  std::abort();
}

}  // namespace krpc
