#include "client/membership.h"

#include <algorithm>
#include <map>
#include <set>
#include <string>
#include <utility>

#include "io/socket_address.h"

namespace krpc::internal {

Membership::Membership(ClientCore& client, const std::shared_ptr<EventLoop>& loop, const Address& address,
                       ClientCore::PeerKey key, std::function<void()> on_news)
    : client_(client), key_(std::move(key)), on_news_(std::move(on_news)) {
  for (const Address& name : address.Split()) {
    auto lookup = HasHostName(name) ? std::make_unique<NameLookup>(client, loop, name, on_news_) : nullptr;
    auto backend = std::make_shared<Backend>(name, name, lookup ? nullptr : NewPeer(name, name), lookup.get());
    members_.push_back({name, std::move(lookup), {std::move(backend)}});
  }
  MakeRoster();
}

bool Membership::Member::is_connected() const { return std::ranges::any_of(backends, &Backend::is_open); }

std::shared_ptr<Peer> Membership::NewPeer(const Address& name, const Address& endpoint) const {
  ClientCore::PeerKey key = key_;
  key.address = name.ToString();
  key.server_name = ServerName(name, key.server_name);
  return std::make_shared<Peer>(client_.shared_from_this(), name, std::move(key), endpoint, on_news_);
}

bool Membership::Update(TimePoint now, uint64_t pass) {
  bool has_answer = false;
  for (Member& member : members_) {
    if (member.lookup == nullptr) continue;
    if (const std::optional<NameLookup::Addresses> answer = member.lookup->TakeAnswer()) {
      has_answer = true;
      if (answer->ok()) is_roster_stale_ |= Replace(member, **answer);
      // The addresses of a name that is in use outlive a failure of its directory.
      const Status outcome = member.is_connected() ? Status() : answer->status();
      for (const std::shared_ptr<Backend>& backend : member.backends) backend->NoteResolved(outcome, now, pass);
    }
    if (member.lookup->has_changed() || (member.lookup->expires_at() <= now && member.is_connected())) {
      member.lookup->Start();
    }
  }
  if (is_roster_stale_) MakeRoster();
  return has_answer;
}

bool Membership::Replace(Member& member, const std::vector<Address>& endpoints) const {
  std::map<std::string, std::shared_ptr<Backend>> before;
  for (const std::shared_ptr<Backend>& backend : member.backends) {
    if (backend->peer() != nullptr) before.emplace(backend->peer()->endpoint().ToString(), backend);
  }
  std::vector<const Address*> distinct;
  std::set<std::string> seen;
  for (const Address& endpoint : endpoints) {
    if (seen.insert(endpoint.ToString()).second) distinct.push_back(&endpoint);
  }

  std::vector<std::shared_ptr<Backend>> after;
  for (const Address* endpoint : distinct) {
    const Address& address = distinct.size() == 1 ? member.name : *endpoint;
    const auto known = before.extract(endpoint->ToString());
    if (known && known.mapped()->address() == address) {
      after.push_back(known.mapped());
    } else {
      std::shared_ptr<Peer> peer = known ? known.mapped()->peer() : NewPeer(member.name, *endpoint);
      after.push_back(std::make_shared<Backend>(member.name, address, std::move(peer), member.lookup.get()));
    }
  }
  for (const auto& [endpoint, gone] : before) gone->peer()->Retire();
  // A directory that only rotates its answer changes nothing.
  if (std::set(after.begin(), after.end()) == std::set(member.backends.begin(), member.backends.end())) return false;
  member.backends = std::move(after);
  return true;
}

void Membership::MakeRoster() {
  std::vector<std::shared_ptr<Backend>> all;
  for (const Member& member : members_) all.insert(all.end(), member.backends.begin(), member.backends.end());
  for (const std::shared_ptr<Backend>& backend : all) {
    if (backend->peer() != nullptr) backend->peer()->set_has_alternatives(all.size() > 1);
  }
  roster_ = std::make_shared<const Roster>(std::move(all));
  is_roster_stale_ = false;
}

TimePoint Membership::NextUpdate() const {
  TimePoint next = kNoDeadline;
  for (const Member& member : members_) {
    if (member.lookup != nullptr && member.is_connected()) next = std::min(next, member.lookup->expires_at());
  }
  return next;
}

void Membership::Stop() {
  for (const Member& member : members_) {
    if (member.lookup != nullptr) member.lookup->Stop();
  }
}

}  // namespace krpc::internal
