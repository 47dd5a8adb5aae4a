// Waiting for several things at once, and ending a wait early; see docs/rpc/coroutines.md. It includes the other tools
// for coroutines too.
//
// Each function takes anything that can be awaited, and gives a Task. It refers to an argument that is a variable, and
// owns one that is a temporary or has been moved.
#pragma once

#include <krpc/event.h>
#include <krpc/export.h>
#include <krpc/io_threads.h>
#include <krpc/result.h>
#include <krpc/task.h>
#include <krpc/task_group.h>

#include <cstddef>
#include <memory>
#include <optional>
#include <stop_token>
#include <tuple>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

namespace krpc {

// What WhenAny gives: the position of the first to end, and the results of all. One that ended just after the first
// keeps its result, so nothing is lost.
template <typename Results>
struct First {
  size_t index;
  Results results;  // As from WhenAll. Those that were stopped have Aborted.
};

// What WhenQuorum does with those that have not ended once the outcome is known.
enum class Rest {
  kCancel,  // It stops them, and waits for that.
  kLeave,   // They run on, unobserved, so a task among them must own all that it uses.
};

namespace internal {

template <typename A>
using ResultOf = std::remove_cvref_t<decltype(std::declval<decltype(AwaiterOf(std::declval<A>()))&>().await_resume())>;
template <typename A>
using ValueOf = std::conditional_t<std::is_void_v<ResultOf<A>>, std::monostate, ResultOf<A>>;

// In the coroutines below, an `A` is a reference or a value, as its argument was.
template <typename A>
Task<ValueOf<A>> ValueTask(A awaitable) {
  if constexpr (std::is_void_v<ResultOf<A>>) {
    co_await std::forward<A>(awaitable);
    co_return std::monostate();
  } else {
    co_return co_await std::forward<A>(awaitable);
  }
}

inline Status StatusIn(const Status& status) { return status; }
template <typename T>
Status StatusIn(const Result<T>& result) {
  return result.status();
}

struct Tally {
  std::vector<size_t> ended;  // In the order in which they did.
  bool was_stopped = false;
};

// Runs them all at once, until `needed` have given true or too many have given false.
KRPC_EXPORT Task<Tally> Race(std::vector<Task<bool>> runners, size_t needed, Rest rest);

// Whether `needed` of them are OK. If not, it names the failures.
KRPC_EXPORT Status CheckQuorum(size_t needed, const std::vector<Status>& outcomes, const Tally& tally);

template <typename T>
Task<bool> Into(std::optional<T>& slot, Task<T> task) {
  slot.emplace(co_await task);
  co_return true;
}

template <typename T>
Task<bool> VoteInto(std::shared_ptr<std::vector<std::optional<T>>> slots, size_t index, Task<T> task) {
  T result = co_await task;
  co_return (*slots)[index].emplace(std::move(result)).ok();
}

template <typename Vector>
auto TasksOf(Vector&& awaitables) {
  using Element = typename std::remove_reference_t<Vector>::value_type;
  using A = std::conditional_t<std::is_lvalue_reference_v<Vector>, Element&, Element>;
  std::vector<Task<ValueOf<A>>> tasks;
  tasks.reserve(awaitables.size());
  for (Element& awaitable : awaitables) tasks.push_back(ValueTask<A>(std::forward<A>(awaitable)));
  return tasks;
}

template <typename T>
Task<First<std::vector<T>>> Gather(size_t needed, std::vector<Task<T>> tasks) {
  std::vector<std::optional<T>> slots(tasks.size());
  std::vector<Task<bool>> runners;
  runners.reserve(tasks.size());
  for (size_t i = 0; i < tasks.size(); ++i) runners.push_back(Into(slots[i], std::move(tasks[i])));
  const Tally tally = co_await Race(std::move(runners), needed, Rest::kCancel);
  First<std::vector<T>> first{tally.ended.empty() ? 0 : tally.ended.front(), {}};
  for (std::optional<T>& slot : slots) first.results.push_back(std::move(*slot));
  co_return first;
}

template <typename... T>
Task<First<std::tuple<T...>>> Gather(size_t needed, Task<T>... tasks) {
  std::tuple<std::optional<T>...> slots;
  std::vector<Task<bool>> runners;
  std::apply([&](auto&... slot) { (runners.push_back(Into(slot, std::move(tasks))), ...); }, slots);
  const Tally tally = co_await Race(std::move(runners), needed, Rest::kCancel);
  const auto take = [](auto&... slot) { return std::tuple<T...>(std::move(*slot)...); };
  First<std::tuple<T...>> first{tally.ended.front(), std::apply(take, slots)};
  co_return first;
}

template <typename Results>
Task<Results> OnlyResults(Task<First<Results>> task) {
  First<Results> first = co_await task;
  co_return std::move(first.results);
}

template <typename T>
Task<Result<std::vector<T>>> Quorum(size_t needed, std::vector<Task<T>> tasks, Rest rest) {
  const auto slots = std::make_shared<std::vector<std::optional<T>>>(tasks.size());
  std::vector<Task<bool>> runners;
  runners.reserve(tasks.size());
  for (size_t i = 0; i < tasks.size(); ++i) runners.push_back(VoteInto(slots, i, std::move(tasks[i])));
  const Tally tally = co_await Race(std::move(runners), needed, rest);
  std::vector<Status> outcomes(tasks.size(), Status::Incomplete("it was left to run"));
  for (const size_t i : tally.ended) outcomes[i] = StatusIn(*(*slots)[i]);
  KRPC_CO_RETURN_IF_ERROR(CheckQuorum(needed, outcomes, tally));
  std::vector<T> results;
  results.reserve(tasks.size());
  for (size_t i = 0; i < tasks.size(); ++i) {
    results.push_back(outcomes[i].ok() ? std::move(*(*slots)[i]) : T(outcomes[i]));
  }
  co_return results;
}

// Runs `task`, which is stopped by `token` as well as with the task that awaits this.
KRPC_EXPORT Task<> StopOn(std::stop_token token, Task<> task);

// The same at a time. Gives TimedOut if that came, or else OK.
KRPC_EXPORT Task<Status> StopAfter(IoThreads& io, Duration limit, Task<> task);

template <typename T>
Task<> Store(TaskValue<T>& to, Task<T> task) {
  to.return_value(co_await task);
}

template <typename A>
Task<ResultOf<A>> WithStopToken(std::stop_token token, Task<ValueOf<A>> task) {
  TaskValue<ValueOf<A>> result;
  co_await StopOn(std::move(token), Store(result, std::move(task)));
  if constexpr (!std::is_void_v<ResultOf<A>>) co_return result.Take();
}

// Whether a T has a status for each wait behind it.
template <typename T>
inline constexpr bool kHasStatus = std::is_same_v<T, Status>;
template <typename T>
inline constexpr bool kHasStatus<Result<T>> = true;
template <typename T>
inline constexpr bool kHasStatus<std::vector<T>> = kHasStatus<T>;
template <typename... T>
inline constexpr bool kHasStatus<std::tuple<T...>> = (kHasStatus<T> && ...);
template <typename T>
inline constexpr bool kHasStatus<First<T>> = kHasStatus<T>;

// Gives each Aborted in `result` the kind and the text of `timed_out`.
template <typename T>
void ReplaceAborted(T& result, const Status& timed_out) {
  if constexpr (requires { StatusIn(result); }) {
    if (StatusIn(result).IsAborted()) result = timed_out.WithExecution(StatusIn(result).execution());
  } else if constexpr (requires { result.results; }) {
    ReplaceAborted(result.results, timed_out);
  } else if constexpr (requires { result.begin(); }) {
    for (auto& each : result) ReplaceAborted(each, timed_out);
  } else {
    std::apply([&](auto&... each) { (ReplaceAborted(each, timed_out), ...); }, result);
  }
}

template <typename T>
using Limited =
    std::conditional_t<kHasStatus<T>, T, std::conditional_t<std::is_same_v<T, std::monostate>, Status, Result<T>>>;

template <typename T>
Task<Limited<T>> WithTimeout(IoThreads& io, Duration limit, Task<T> task) {
  TaskValue<T> stored;
  const Status timed_out = co_await StopAfter(io, limit, Store(stored, std::move(task)));
  T result = stored.Take();
  if constexpr (kHasStatus<T>) {
    if (!timed_out.ok()) ReplaceAborted(result, timed_out);
    co_return result;
  } else if constexpr (std::is_same_v<T, std::monostate>) {
    co_return timed_out;
  } else {
    KRPC_CO_RETURN_IF_ERROR(timed_out);
    co_return Result<T>(std::move(result));
  }
}

template <typename Vector>
concept AwaitableVector = Awaitable<typename std::remove_reference_t<Vector>::value_type>;

}  // namespace internal

// Awaits all at once, and gives a tuple or a vector of their results, with std::monostate for one that gives nothing.
// A failure does not stop the others. An exception does, and passes to whoever awaits this once they have ended.
template <internal::Awaitable... A>
  requires(sizeof...(A) > 0)
auto WhenAll(A&&... awaitables) {
  return internal::OnlyResults(internal::Gather(sizeof...(A), internal::ValueTask<A>(std::forward<A>(awaitables))...));
}
template <internal::AwaitableVector Vector>
auto WhenAll(Vector&& awaitables) {
  const size_t all = awaitables.size();
  return internal::OnlyResults(internal::Gather(all, internal::TasksOf(std::forward<Vector>(awaitables))));
}

// Awaits all at once. When one has ended, well or not, it stops the others and waits for that. Gives a First.
template <internal::Awaitable... A>
  requires(sizeof...(A) > 0)
auto WhenAny(A&&... awaitables) {
  return internal::Gather(1, internal::ValueTask<A>(std::forward<A>(awaitables))...);
}
template <internal::AwaitableVector Vector>
auto WhenAny(Vector&& awaitables) {
  return internal::Gather(1, internal::TasksOf(std::forward<Vector>(awaitables)));
}

// Awaits all at once, until `needed` have succeeded or so many have failed that they cannot. Each must give a Status or
// a Result. Gives a Result with a vector of those, in which one that is left to run has Incomplete. Without a quorum it
// gives ServiceUnavailable, which names the failures.
template <internal::Awaitable A>
auto WhenQuorum(size_t needed, std::vector<A>&& awaitables, Rest rest = Rest::kCancel) {
  return internal::Quorum(needed, internal::TasksOf(std::move(awaitables)), rest);
}

// Stops `awaitable` once it has been awaited for `limit`, on the clock of `io`, and waits for that. Gives its result,
// with TimedOut in place of each Aborted. Where that has no status, it gives a Result, or a Status in place of nothing.
template <internal::Awaitable A>
auto WithTimeout(IoThreads& io, TimeLimit limit, A&& awaitable) {
  return internal::WithTimeout(io, limit, internal::ValueTask<A>(std::forward<A>(awaitable)));
}

// Stops `awaitable` when `token` does, such as a handler's context->stop_token(). Gives its result.
template <internal::Awaitable A>
auto WithStopToken(std::stop_token token, A&& awaitable) {
  return internal::WithStopToken<A>(std::move(token), internal::ValueTask<A>(std::forward<A>(awaitable)));
}

}  // namespace krpc
