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

  // A failure of this cancels the statement.
  using Consumer = std::function<Status(const FetchResponsePB& piece)>;

  // `client` must outlive this.
  explicit SqlClient(Client& client) : client_(client) {}

  // Blocks until the statement has ended. It is never submitted twice.
  Outcome Run(const Address& coordinator, const std::string& sql, const Consumer& consume);

 private:
  Client& client_;
  SessionPB session_;
};

}  // namespace krpc::daemon
