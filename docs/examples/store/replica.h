// One of the three replicas of a key-value store. docs/rpc/store.md is its tutorial.
#pragma once

#include <krpc/client.h>
#include <krpc/coroutines.h>

#include <iostream>
#include <mutex>
#include <random>
#include <thread>

#include "state.h"
#include "store.proxy.h"
#include "store.service.h"

namespace store {

using krpc::Result, krpc::RpcContext, krpc::Status, krpc::Task;
using std::chrono_literals::operator""ms;
inline auto Version(const Entry& entry) { return std::pair(entry.term(), entry.index()); }

class Replica final : public StoreIf {
 public:
  Replica(krpc::Client& client, std::string self, const std::vector<krpc::Address>& peers, const std::string& file)
      : io_(client.io_threads()), self_(std::move(self)), peers_{{client, peers[0]}, {client, peers[1]}}, state_(file) {
    PutOffElection();
    background_ = std::jthread([this](const std::stop_token& stop) {  // Not an I/O thread, as it waits for the disk.
      krpc::SyncWait(krpc::WithStopToken(stop, krpc::WhenAll(Elect(), Feed(peers_[0]), Feed(peers_[1]))));
    });
  }
  void Shutdown() override { background_ = {}; }

  void Put(const Entry* request, Entry* response, RpcContext* context) override {
    std::unique_lock lock(mutex_);
    if (leader_ != self_) return context->RespondRedirect(leader_);
    const bool full = state_.data.size() >= 100'000 && !state_.data.contains(request->key());
    if (full || request->key().empty() || request->ByteSizeLong() > 4096) {
      return context->RespondFailure(Status::InvalidArgument("the store takes 100,000 entries of 4 KiB, with keys"));
    }
    *response = Propose(*request);
    lock.unlock();
    context->TakeHandle().Run(Committed(*response, context));
  }

  // A read commits an empty entry, which proves that no other leader had taken over.
  void Get(const Entry* request, Entry* response, RpcContext* context) override {
    std::unique_lock lock(mutex_);
    if (leader_ != self_) return context->RespondRedirect(leader_);
    if (state_.data.contains(request->key())) *response = state_.data.at(request->key());
    const Entry moment = Propose({});
    lock.unlock();
    context->TakeHandle().Run(Committed(moment, context));
  }

  Task<Status> Scan(const Range* range, krpc::Writer<Entry> out, RpcContext* context) override {
    std::unique_lock lock(mutex_);
    if (leader_ != self_) co_return Redirect(context);
    std::vector<Entry> found;
    auto it = state_.data.lower_bound(range->prefix());
    for (; it != state_.data.end() && it->first.starts_with(range->prefix()); ++it) found.push_back(it->second);
    found.push_back(Propose({}));
    lock.unlock();
    KRPC_CO_RETURN_IF_ERROR(co_await Committed(found.back(), context));
    for (const Entry& entry : found) KRPC_CO_RETURN_IF_ERROR(co_await out.WriteAsync(entry));
    co_return Status::OK();
  }

  Task<Status> Watch(const Range* range, krpc::Writer<Entry> out, RpcContext* context) override {
    for (uint64_t seen = range->after();;) {
      Task<Status> change = committed_changed_.Wait();
      std::unique_lock lock(mutex_);
      if (leader_ != self_ || context->drain_token().stop_requested()) co_return Redirect(context);
      if (seen < state_.log.front().index()) co_return Status::NotFound("the log has moved on: scan again");
      const std::optional<Entry> next = seen < committed_ ? std::optional(*state_.Find(++seen)) : std::nullopt;
      lock.unlock();
      if (!next) std::ignore = co_await krpc::WithStopToken(context->drain_token(), change);
      if (!next || next->key().empty() || !next->key().starts_with(range->prefix())) continue;
      KRPC_CO_RETURN_IF_ERROR(co_await out.WriteAsync(*next));
    }
  }

  bool IsReplica(const google::protobuf::Message*, google::protobuf::Message*, RpcContext* context) override {
    return context->remote_user().username() == "replica";
  }

  // Entering a term uses up its vote. A candidate that lacks an entry of ours might lack a committed one.
  void Vote(const Batch* request, Batch*, RpcContext* context) override {
    const std::lock_guard lock(mutex_);
    if (!Enter(request->term()) || request->entries().empty() || Version(request->entries(0)) < Version(last())) {
      return context->RespondFailure(Status::IllegalState("no vote"));
    }
    PutOffElection();
    context->RespondSuccess();
  }

  // The first entry is the one that the rest follow.
  void Append(const Batch* request, Batch* response, RpcContext* context) override {
    const std::lock_guard lock(mutex_);
    if (Follow(*request) && request->entries_size() > 1 && Version(request->entries(0)) == Version(last())) {
      Batch news = *request;
      news.mutable_entries()->DeleteSubrange(0, 1);
      state_.Apply(news);
    }
    *response = BatchOf(last());
    context->RespondSuccess();
  }

  Task<Status> Install(krpc::Reader<Batch> in, Batch* response, RpcContext*) override {
    for (Batch snapshot;;) {
      const Result<std::optional<Batch>> next = co_await in.NextAsync();
      KRPC_CO_RETURN_IF_ERROR(next.status());  // Half a snapshot never looks like a whole one.
      const std::lock_guard lock(mutex_);
      if (*next) snapshot.MergeFrom(**next);
      const bool wanted = Follow(snapshot) && !snapshot.entries().empty();
      if (*next) continue;
      if (wanted && Version(*snapshot.entries().rbegin()) > Version(last())) state_.Replace(snapshot);
      *response = BatchOf(last());
      co_return Status::OK();
    }
  }

