// What a replica knows, and the file that keeps it: a snapshot and the batches since. Nothing here is about RPC.
#pragma once

#include <err.h>
#include <fcntl.h>
#include <google/protobuf/util/delimited_message_util.h>
#include <unistd.h>

#include <deque>
#include <filesystem>
#include <map>

#include "store.pb.h"

namespace store {

class State {
 public:
  explicit State(const std::string& path) : path_(std::filesystem::absolute(path)) {
    file_ = open(path_.c_str(), O_RDONLY | O_CREAT, 0600);
    google::protobuf::io::FileInputStream in(file_);
    for (Batch batch; google::protobuf::util::ParseDelimitedFromZeroCopyStream(&batch, &in, nullptr); batch.Clear()) {
      Remember(batch);
    }
    if (in.GetErrno() != 0) err(1, "%s", path_.c_str());
    Replace(Snapshot());  // Without a last batch that a crash cut short.
  }
  ~State() { close(file_); }

  // Each is on disk when it returns. If the disk fails, the process ends, as it could not keep its promises.
  void Apply(const Batch& batch) {
    Remember(batch);
    if (!Write(batch)) err(1, "%s", path_.c_str());
    if (++batches_ % kLogEntries == 0) Replace(Snapshot());
  }
  void Replace(const Batch& snapshot) {
    data.clear();
    log = {Entry()};
    Remember(snapshot);
    const std::string fresh = path_.string() + ".new";
    close(std::exchange(file_, creat(fresh.c_str(), 0600)));
    const int folder = open(path_.parent_path().c_str(), O_RDONLY);
    if (!Write(snapshot) || rename(fresh.c_str(), path_.c_str()) || fsync(folder)) err(1, "%s", path_.c_str());
    close(folder);
  }

  Batch Snapshot() const {
    Batch all;
    all.set_term(term);
    for (const auto& [key, entry] : data) *all.add_entries() = entry;
    for (const Entry& entry : log) *all.add_entries() = entry;
    return all;
  }

  const Entry* Find(uint64_t index) const {
    return index < log.front().index() || index > log.back().index() ? nullptr : &log[index - log.front().index()];
  }

  uint64_t term = 0;
  std::map<std::string, Entry> data;
  std::deque<Entry> log{Entry()};  // The latest entries. Never empty.

 private:
  void Remember(const Batch& batch) {
    term = batch.term();
    for (const Entry& entry : batch.entries()) {
      if (!entry.key().empty()) data[entry.key()] = entry;
      if (entry.index() != log.back().index() + 1) log.clear();
      log.push_back(entry);
      if (log.size() > kLogEntries) log.pop_front();
    }
  }
  bool Write(const Batch& batch) const {
    return google::protobuf::util::SerializeDelimitedToFileDescriptor(batch, file_) && fdatasync(file_) == 0;
  }

  static constexpr size_t kLogEntries = 10'000;
  const std::filesystem::path path_;
  int file_ = -1;
  size_t batches_ = 0;
};

}  // namespace store
