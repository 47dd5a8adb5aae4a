// Serves SqlService: keeps the statements that clients have submitted, and knows nothing of SQL.
#pragma once

#include <krpc/daemon/sql_service.service.h>
#include <krpc/server.h>
#include <krpc/unique_id.h>

#include <chrono>
#include <condition_variable>
#include <map>
#include <memory>
#include <mutex>
#include <thread>

#include "sql/statement.h"

namespace krpc::daemon {

class StatementRunner {
 public:
  virtual ~StatementRunner() = default;

  // Refuses a new statement, or gives a token that is kept until it has ended and is closed. It must not block.
  virtual Result<std::shared_ptr<void>> Accept() = 0;

  // Runs on a thread of the statement's own, and may block. It gives the session for the next statement.
  virtual Result<SessionPB> Run(Statement& statement) = 0;
};

struct SqlOptions {
  // Those that run or are not closed. More are refused.
  size_t max_statements = 256;

  // How long a statement that is not watched may go without a call. It bounds what a dead client holds.
  Duration lease = std::chrono::seconds(5);

  // What is left of the lease when the connection of a Watch closes: time for a live client to make another.
  Duration time_to_reconnect = std::chrono::seconds(2);

  // At `max_statements`, a new statement takes the place of one that has had no call for this long.
  Duration idle_time = std::chrono::seconds(20);

  // The longest that a Fetch waits for rows.
  Duration hold = std::chrono::seconds(1);
};

// Any thread may call any method.
class SqlService final : public SqlServiceIf {
 public:
  // Call Stop before `runner` is destroyed.
  static std::shared_ptr<SqlService> AddTo(Server& server, StatementRunner& runner, const SqlOptions& options);

  SqlService(StatementRunner& runner, const SqlOptions& options) : runner_(runner), options_(options) {}

  // Refuses new statements, cancels the others, and waits for them to end.
  void Stop();

  void Submit(const SubmitRequestPB* request, SubmitResponsePB* response, RpcContext* context) override;
  void Fetch(const FetchRequestPB* request, FetchResponsePB* response, RpcContext* context) override;
  void Watch(const StatementRequestPB* request, StatementResponsePB* response, RpcContext* context) override;
  void Cancel(const StatementRequestPB* request, StatementResponsePB* response, RpcContext* context) override;
  void Close(const StatementRequestPB* request, StatementResponsePB* response, RpcContext* context) override;

 private:
  struct Entry {
    std::shared_ptr<Statement> statement;
    std::shared_ptr<void> token;
    TimePoint lease_end;
    TimePoint last_call = std::chrono::steady_clock::now();
    std::thread thread{};
    CallHandle watch{};
    bool running = true;
    bool closed = false;
  };

  Result<UniqueId> Begin(const SubmitRequestPB& request, const std::string& user);
  // Under the lock. False if none has been idle for long enough.
  bool CloseLongestIdle();
  void RunToEnd(const UniqueId& id, Statement& statement);

  // Renews the lease too.
  Result<std::shared_ptr<Statement>> Find(const common::UniqueIdPB& id, const RpcContext& context);

  // Renews the lease of a statement that is watched. Gives up a watch that is over, to be answered outside the lock.
  CallHandle CheckWatch(Entry& entry, TimePoint now) const;

  // Closes the statements whose lease has ended, and forgets those that are closed and no longer run.
  void Sweep();
  void SweepUntilStopped();

  StatementRunner& runner_;
  const SqlOptions options_;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::map<UniqueId, Entry> entries_;
  // Started with the first statement.
  std::thread sweeper_;
  bool stopped_ = false;
};

}  // namespace krpc::daemon
