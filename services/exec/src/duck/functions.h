// The two SQL functions through which a statement calls back: a table of batches, and a test of keys.
#pragma once

#include <krpc/result.h>

#include <cstdint>
#include <map>
#include <mutex>
#include <string>
#include <variant>
#include <vector>

#include "duck/api.h"
#include "duck/connection.h"
#include "duck/vectors.h"

namespace krpc::exec::duck {

struct SourceScan {
  BatchSource source{};
  std::vector<VectorType> types{};
  // DuckDB keeps only the text of a failure, so the status is left here.
  Status* failure = nullptr;

  bool started = false;
  bool ended = false;
  // Kept until the next call, since DuckDB points at its strings.
  exchange::Batch batch{};
  size_t next_row = 0;
};

struct KeyCheck {
  KeyTest test{};
  std::string format{};
  VectorType type{};
};

// A database's callbacks, by the number that SQL passes to the functions. Each is used by one connection.
class Functions {
 public:
  using Callback = std::variant<SourceScan, KeyCheck>;

  static std::string SourceCall(int32_t number);
  static std::string KeyTestCall(int32_t number, const std::string& key);

  // This must outlive the database's last statement.
  Status Register(duckdb_connection connection);

  int32_t Add(Callback callback);
  void Remove(int32_t number);

  // Null if there is none of that kind.
  template <typename Kind>
  Kind* Find(int32_t number) {
    const std::lock_guard lock(mutex_);
    const auto found = callbacks_.find(number);
    return found != callbacks_.end() ? std::get_if<Kind>(&found->second) : nullptr;
  }

 private:
  std::mutex mutex_;
  std::map<int32_t, Callback> callbacks_;
  int32_t last_number_ = 0;
};

}  // namespace krpc::exec::duck
