#include "simulation/world.h"

#include <algorithm>

namespace krpc::simulation {

World::TaskId World::At(TimePoint when, std::function<void()> task) {
  const TaskId id(std::max(when, now_), ++tasks_made_);
  tasks_.emplace(id, std::move(task));
  return id;
}

bool World::Step(TimePoint end) {
  if (tasks_.empty() || tasks_.begin()->first.first > end) {
    now_ = end;
    return false;
  }
  const auto task = tasks_.extract(tasks_.begin());
  now_ = task.key().first;
  task.mapped()();
  return true;
}

void World::Trace(std::string_view bytes) {
  trace_ = (trace_ ^ std::hash<std::string_view>()(bytes)) * 0x9e3779b97f4a7c15 + now_.time_since_epoch().count();
}

void World::Violate(const std::string& what) {
  if (violation_.empty()) violation_ = "at " + std::to_string(now_.time_since_epoch() / 1ms) + " ms, " + what;
}

Process::Canceller Process::RunAt(TimePoint when, std::function<void()> task) {
  const World::TaskId id = world.At(when, [this, task = std::move(task)] {
    ++steps;
    task();
  });
  return [this, id] { world.Cancel(id); };
}

void Process::Crash() {
  alive = false;
  node = nullptr;
  controller = nullptr;
}

}  // namespace krpc::simulation
