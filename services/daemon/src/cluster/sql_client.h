#pragma once

#include <krpc/client.h>
#include <krpc/daemon/sql_service.pb.h>

#include <functional>
#include <optional>
#include <string>

#include "cluster/script.h"

namespace krpc::daemon {

// One user's session. One thread at a time may use it.
class SqlClient {
 public:
  struct Outcome {
    Status status;
    // Within the statement.
    std::optional<Position> position{};
  };

  // It may block for as long as it likes. A failure of it cancels the statement.
  using Consumer = std::function<Status(const FetchResponsePB& piece)>;

  enum class Wish { kGoOn, kCancel, kStopWaiting };

  // Is asked before each call to the coordinator, and many times a second during one.
  using Supervisor = std::function<Wish()>;

  // `client` must outlive this.
  explicit SqlClient(Client& client) : client_(client) {}

  // Blocks until the statement has ended. It is never submitted twice.
  Outcome Run(
      const Address& coordinator, const std::string& sql, const Consumer& consume,
      const Supervisor& supervise = [] { return Wish::kGoOn; });

 private:
  Client& client_;
  SessionPB session_;
};

}  // namespace krpc::daemon
