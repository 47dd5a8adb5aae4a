#include "duck/database.h"

#include <algorithm>
#include <array>
#include <filesystem>
#include <utility>

#include "duck/api.h"
#include "duck/connection_state.h"
#include "duck/functions.h"
#include "duck/plain_text.h"
#include "duck/quote.h"

namespace krpc::exec {
namespace {

constexpr std::array<std::pair<const char*, const char*>, 7> kSettings = {{
    {"threads", "1"},
    {"autoinstall_known_extensions", "false"},
    {"autoload_known_extensions", "false"},
    {"allow_persistent_secrets", "false"},
    {"temp_directory", ""},
    // The kernel caches files already, outside the query's memory.
    {"enable_external_file_cache", "false"},
    // The first two would let instances read their inputs in different orders. The third reads an input twice, the
    // fourth keeps all the rows of what it takes for two uses of one, and the last can rank a NULL expression first.
    {"disabled_optimizers",
     "join_order,build_side_probe_side,window_self_join,common_subplan,top_n_window_elimination"},
}};

}  // namespace

struct Database::State {
  duck::Functions functions;
  const std::shared_ptr<duck::MemoryMeter> meter = std::make_shared<duck::MemoryMeter>();
  duck::Owned<duckdb_database, duckdb_close> handle;
};

Status CheckNoSecrets(const std::string& location, const std::vector<std::string>& secret_files) {
  std::error_code ignored;
  for (const std::string& secret : secret_files) {
    for (auto path = std::filesystem::canonical(secret, ignored); !path.empty(); path = path.parent_path()) {
      if (std::filesystem::equivalent(path, location, ignored)) {
        return Status::NotAuthorized("a table's location may not hold the daemon's key or keytab: " + location);
      }
      if (path == path.root_path()) break;
    }
  }
  return Status::OK();
}

Database::Database() : state_(std::make_unique<State>()) {}

Database::~Database() = default;

Result<std::unique_ptr<Database>> Database::Open() {
  KRPC_RETURN_IF_ERROR(duck::CheckLibraryVersion());
  duck::Owned<duckdb_config, duckdb_destroy_config> config;
  if (duckdb_create_config(config.address()) == DuckDBError) return Status::RuntimeError("DuckDB is out of memory");
  for (const auto& [name, value] : kSettings) {
    if (duckdb_set_config(config.get(), name, value) == DuckDBError) {
      return Status::RuntimeError(std::string("DuckDB refused the setting ") + name);
    }
  }
  std::unique_ptr<Database> database(new Database);
  char* error = nullptr;
  if (duckdb_open_ext(nullptr, database->state_->handle.address(), config.get(), &error) == DuckDBError) {
    const std::unique_ptr<char, void (*)(void*)> owner(error, duckdb_free);
    return duck::ToStatus(error).Prepend("cannot open DuckDB");
  }
  const Result<std::unique_ptr<Connection>> connection = database->Connect();
  KRPC_RETURN_IF_ERROR(connection.status());
  KRPC_RETURN_IF_ERROR(database->state_->functions.Register((*connection)->state_->handle.get()));
  KRPC_RETURN_IF_ERROR(RegisterPlainText((*connection)->state_->handle.get()));
  // A file's footer is read once, however many instances scan it. Results must not depend on the host's time zone.
  for (const char* setting : {"SET GLOBAL parquet_metadata_cache = true", "SET GLOBAL TimeZone = 'UTC'"}) {
    KRPC_RETURN_IF_ERROR((*connection)->Execute(setting).status());
  }
  return database;
}

Status Database::Confine(const Confinement& confinement) {
  const Result<std::unique_ptr<Connection>> connection = Connect();
  KRPC_RETURN_IF_ERROR(connection.status());
  const std::string locations = QuoteList(confinement.locations);
  const std::array<std::string, 8> settings = {
      "threads = " + std::to_string(confinement.threads),
      "memory_limit = '" + std::to_string(confinement.memory_bytes) + "B'",
      "temp_directory = " + QuoteLiteral(confinement.temp_folder),
      "allowed_directories = " + locations,
      "allowed_paths = " + locations,
      "enable_external_access = false",
      "allowed_configs = ['streaming_buffer_size']",
      "lock_configuration = true",
  };
  for (const std::string& setting : settings) KRPC_RETURN_IF_ERROR((*connection)->Execute("SET " + setting).status());
  state_->meter->limit = static_cast<int64_t>(std::min<uint64_t>(confinement.most_memory_bytes, INT64_MAX));
  return Status::OK();
}

Result<std::unique_ptr<Connection>> Database::Connect(std::stop_token stop) {
  Connection::State::Handle handle;
  if (duckdb_connect(state_->handle.get(), handle.address()) == DuckDBError) {
    return Status::RuntimeError("cannot connect to DuckDB");
  }
  return std::unique_ptr<Connection>(new Connection(
      std::make_unique<Connection::State>(std::move(handle), state_->functions, state_->meter, std::move(stop))));
}

}  // namespace krpc::exec