 private:
  // Stands for election after a silence. So does a leader that hears from no follower, and thereby steps down.
  Task<Status> Elect() {
    for (krpc::Duration left{};;) {
      KRPC_CO_RETURN_IF_ERROR(co_await io_->SleepFor(left));
      std::unique_lock lock(mutex_);
      if (left = election_ - io_->Now(); left > 0ms) continue;
      Enter(state_.term + 1);
      PutOffElection();
      const Batch ballot = BatchOf(last());
      lock.unlock();
      std::vector<krpc::PendingCall<Batch>> votes;
      votes.reserve(peers_.size());
      for (const StoreProxy& peer : peers_) votes.push_back(peer.VoteAsync(ballot, {.timeout = 400ms}));
      const auto won = co_await krpc::WhenQuorum(1, std::move(votes));  // With its own, that is two of three.
      lock.lock();
      if (!won.ok() || state_.term != ballot.term()) continue;
      leader_ = self_;
      Propose({});  // Earlier terms' entries are committed by one of this term.
      std::cout << self_ << " leads" << std::endl;
    }
  }

  // While this replica leads, sends `peer` what it lacks, or a heartbeat.
  Task<Status> Feed(const StoreProxy& peer) {
    for (std::optional<Entry> theirs;;) {
      Task<Status> proposed = proposed_.Wait();
      const Result<Batch> reply = co_await Send(peer, std::exchange(theirs, std::nullopt));
      std::unique_lock lock(mutex_);
      if (reply.ok() && !Enter(reply->term()) && leader_ == self_ && !reply->entries().empty()) {
        theirs = reply->entries(0);
        PutOffElection();
        if (theirs->term() == state_.term) committed_ = std::max(committed_, theirs->index());
        committed_changed_.NotifyAll();
        if (Version(*theirs) != Version(last())) continue;
      }
      const bool leads = leader_ == self_;
      lock.unlock();
      if (!leads) KRPC_CO_RETURN_IF_ERROR(co_await proposed);
      if (leads && theirs) std::ignore = co_await krpc::WithTimeout(*io_, 100ms, proposed);
      if (leads && !theirs) KRPC_CO_RETURN_IF_ERROR(co_await io_->SleepFor(100ms));
    }
  }

  Task<Result<Batch>> Send(const StoreProxy& peer, std::optional<Entry> theirs) {
    std::unique_lock lock(mutex_);
    if (leader_ != self_) co_return Status::IllegalState("not the leader");
    const Entry* from = theirs ? state_.Find(theirs->index()) : &last();
    if (from && (!theirs || from->term() == theirs->term())) {
      Batch batch = BatchOf(*from);
      while (batch.entries_size() < 500 && (from = state_.Find(from->index() + 1))) *batch.add_entries() = *from;
      lock.unlock();
      co_return co_await peer.AppendAsync(batch, {.timeout = 1000ms});
    }
    const Batch snapshot = state_.Snapshot();  // It is too far behind, or has entries that were never committed.
    Batch piece = BatchOf({});
    lock.unlock();
    krpc::Upload<Batch, Batch> upload = peer.Install({.idle_timeout = 5000ms});
    for (const Entry& entry : snapshot.entries()) {
      *piece.mutable_entries(0) = entry;
      if (!(co_await upload.WriteAsync(piece)).ok()) break;
    }
    co_return co_await upload.FinishAsync();
  }

  // Ends once a follower has `entry` too, which makes two of three.
  Task<Status> Committed(Entry entry, RpcContext* context) {
    while (true) {
      Task<Status> change = committed_changed_.Wait();
      std::unique_lock lock(mutex_);
      if (state_.term != entry.term() && entry.key().empty()) co_return Redirect(context);
      if (state_.term != entry.term()) co_return Status::Incomplete("the leader changed, so the outcome is unknown");
      if (committed_ >= entry.index()) co_return Status::OK();
      lock.unlock();
      KRPC_CO_RETURN_IF_ERROR(co_await change);
    }
  }

  // The rest need the lock.
  const Entry& last() const { return state_.log.back(); }
  void PutOffElection() { election_ = io_->Now() + 500ms + std::random_device()() % 500 * 1ms; }

  Status Redirect(RpcContext* context) const {
    context->RespondRedirect(leader_ == self_ ? "" : leader_);
    return Status::Aborted("redirected");  // It ends the handler. The caller has its answer.
  }

  Batch BatchOf(const Entry& entry) const {
    Batch batch;
    batch.set_term(state_.term);
    batch.set_leader(leader_);
    *batch.add_entries() = entry;
    return batch;
  }

  Entry Propose(Entry entry) {
    entry.set_term(state_.term);
    entry.set_index(last().index() + 1);
    state_.Apply(BatchOf(entry));
    proposed_.NotifyAll();
    return entry;
  }

  // False unless `term` is a new one.
  bool Enter(uint64_t term) {
    if (term <= state_.term) return false;
    Batch batch;
    batch.set_term(term);
    state_.Apply(batch);
    leader_.clear();
    committed_changed_.NotifyAll();
    return true;
  }

  // False if `batch` comes from a leader that has been replaced.
  bool Follow(const Batch& batch) {
    if (!Enter(batch.term()) && batch.term() < state_.term) return false;
    leader_ = batch.leader();
    PutOffElection();
    return true;
  }

  const std::shared_ptr<krpc::IoThreads> io_;
  const std::string self_;
  const std::vector<StoreProxy> peers_;
  krpc::Event proposed_, committed_changed_;
  std::mutex mutex_;  // For those below. It is never held across a co_await.
  State state_;
  std::string leader_;
  uint64_t committed_ = 0;
  krpc::TimePoint election_;
  std::jthread background_;
};

}  // namespace store
