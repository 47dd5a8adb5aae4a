#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "client/roster.h"

namespace krpc::internal {

// Keeps the roster of a name or a list up to date with what the names resolve to. Use it on its loop, and stop it
// there.
class Membership {
 public:
  // `on_news` is called on any thread, when a lookup or a peer has something for Update or for a backend's Look.
  Membership(ClientCore& client, const std::shared_ptr<EventLoop>& loop, const Address& address,
             ClientCore::PeerKey key, std::function<void()> on_news);

  const std::shared_ptr<const Roster>& roster() const { return roster_; }

  // Takes in the answers that have come, and asks again where that is due. True if there was an answer.
  bool Update(TimePoint now, uint64_t pass);
  // When a name in use is next to be resolved.
  TimePoint NextUpdate() const;
  void Stop();

 private:
  struct Member {
    bool is_connected() const;

    Address name;
    std::unique_ptr<NameLookup> lookup;  // Null if it is numeric.
    std::vector<std::shared_ptr<Backend>> backends;
  };

  std::shared_ptr<Peer> NewPeer(const Address& name, const Address& endpoint) const;
  // True if the backends are now others.
  bool Replace(Member& member, const std::vector<Address>& endpoints) const;
  void MakeRoster();

  ClientCore& client_;
  const ClientCore::PeerKey key_;
  const std::function<void()> on_news_;
  std::vector<Member> members_;
  std::shared_ptr<const Roster> roster_;
  bool is_roster_stale_ = false;
};

}  // namespace krpc::internal
