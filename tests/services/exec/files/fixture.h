#pragma once

#include <gmock/gmock.h>
#include <google/protobuf/text_format.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <memory>
#include <set>
#include <sstream>
#include <string>
#include <vector>

#include "duck/database.h"
#include "files/infer.h"
#include "files/parquet_types.h"
#include "files/paths.h"
#include "files/scan.h"
#include "files/sql.h"
#include "schedule/types.h"

namespace krpc::exec {

using ::testing::AllOf;
using ::testing::HasSubstr;

// Each test has an empty folder for a table. Rows and failures are both given as text.
class FilesTest : public ::testing::Test {
 protected:
  void SetUp() override {
    root_ = ::testing::TempDir() + "krpc-files-XXXXXX";
    ASSERT_NE(mkdtemp(root_.data()), nullptr);
    folder_ = root_ + "/table";
    database_ = Database::Open().value();
    connection_ = database_->Connect().value();
  }

  void TearDown() override {
    connection_.reset();
    std::filesystem::remove_all(root_);
  }

  std::string PathOf(const std::string& name) const {
    const std::filesystem::path path = folder_ + "/" + name;
    std::filesystem::create_directories(path.parent_path());
    return path;
  }

  void Write(const std::string& name, const std::string& bytes) const {
    std::ofstream(PathOf(name), std::ios::binary) << bytes;
  }

  // `columns` is as in "a INTEGER b DECIMAL(4,1)", and `csv` is a CsvOptionsPB.
  catalog::TablePB Table(const std::string& columns = "", const std::string& csv = "") const {
    catalog::TablePB table;
    table.set_location(folder_);
    std::istringstream words(columns);
    for (std::string name, type; words >> name >> type;) {
      catalog::ColumnPB& column = *table.add_columns();
      column.set_name(name);
      *column.mutable_type() = files::TypeFor(type).value();
    }
    EXPECT_TRUE(google::protobuf::TextFormat::ParseFromString(csv, table.mutable_csv()));
    return table;
  }

  DataFiles List() const {
    std::set<std::string> paths;
    if (std::filesystem::is_regular_file(folder_)) paths.insert(folder_);
    std::error_code ignored;
    for (const auto& entry : std::filesystem::recursive_directory_iterator(folder_, ignored)) {
      if (entry.is_regular_file()) paths.insert(entry.path());
    }
    DataFiles files;
    for (const std::string& path : paths) files.Add()->set_path("file:" + path);
    return files;
  }

  ScanRangesPB AllFiles() const {
    ScanRangesPB ranges;
    for (const catalog::DataFilePB& file : List()) {
      catalog::ScanRangePB& range = *ranges.add_ranges();
      range.set_path(file.path().substr(5));
      range.set_bytes(std::filesystem::file_size(range.path()));
    }
    return ranges;
  }

  Result<std::string> Sql(const catalog::TablePB& table, const ScanRangesPB& ranges) {
    catalog::ScanInputPB scan;
    *scan.mutable_table() = table;
    for (int i = 0; i < table.columns_size(); ++i) scan.add_columns(i);
    return ScanSql(*connection_, scan, ranges,
                   {.database = *database_, .scratch_dir = root_, .spare_bytes = 64 << 20, .cores = 2});
  }

  // Sorted, as in "1|a; 2|NULL".
  std::string Rows(const Result<std::string>& sql) {
    const Result<std::vector<TextRow>> rows = sql.ok() ? connection_->Query(*sql) : sql.status();
    if (!rows.ok()) return "failed: " + ExplainScanFailure(rows.status()).message();
    std::vector<std::string> lines;
    for (const TextRow& row : *rows) {
      std::vector<std::string> values;
      for (const auto& value : row) values.push_back(value.value_or("NULL"));
      lines.push_back(files::Join(values, "|"));
    }
    std::sort(lines.begin(), lines.end());
    return files::Join(lines, "; ");
  }

  // As a query does, of a table that was made before its files.
  std::string Scan(catalog::TablePB table, catalog::TablePB::Format format) {
    table.set_format(format);
    return Rows(Sql(table, AllFiles()));
  }

  // As CREATE and then a query do, with the columns in front: "a int, b string = 1|a".
  std::string CreateAndScan(catalog::TablePB table) {
    const Status status = InferColumns(&table, List(), {});
    if (!status.ok()) return "not created: " + status.message();
    std::vector<std::string> columns;
    for (const auto& column : table.columns()) columns.push_back(column.name() + " " + TypeName(column.type()));
    created_ = table;
    return files::Join(columns, ", ") + " = " + Scan(table, table.format());
  }

  catalog::TablePB created_;
  std::string root_;
  std::string folder_;
  std::unique_ptr<Database> database_;
  std::unique_ptr<Connection> connection_;
};

}  // namespace krpc::exec
