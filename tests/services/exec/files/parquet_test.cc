#include <chrono>
#include <tuple>

#include "duck/quote.h"
#include "fixture.h"

namespace krpc::exec {
namespace {

class ParquetTest : public FilesTest {
 protected:
  void Store(const std::string& name, const std::string& select) {
    const std::string made = root_ + "/made";
    const Status status =
        connection_
            ->Execute("COPY (" + select + ") TO " + QuoteLiteral(made) + " (FORMAT parquet, ROW_GROUP_SIZE 2048)")
            .status();
    ASSERT_TRUE(status.ok()) << status;
    std::filesystem::rename(made, PathOf(name));
  }

  std::string Read(const std::string& columns) { return Scan(Table(columns), catalog::TablePB::PARQUET); }

  // Of the file "f", with -1 for no end.
  Result<std::string> RangesSql(const std::string& columns, const std::vector<std::pair<int, int>>& rows) {
    ScanRangesPB ranges;
    for (const auto& [first, end] : rows) {
      catalog::ScanRangePB& range = *ranges.add_ranges();
      range.set_path(PathOf("f"));
      range.set_first_row(first);
      if (end >= 0) range.set_end_row(end);
    }
    catalog::TablePB table = Table(columns);
    table.set_format(catalog::TablePB::PARQUET);
    return Sql(table, ranges);
  }
};

TEST_F(ParquetTest, MatchesColumnsByNameInEachFile) {
  Store("1", R"(SELECT 1 AS "ID", 'a' AS "GRÖSSE")");
  Store("2", R"(SELECT {'id': 9, 'l': [8]} AS nested, 'b' AS "grösse", 2::TINYINT AS id)");
  EXPECT_EQ(Read("id BIGINT grösse VARCHAR"), "1|a; 2|b");
  Store("3", "SELECT 3 AS id");
  EXPECT_EQ(Read("id BIGINT grösse VARCHAR"), "1|a; 2|b; 3|NULL");
  EXPECT_THAT(CreateAndScan(Table("id BIGINT groesse VARCHAR")),
              HasSubstr("nor another file has a column \"groesse\""));
  Store("4", "SELECT 4 AS _col0");
  EXPECT_THAT(Read("id BIGINT"), HasSubstr("/4\": it has none of the table's columns"));
}

TEST_F(ParquetTest, InfersAColumnThatOnlyLaterFilesHave) {
  Store("1", "SELECT 1 AS id");
  Store("2", "SELECT 'new' AS note, 2 AS id");
  EXPECT_EQ(CreateAndScan(Table()), "id int, note string = 1|NULL; 2|new");
}

TEST_F(ParquetTest, FoldersGiveColumns) {
  folder_ += "/outside=1";
  Store("Yr=2023/city=S%C3%A3o Paulo%2F1/zip=00501/f", "SELECT 1 AS a");
  Store("yr=2024/city=__HIVE_DEFAULT_PARTITION__/zip=12345/x=y", "SELECT 2 AS a");
  EXPECT_EQ(CreateAndScan(Table()),
            "a int, yr bigint, city string, zip string = 1|2023|São Paulo/1|00501; 2|2024|NULL|12345");
  Store("yr=2025/f", "SELECT 3 AS a, 1999 AS yr");
  Store("loose", "SELECT 4 AS a");
  EXPECT_EQ(Read("yr SMALLINT a INTEGER"), "1999|3; 2023|1; 2024|2; NULL|4");
  EXPECT_THAT(Read("city INTEGER a INTEGER"), HasSubstr("does not fit column \"city\""));
}

TEST_F(ParquetTest, NoRowIsSkippedForItsZeroOrNaN) {
  const auto count = [&](const std::string& type, const std::string& condition) {
    return Rows("SELECT count(*) FROM (" + *RangesSql("x " + type, {{0, -1}}) + ") WHERE " + condition);
  };
  for (const std::string stored : {"FLOAT", "DOUBLE"}) {
    std::filesystem::remove_all(folder_);
    Store("f", "SELECT round([-0.2, 1.3, 2.4][range % 3 + 1]::" + stored + ") AS x FROM range(150)");
    for (const std::string& type : {stored, std::string("DOUBLE")}) {
      EXPECT_EQ(count(type, "c0 = 0"), "50");
      EXPECT_EQ(count(type, "c0 IN (SELECT 0::" + type + ")"), "50");
    }
    // A database keeps the footers that it has read.
    connection_.reset();
    database_ = Database::Open().value();
    connection_ = database_->Connect().value();
  }
  // DuckDB writes no bounds for a column that has a NaN, but others do. So a 1.75 is made one afterwards.
  const std::string select = "SELECT unnest([1, 1.75, 2]::DOUBLE[]) AS x";
  ASSERT_TRUE(connection_
                  ->Execute("COPY (" + select + ") TO " + QuoteLiteral(PathOf("f")) +
                            " (FORMAT parquet, COMPRESSION uncompressed)")
                  .ok());
  std::string bytes = files::InputFile{PathOf("f")}.Read(1 << 20).value();
  Write("f", bytes.replace(bytes.find("\xfc\x3f"), 2, "\xf8\x7f"));
  EXPECT_EQ(count("DOUBLE", "c0 > 5"), "1");
  EXPECT_EQ(count("DOUBLE", "c0 = 'NaN'"), "1");
  EXPECT_EQ(count("DOUBLE", "c0 < 5"), "2");
  EXPECT_EQ(Rows("SELECT max(c0) FROM (" + *RangesSql("x DOUBLE", {{0, -1}}) + ")"), "nan");
}

TEST_F(ParquetTest, RefusesADecimalOfOver38Digits) {
  std::filesystem::copy_file(KRPC_WIDE_DECIMAL_FILE, PathOf("f"));
  EXPECT_THAT(CreateAndScan(Table()), AllOf(HasSubstr("not created"), HasSubstr("over 38 digits")));
  for (const std::string type : {"DOUBLE", "VARCHAR", "DECIMAL(38,2)"}) {
    EXPECT_THAT(Read("amount " + type), HasSubstr("over 38 digits"));
  }
}

TEST_F(ParquetTest, AFileThatHasChangedSinceItWasListedFailsTheQuery) {
  Write("f", "12");
  std::filesystem::last_write_time(
      PathOf("f"), std::chrono::file_clock::from_sys(std::chrono::sys_seconds(std::chrono::seconds(7))));
  ScanRangesPB ranges = AllFiles();
  ranges.mutable_ranges(0)->mutable_file()->set_size(2);
  ranges.mutable_ranges(0)->mutable_file()->set_modified_ms(7000);
  EXPECT_TRUE(CheckUnchanged(ranges).ok());
  Write("f", "34");
  EXPECT_THAT(CheckUnchanged(ranges).message(), HasSubstr("changed while the query read it"));
}

TEST_F(ParquetTest, ConvertsOnlyWhatFits) {
  for (const auto& [value, type, expected] : std::vector<std::tuple<std::string, std::string, std::string>>{
           {"2.0::DOUBLE", "INTEGER", "2"},
           {"NULL::DOUBLE", "INTEGER", "NULL"},
           {"2.5::DOUBLE", "INTEGER", ""},
           {"300", "TINYINT", ""},
           {"1.50", "DECIMAL(2,1)", "1.5"},
           {"1.55", "DECIMAL(2,1)", ""},
           {"0.1::DOUBLE", "DECIMAL(9,2)", "0.10"},
           {"1e300", "FLOAT", ""},
           {"9007199254740993", "DOUBLE", ""},
           {"' 7'", "INTEGER", "7"},
           {"'7.5'", "INTEGER", ""},
           {"'é'::VARCHAR", "DATE", ""},
           {"'a'::BLOB", "VARCHAR", "a"},
           {"'\\xff'::BLOB", "VARCHAR", ""},
           {"TIME '10:00'", "VARCHAR", "10:00:00"},
           {"TIMESTAMP '2024-01-02'", "DATE", "2024-01-02"},
           {"TIMESTAMP '2024-01-02 03:00'", "DATE", ""},
           {"TIMESTAMPTZ '2024-01-02 03:00:00+02'", "TIMESTAMP", "2024-01-02 01:00:00"},
       }) {
    const std::string name = std::to_string(std::hash<std::string>()(value + type));
    std::filesystem::remove_all(folder_);
    Store(name, "SELECT " + value + " AS a, 'not it' AS filename");
    if (expected.empty()) {
      EXPECT_THAT(Read("a " + type), AllOf(HasSubstr("failed: file \"" + PathOf(name)), HasSubstr("fit column \"a\"")));
    } else {
      EXPECT_EQ(Read("a " + type), expected) << value;
    }
  }
}

TEST_F(ParquetTest, ALaterFileIsNotRoundedToTheTypeOfTheFirst) {
  Store("1", "SELECT 1 AS a");
  Store("2", "SELECT 2.5::DOUBLE AS a");
  EXPECT_EQ(CreateAndScan(Table()), "a double = 1.0; 2.5");
  EXPECT_THAT(Read("a INTEGER"), HasSubstr("/2\": the value \"2.5\""));
  EXPECT_THAT(Read("a DATE"), HasSubstr("cannot be read as date"));
}

TEST_F(ParquetTest, ReadsRangesThoughAColumnHasTheNameOfTheRowNumber) {
  Store("f", "SELECT range AS a, -range AS file_row_number FROM range(6000)");
  const std::string columns = "a BIGINT file_row_number BIGINT";
  EXPECT_EQ(Rows(RangesSql(columns, {{1, 2}, {2, 3}, {4096, 4097}, {5999, -1}})), "1|-1; 2|-2; 4096|-4096; 5999|-5999");
  EXPECT_THAT(*RangesSql(columns, {{0, 2048}, {2048, -1}}), ::testing::Not(HasSubstr("WHERE")));
  EXPECT_EQ(Rows("SELECT count(*), typeof(max(c0)) FROM (" + *RangesSql("a DATE", {}) + ")"), "0|DATE");
}

TEST_F(ParquetTest, PushesFiltersAndProjectionsIntoTheReader) {
  Store("f", "SELECT range AS a, range::VARCHAR AS b, range AS c FROM range(6000)");
  const std::string profile = root_ + "/profile.json";
  const std::string select =
      "SELECT c1 FROM (" + *RangesSql("a BIGINT b VARCHAR c BIGINT", {{1, -1}}) + ") WHERE c0 = 7";
  for (const std::string& sql :
       {std::string("SET enable_profiling = 'json'"), "SET profiling_output = " + QuoteLiteral(profile), select}) {
    ASSERT_TRUE(connection_->Execute(sql).ok());
  }
  const std::string plan = files::InputFile{profile}.Read(1 << 20).value();
  EXPECT_THAT(plan, AllOf(HasSubstr("\"p0=7\""), HasSubstr("\"Projections\": \"p1\"")));
}

TEST_F(ParquetTest, ReadsExactlyTheNamedFile) {
  for (const char* decoy : {"a1/x.gz", "a1/it's.gz", "a[1]/x.gz"}) Store(decoy, "SELECT 0 AS k");
  const std::string base = folder_;
  for (const char* name : {"a[1]/*.gz", "a?/it's.gz", "k=5/\"x\".csv", "b\\c/x"}) {
    folder_ = base;
    Store(name, "SELECT 1 AS k");
    folder_ = PathOf(name);
    EXPECT_EQ(CreateAndScan(Table()), "k int = 1") << name;
  }
}

TEST_F(ParquetTest, InfersTypes) {
  Store("sub/f",
        "SELECT true AS b, 255::UTINYINT AS u, 1::UBIGINT AS l, 1.5 AS d, TIMESTAMP_NS '2024-01-02' AS \" The\nTime\"");
  EXPECT_EQ(CreateAndScan(Table()),
            "b boolean, u smallint, l decimal(20,0), d decimal(2,1), the time timestamp = "
            "true|255|1|1.5|2024-01-02 00:00:00");
}

TEST_F(ParquetTest, ALinkOutOfTheLocationIsNamedAsTheCause) {
  std::filesystem::create_symlink(KRPC_WIDE_DECIMAL_FILE, PathOf("f"));
  EXPECT_THAT(CreateAndScan(Table()), AllOf(HasSubstr(PathOf("f")), HasSubstr("a link may not lead out")));
}

TEST_F(ParquetTest, SaysWhatCannotBeInferred) {
  EXPECT_THAT(CreateAndScan(Table()), HasSubstr("there is no file or folder"));
  std::filesystem::create_directory(folder_);
  EXPECT_THAT(CreateAndScan(Table()), HasSubstr("there are no files"));
  Store("1", "SELECT 1 AS a");
  Store("2", "SELECT 'x' AS a");
  EXPECT_THAT(CreateAndScan(Table()), HasSubstr("is string, but int in another file"));
  Store("2", "SELECT 1 AS a, [1] AS tags");
  Store("1", "SELECT 1 AS a, [1] AS tags");
  EXPECT_THAT(CreateAndScan(Table()), HasSubstr("\"tags\" is a LIST, MAP or STRUCT, which is not supported: list"));
  EXPECT_EQ(CreateAndScan(Table("a INTEGER")), "a int = 1; 1");
  Write("3", "PAR1 cut short");
  EXPECT_THAT(CreateAndScan(Table("a INTEGER")), AllOf(HasSubstr("not created"), HasSubstr(PathOf("3"))));
}

}  // namespace
}  // namespace krpc::exec
