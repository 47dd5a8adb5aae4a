// The sink that writes a Parquet file. The coordinator makes the folder, and then has it committed or removes it.
#include <fcntl.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <filesystem>

#include "duck/quote.h"
#include "files/words.h"
#include "run/sink.h"
#include "schedule/counters.h"

namespace krpc::exec {
namespace {

Status SyncToDisk(const std::filesystem::path& path) {
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return files::AccessError("open", path.native(), errno);
  const int error = fsync(descriptor) == 0 ? 0 : errno;
  close(descriptor);
  return error == 0 ? Status::OK() : files::AccessError("write", path.native(), error);
}

class TableSink final : public Sink {
 public:
  TableSink(const QueryContext& query, size_t fragment, size_t position)
      : plan_(query.layout.plan()),
        schema_(OutputSchema(query.layout.fragment(fragment))),
        folder_(plan_.write().folder()),
        file_(folder_ / ("part-" + std::to_string(position) + ".parquet")) {}

  ~TableSink() override {
    std::error_code ignored;
    if (is_unfinished_) std::filesystem::remove(file_, ignored);
  }

  Status Consume(Connection& connection, const std::string& select,
                 const std::function<void()>& /*close_input*/) override {
    KRPC_RETURN_IF_ERROR(connection.CheckTypes(select, schema_));
    // A file that is there is another's, perhaps of a committed table.
    const int descriptor = open(file_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (descriptor < 0 && errno == ENOENT) {
      return Status::IOError("the folder \"" + folder_.string() +
                             "\" is missing: was its table dropped, or does this executor not share it?");
    }
    if (descriptor < 0) return files::AccessError("create", file_.native(), errno);
    close(descriptor);
    is_unfinished_ = true;

    std::string columns;
    for (int i = 0; i < plan_.columns_size(); ++i) {
      columns += (i == 0 ? "#" : ", #") + std::to_string(i + 1) + " AS " + QuoteName(plan_.columns(i).name());
    }
    const Result<uint64_t> rows =
        connection.Execute("COPY (SELECT " + columns + " FROM (" + select + "\n)) TO " + QuoteLiteral(file_.native()) +
                           " (FORMAT parquet, USE_TMP_FILE false)");
    KRPC_RETURN_IF_ERROR(rows.status());
    rows_ = static_cast<int64_t>(*rows);
    return Status::OK();
  }

  Status Finish(Connection& /*connection*/) override {
    std::error_code error;
    if (rows_ == 0) {
      if (unlink(file_.c_str()) != 0 && errno != ENOENT) return files::AccessError("remove", file_.native(), errno);
    } else {
      KRPC_RETURN_IF_ERROR(SyncToDisk(file_));
      const uintmax_t bytes = std::filesystem::file_size(file_, error);
      if (error) return files::AccessError("measure", file_.native(), error.value());
      bytes_ = static_cast<int64_t>(bytes);
    }
    KRPC_RETURN_IF_ERROR(SyncToDisk(folder_));
    is_unfinished_ = false;
    return Status::OK();
  }

  bool IsWanted() const override { return true; }

  void AddCounters(control::Counters& counters) const override {
    counters[counter::kRowsOut] = rows_;
    counters[counter::kBytesOut] = bytes_;
  }

 private:
  const catalog::QueryPlanPB& plan_;
  const exchange::Schema schema_;
  const std::filesystem::path folder_;
  const std::filesystem::path file_;
  bool is_unfinished_ = false;
  std::atomic<int64_t> rows_ = 0;
  std::atomic<int64_t> bytes_ = 0;
};

}  // namespace

std::unique_ptr<Sink> MakeTableSink(const QueryContext& query, size_t fragment, size_t position) {
  return std::make_unique<TableSink>(query, fragment, position);
}

}  // namespace krpc::exec
