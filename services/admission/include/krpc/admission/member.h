#pragma once

#include <krpc/address.h>
#include <krpc/admission/endpoint.h>
#include <krpc/result.h>
#include <krpc/unique_id.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

namespace krpc::admission {
namespace internal {
class MemberCore;
}

struct MemberOptions {
  // Where coordinators reach this executor, so not a wildcard such as 0.0.0.0. It takes the place of an earlier one at
  // the same address.
  Address address{};

  // What a controller may give to queries in all. One slot for each core is usual. Controllers do not know of each
  // other, so divide what there is among them.
  uint64_t memory_bytes = 0;
  int slots = 0;

  // Names this life of the process in schedules, so it must be new at each start. With krpc::control, give Node::id().
  // Unset means a random one.
  std::optional<UniqueId> id{};
};

// An executor's side of membership: it keeps a lease with each of its controllers, through their restarts.
// Any thread may call any method.
class Member {
 public:
  // Registers in the background. Fails with InvalidArgument for a mistake in the arguments.
  static Result<std::unique_ptr<Member>> Create(const std::vector<Endpoint>& controllers, const MemberOptions& options);

  Member(const Member&) = delete;
  Member& operator=(const Member&) = delete;

  // Tells the controllers that it is leaving, without waiting. A drain that is not yet acknowledged never will be.
  // Unless it is called on an I/O thread or in a callback, it returns after the last callback, which may run on this
  // thread. So hold no lock that a callback takes.
  ~Member();

  // What schedules give as ScheduledHost::executor_id.
  UniqueId id() const;

  // OK while it has a lease with every controller, and otherwise why not.
  Status status() const;

  // Asks for no new work, which cannot be undone. `on_acknowledged` runs once every controller has said that it will
  // schedule nothing here and that all it did schedule has been released. A controller that is out of reach holds this
  // up, unless the executor never joined it. The callback runs on an I/O thread, and must not block.
  void Drain(std::function<void()> on_acknowledged);

 private:
  explicit Member(std::shared_ptr<internal::MemberCore> core);

  std::shared_ptr<internal::MemberCore> core_;
};

}  // namespace krpc::admission
