#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "cluster/commands.h"
#include "cluster/sql_client.h"

namespace krpc::daemon {

// Whether `text` is a word that SqlRunner answers itself, such as "help".
bool IsLocalCommand(std::string_view text);

// Runs one statement after another, and shows their results. For the main thread.
class SqlRunner {
 public:
  struct Outcome : SqlClient::Outcome {
    // SIGINT after Ctrl-C, even if the statement succeeded, and SIGPIPE if the reader of the results has left.
    int signal = 0;
    bool quit = false;
  };

  // `command` must outlive this.
  SqlRunner(const SqlCommand& command, std::optional<ClusterDir> dir, const SecurityPB& security);

  // Sought for each statement, so that a session outlives a coordinator that is replaced.
  Result<Address> Coordinator() const;

  Outcome Run(const std::string& sql);

 private:
  const SqlCommand& command_;
  const std::optional<ClusterDir> dir_;
  Client client_;
  SqlClient session_;
  // As a whole result.
  std::optional<FetchResponsePB> last_profile_;
};

}  // namespace krpc::daemon
