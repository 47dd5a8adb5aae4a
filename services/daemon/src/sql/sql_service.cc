#include "sql/sql_service.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "base/text.h"
#include "base/thread.h"
#include "base/user_code.h"
#include "common/wire.h"
#include "shared/limits.h"

namespace krpc::daemon {

std::shared_ptr<SqlService> SqlService::AddTo(Server& server, StatementRunner& runner, const SqlOptions& options) {
  auto service = std::make_shared<SqlService>(runner, options);
  // A worker for each statement's Fetch, and some for the calls that do not wait.
  server.AddService(service, {.dispatch = Dispatch::kWorkers, .threads = static_cast<int>(options.max_statements) + 8});
  return service;
}

void SqlService::Stop() {
  std::unique_lock lock(mutex_);
  stopped_ = true;
  changed_.notify_all();
  std::thread sweeper = std::move(sweeper_);
  lock.unlock();
  if (sweeper.joinable()) sweeper.join();
}

void SqlService::Submit(const SubmitRequestPB* request, SubmitResponsePB* response, RpcContext* context) {
  const Result<UniqueId> id = Begin(*request, context->remote_user().username());
  common::ToProto(id.status(), response->mutable_status());
  if (id.ok()) {
    common::ToProto(*id, response->mutable_statement_id());
    response->set_lease_ms(std::chrono::floor<std::chrono::milliseconds>(options_.lease).count());
  }
  context->RespondSuccess();
}

void SqlService::Fetch(const FetchRequestPB* request, FetchResponsePB* response, RpcContext* context) {
  if (const Result<std::shared_ptr<Statement>> statement = Find(request->statement_id(), *context); statement.ok()) {
    (*statement)->Fetch(*request, options_.hold, response);
  } else {
    common::ToProto(statement.status(), response->mutable_status());
  }
  context->RespondSuccess();
}

void SqlService::Watch(const StatementRequestPB* request, StatementResponsePB* response, RpcContext* context) {
  const Status found = Find(request->statement_id(), *context).status();
  common::ToProto(found, response->mutable_status());
  CallHandle call = context->TakeHandle();
  if (found.ok()) {
    const std::lock_guard lock(mutex_);
    const auto entry = entries_.find(common::FromProto(request->statement_id()));
    if (entry != entries_.end()) std::swap(call, entry->second.watch);
  }
  if (call) call->RespondSuccess();
}

void SqlService::Cancel(const StatementRequestPB* request, StatementResponsePB* response, RpcContext* context) {
  const Result<std::shared_ptr<Statement>> statement = Find(request->statement_id(), *context);
  if (statement.ok()) (*statement)->Cancel();
  common::ToProto(statement.status(), response->mutable_status());
  context->RespondSuccess();
}

void SqlService::Close(const StatementRequestPB* request, StatementResponsePB* /*response*/, RpcContext* context) {
  if (const Result<std::shared_ptr<Statement>> statement = Find(request->statement_id(), *context); statement.ok()) {
    std::unique_lock lock(mutex_);
    const auto found = entries_.find(common::FromProto(request->statement_id()));
    if (found != entries_.end()) found->second.closed = true;
    lock.unlock();
    Sweep();
  }
  context->RespondSuccess();
}

Result<UniqueId> SqlService::Begin(const SubmitRequestPB& request, const std::string& user) {
  if (request.sql().size() > kMaxStatementBytes) return Status::InvalidArgument(kStatementTooLong);
  if (request.session().ByteSizeLong() > kMaxStatementBytes) return Status::InvalidArgument("the session is too large");
  const Result<std::shared_ptr<void>> token = runner_.Accept();
  KRPC_RETURN_IF_ERROR(token.status());
  const UniqueId id = UniqueId::Random();
  const auto statement = std::make_shared<Statement>(request, user);

  const std::lock_guard lock(mutex_);
  if (stopped_) return Status::ServiceUnavailable("the coordinator is shutting down");
  if (entries_.size() >= options_.max_statements && !CloseLongestIdle()) {
    return Status::ServiceUnavailable("the coordinator has " + std::to_string(entries_.size()) +
                                      " open statements, which is its --max_statements");
  }
  if (!sweeper_.joinable()) {
    Result<std::thread> sweeper = internal::StartThread("krpc-sql-sweep", [this] { SweepUntilStopped(); });
    KRPC_RETURN_IF_ERROR(sweeper.status());
    sweeper_ = *std::move(sweeper);
  }
  Result<std::thread> thread = internal::StartThread("krpc-sql", [this, id, statement] { RunToEnd(id, *statement); });
  KRPC_RETURN_IF_ERROR(thread.status());
  entries_.emplace(id, Entry{.statement = statement,
                             .token = *token,
                             .lease_end = std::chrono::steady_clock::now() + options_.lease,
                             .thread = *std::move(thread)});
  return id;
}

bool SqlService::CloseLongestIdle() {
  const auto idle_since = [](const auto& it) { return it.second.closed ? kNoDeadline : it.second.last_call; };
  const auto idlest = std::ranges::min_element(entries_, {}, idle_since);
  if (idle_since(*idlest) > std::chrono::steady_clock::now() - options_.idle_time) return false;
  return idlest->second.closed = true;  // The next sweep cancels it.
}

void SqlService::RunToEnd(const UniqueId& id, Statement& statement) {
  Result<SessionPB> outcome = SessionPB();
  try {
    outcome = runner_.Run(statement);
  } catch (...) {
    outcome = internal::HideCurrentException("the coordinator");
  }
  // In one step, so that a client who sees the end and closes has room for its next statement.
  const std::lock_guard lock(mutex_);
  statement.Finish(std::move(outcome));
  Entry& entry = entries_.at(id);
  entry.running = false;
  if (entry.closed) changed_.notify_all();
}

Result<std::shared_ptr<Statement>> SqlService::Find(const common::UniqueIdPB& id, const RpcContext& context) {
  const std::lock_guard lock(mutex_);
  const auto found = entries_.find(common::FromProto(id));
  if (found == entries_.end() || found->second.closed ||
      found->second.statement->user() != context.remote_user().username()) {
    return Status::NotFound("you have no such statement: it was closed, was neither watched nor fetched from for " +
                            internal::DurationText(options_.lease) +
                            ", sat idle while the coordinator was full, or the coordinator has restarted");
  }
  found->second.last_call = std::chrono::steady_clock::now();
  found->second.lease_end = found->second.last_call + options_.lease;
  return found->second.statement;
}

CallHandle SqlService::CheckWatch(Entry& entry, TimePoint now) const {
  if (!entry.watch) return {};
  const Status caller = entry.watch->caller_status();
  entry.lease_end = now + (caller.IsNetworkError() ? options_.time_to_reconnect : options_.lease);
  return caller.ok() && !entry.closed && !stopped_ ? CallHandle() : std::move(entry.watch);
}

void SqlService::Sweep() {
  std::vector<CallHandle> watches;
  std::vector<std::shared_ptr<Statement>> abandoned;
  std::vector<Entry> ended;
  {
    const std::lock_guard lock(mutex_);
    const TimePoint now = std::chrono::steady_clock::now();
    for (auto next = entries_.begin(); next != entries_.end();) {
      const auto position = next++;
      Entry& entry = position->second;
      if (CallHandle watch = CheckWatch(entry, now)) watches.push_back(std::move(watch));
      entry.closed = entry.closed || stopped_ || now >= entry.lease_end;
      if (entry.closed) abandoned.push_back(entry.statement);
      if (entry.closed && !entry.running) ended.push_back(std::move(entries_.extract(position).mapped()));
    }
  }
  for (const std::shared_ptr<Statement>& statement : abandoned) statement->Cancel();
  for (const CallHandle& watch : watches) watch->RespondSuccess();
  for (Entry& entry : ended) entry.thread.join();
}

void SqlService::SweepUntilStopped() {
  // A notice that comes during a sweep is made up for by the next one.
  constexpr Duration kInterval = std::chrono::milliseconds(100);
  while (true) {
    Sweep();
    std::unique_lock lock(mutex_);
    if (stopped_ && entries_.empty()) return;
    changed_.wait_for(lock, kInterval);
  }
}

}  // namespace krpc::daemon
