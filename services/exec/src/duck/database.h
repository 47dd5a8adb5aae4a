// An embedded DuckDB. Only this folder sees duckdb.h.
#pragma once

#include <krpc/result.h>

#include <cstdint>
#include <memory>
#include <stop_token>
#include <string>
#include <vector>

#include "duck/connection.h"

namespace krpc::exec {

struct Confinement {
  // It spills to stay within this.
  uint64_t memory_bytes = uint64_t{256} << 20;

  // With what cannot spill. A statement that needs more fails.
  uint64_t most_memory_bytes = uint64_t{1} << 30;

  // Where it spills. No other database may use it. It is made when needed, in a folder that exists. Empty: no spilling.
  std::string temp_folder{};

  // All that it may read or write: these, and what is under those that are folders. Absolute paths.
  std::vector<std::string> locations{};

  // With the caller's. More than one is only for a database that has no sources, since those would block them.
  uint64_t threads = 1;
};

// Refuses a location that is one of the files, or a folder above one. Whoever read them could pass for a daemon.
Status CheckNoSecrets(const std::string& location, const std::vector<std::string>& secret_files);

// In memory, and by default with no thread of its own: a statement runs on its caller's. It loads no extension, joins
// in the order written, and builds the right-hand side. Any thread may call any method.
class Database {
 public:
  // Takes about 30 ms.
  static Result<std::unique_ptr<Database>> Open();

  Database(const Database&) = delete;
  Database& operator=(const Database&) = delete;

  // Its connections must have gone.
  ~Database();

  // Once, before any SQL that depends on a user. No setting of the database can be changed afterwards.
  Status Confine(const Confinement& confinement);

  // A stop request ends the statement that is running, and fails all later ones, with Aborted.
  Result<std::unique_ptr<Connection>> Connect(std::stop_token stop = {});

 private:
  struct State;
  Database();

  const std::unique_ptr<State> state_;
};

}  // namespace krpc::exec
