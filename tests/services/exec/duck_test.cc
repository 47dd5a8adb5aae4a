#include <deque>
#include <filesystem>
#include <thread>

#include "duck/database.h"
#include "duck/quote.h"
#include "engine_fixture.h"

namespace krpc::exec::test {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;

class DuckTest : public ::testing::Test {
 protected:
  static exchange::Schema SchemaOf(const std::vector<std::string>& formats) {
    std::vector<exchange::Field> fields;
    fields.reserve(formats.size());
    for (const std::string& format : formats) fields.push_back({.format = format});
    return exchange::Schema::Create(fields).value();
  }

  // The rows of `select`, by way of batches that are dropped as they are read.
  std::string SourceOf(const std::string& select, const exchange::Schema& schema) {
    auto batches = std::make_shared<std::deque<exchange::Batch>>();
    EXPECT_TRUE(Succeeded(connection_->Stream(select, schema, [&](const exchange::Batch& batch) -> Result<bool> {
      // An empty batch is not the end, and a slice need not start on a byte of its bitmap.
      batches->insert(batches->end(), {batch.Slice(0, 0), batch.Slice(0, 3), batch.Slice(3)});
      return true;
    })));
    const auto next = [batches]() -> Result<std::optional<exchange::Batch>> {
      std::optional<exchange::Batch> batch;
      if (batches->empty()) return batch;
      batch = batches->front();
      batches->pop_front();
      return batch;
    };
    return connection_->AddSource({.schema = schema, .next = next}).value();
  }

  std::string Value(const std::string& select) {
    const Result<std::vector<TextRow>> rows = connection_->Query(select);
    return rows.ok() ? rows->at(0).at(0).value_or("NULL") : rows.status().ToString();
  }

  const ScratchFolder folder_ = ScratchFolder::Make(std::filesystem::temp_directory_path()).value();
  const std::unique_ptr<Database> database_ = Database::Open().value();
  std::stop_source stop_;
  const std::unique_ptr<Connection> connection_ = database_->Connect(stop_.get_token()).value();
};

TEST_F(DuckTest, EveryTypeGoesOutAndComesBack) {
  const std::string rows =
      R"(SELECT CASE WHEN hash(i, COLUMNS(* EXCLUDE i)) % 5 > 0 THEN COLUMNS(* EXCLUDE i) END FROM (
      SELECT i, i % 3 = 0, (i % 256 - 128)::TINYINT, (-i)::SMALLINT, i::INTEGER, i * 1000000007, (i / 7)::FLOAT, i / 3,
             (i / -10)::DECIMAL(4,1), (-i)::DECIMAL(9,2), (-i)::DECIMAL(18,9), (i * 1e9)::DECIMAL(15,2),
             (i * -1e25)::DECIMAL(38,4), repeat('é', i % 9) || repeat('x', i % 2), DATE '1969-01-01' + i::INTEGER,
             make_timestamp(i * 987654321)
      FROM range(5000) AS t(i)))";
  const std::string source = SourceOf(rows, SchemaOf({"b", "c", "s", "i", "l", "f", "g", "d:4,1", "d:9,2,64", "d:18,9",
                                                      "d:15,2,64", "d:38,4", "u", "tdD", "tsu:"}));
  const std::vector<TextRow> expected = connection_->Query(rows).value();
  ASSERT_EQ(expected.size(), 5000);
  EXPECT_TRUE(connection_->Query("FROM " + source).value() == expected);
}

TEST_F(DuckTest, StringsOutliveTheirBatchWhenTheFirstColumnIsUnused) {
  const std::string rows =
      "SELECT range AS c0, 'a string that is too long to inline ' || range % 999 AS c1 FROM range(20000)";
  const std::string sum = "SELECT (count(DISTINCT c1), min(c1), first(c1), sum(hash(c1))) FROM ";
  EXPECT_EQ(Value(sum + SourceOf(rows, SchemaOf({"l", "u"}))), Value(sum + "(" + rows + ")"));
}

TEST_F(DuckTest, ABatchMayBeLargerThanAVector) {
  const std::vector<int64_t> ones(100'000, 1);
  const exchange::Schema schema = SchemaOf({"l"});
  std::optional batch = exchange::Batch::FromBuffers(schema, ones.size(), {{.values = ones.data()}}, nullptr).value();
  const auto next = [&]() -> Result<std::optional<exchange::Batch>> { return std::exchange(batch, std::nullopt); };
  EXPECT_EQ(Value("SELECT sum(c0) FROM " + connection_->AddSource({schema, next}).value()), "100000");
}

TEST_F(DuckTest, AWindowReadsItsSourceOnce) {
  const std::string source = SourceOf("SELECT range % 10 FROM range(10000)", SchemaOf({"l"}));
  EXPECT_EQ(Value("SELECT count(*) FROM (SELECT c0 FROM " + source + " QUALIFY count(*) OVER (PARTITION BY c0) > 1)"),
            "10000");
}

TEST_F(DuckTest, ASecondScanOfASourceIsAnError) {
  const std::string source = SourceOf("FROM range(10)", SchemaOf({"l"}));
  EXPECT_TRUE(
      Failed(connection_->Query("FROM " + source + " UNION ALL FROM " + source), StatusCode::kIllegalState, "twice"));
}

TEST_F(DuckTest, TheRightHandSideIsBuiltEvenIfItIsLarger) {
  std::string order;
  const auto source = [&](char name) {
    const auto next = [&order, name]() -> Result<std::optional<exchange::Batch>> {
      order += name;
      return std::optional<exchange::Batch>();
    };
    return connection_->AddSource({SchemaOf({"l"}), next}).value();
  };
  EXPECT_EQ(Value("SELECT count(*) FROM (FROM " + source('l') + " LIMIT 1) AS l FULL JOIN " + source('r') +
                  " AS r USING (c0)"),
            "0");
  EXPECT_EQ(order, "rl");
}

TEST_F(DuckTest, AFailureAfterSomeRowsIsNotTheEnd) {
  size_t rows = 0;
  const Status status = connection_->Stream(
      "SELECT CAST(CASE WHEN range < 50000 THEN '1' ELSE 'secret' END AS BIGINT) AS fragment_sql FROM range(60000)",
      SchemaOf({"l"}), [&](const exchange::Batch& batch) -> Result<bool> { return (rows += batch.rows()) > 0; });
  EXPECT_GT(rows, 0);
  EXPECT_TRUE(Failed(status, StatusCode::kInvalidArgument, "Could not convert string 'secret'"));
  EXPECT_THAT(status.message(), Not(HasSubstr("LINE")));
}

TEST_F(DuckTest, AStatementThatWasLeftEarlyReadsNoMore) {
  const std::vector<int64_t> ones(2048, 1);
  const exchange::Schema schema = SchemaOf({"l"});
  const exchange::Batch batch = exchange::Batch::FromBuffers(schema, ones.size(), {{ones.data()}}, nullptr).value();
  for (const bool runs_another : {false, true}) {
    for (const int wanted : {1, 2, 3}) {
      int reads = 0;
      const auto next = [&]() -> Result<std::optional<exchange::Batch>> {
        return ++reads < 100 ? std::optional(batch) : std::nullopt;
      };
      std::unique_ptr<Connection> connection = database_->Connect({}).value();
      const std::string select = "FROM range(3000) UNION ALL FROM " + connection->AddSource({schema, next}).value();
      int taken = 0;
      const auto take = [&](const exchange::Batch& /*rows*/) -> Result<bool> { return ++taken < wanted; };
      ASSERT_TRUE(Succeeded(connection->Stream(select, schema, take)));
      const int reads_at_the_end = reads;
      if (runs_another) {
        EXPECT_TRUE(Succeeded(connection->Query("SELECT 1")));
      }
      connection = nullptr;
      EXPECT_EQ(reads, reads_at_the_end) << "after " << wanted << " batches";
    }
  }
}

// DuckDB starts the scans of a statement that was stopped as it began, even while it closes. AddressSanitizer sees it
// if their source has gone. The stop comes later in each round, so as to meet that moment.
TEST_F(DuckTest, ASourceOutlastsAStatementThatIsStoppedAsItBegins) {
  const exchange::Schema schema = SchemaOf({"l"});
  const auto next = []() -> Result<std::optional<exchange::Batch>> { return std::optional<exchange::Batch>(); };
  for (Duration delay = std::chrono::microseconds(100); delay < std::chrono::milliseconds(5); delay += delay / 40) {
    std::stop_source stop;
    const std::unique_ptr<Connection> connection = database_->Connect(stop.get_token()).value();
    const std::string select = "SELECT count(*) FROM " + connection->AddSource({schema, next}).value();
    const std::jthread stopper([&stop, due = std::chrono::steady_clock::now() + delay] {
      while (std::chrono::steady_clock::now() < due) std::this_thread::yield();
      stop.request_stop();
    });
    const Result<BatchSource> rows = connection->Open(select, schema);
    EXPECT_TRUE(rows.ok() || rows.status().IsAborted()) << rows.status();
  }
}

TEST_F(DuckTest, TypesMustBeExact) {
  EXPECT_TRUE(Succeeded(connection_->CheckTypes("SELECT 1::DECIMAL(15,2)", SchemaOf({"d:15,2"}))));
  for (const char* select :
       {"SELECT 1::DECIMAL(15,3)", "SELECT 1::DECIMAL(16,2)", "SELECT 1", "SELECT 1::DECIMAL(15,2), 2"}) {
    EXPECT_TRUE(Failed(connection_->CheckTypes(select, SchemaOf({"d:15,2"})), StatusCode::kIllegalState, "expected"));
  }
}

TEST_F(DuckTest, AStopBeforeAStatementIsNotForgotten) {
  stop_.request_stop();
  EXPECT_TRUE(Failed(connection_->Execute(kEndless), StatusCode::kAborted));
}

TEST_F(DuckTest, AStopEndsABusyStatement) {
  krpc::test::Gate running;
  const auto test = [&](const exchange::Keys& /*keys*/, std::span<uint8_t> passes) {
    std::ranges::fill(passes, 0);
    running.Open();
  };
  const std::jthread stopper([&] {
    running.Wait();
    stop_.request_stop();
  });
  const std::string condition = connection_->AddKeyTest("range", "l", test).value();
  EXPECT_TRUE(Failed(connection_->Query(kEndless + (" WHERE " + condition)), StatusCode::kAborted));
}

TEST_F(DuckTest, NamesAndLiteralsStayText) {
  using std::string_literals::operator""s;
  for (const std::string& text : {"'); DROP TABLE t; --"s, "\\'\"\n"s, ""s, "a\0'b\0"s}) {
    EXPECT_EQ(Value("SELECT " + QuoteLiteral(text)), text);
  }
  EXPECT_EQ(Value("DESCRIBE SELECT 1 AS " + QuoteName("a\", 2 AS \"b")), "a\", 2 AS \"b");
  EXPECT_TRUE(Failed(connection_->Execute("SELECT 1\0 + 1"s), StatusCode::kInvalidArgument, "NUL"));
  EXPECT_FALSE(connection_->Execute("SELECT 1; SELECT 2").ok());
}

TEST_F(DuckTest, AConfinedDatabaseReachesOnlyItsLocations) {
  const std::string inside = folder_.path() + "/table";
  const std::string outside = inside + "2.csv";
  std::filesystem::create_directory(inside);
  ASSERT_TRUE(Succeeded(connection_->Execute("COPY (SELECT 1) TO " + QuoteLiteral(outside))));
  std::filesystem::create_symlink(outside, inside + "/link.csv");
  ASSERT_TRUE(Succeeded(database_->Confine({.locations = {inside}})));

  EXPECT_EQ(connection_->Execute("COPY (SELECT 7 AS n) TO " + QuoteLiteral(inside + "/a.csv")).value(), 1);
  EXPECT_EQ(Value("FROM read_csv(" + QuoteLiteral(inside + "/a.csv") + ")"), "7");
  for (const std::string& path : {outside, inside + "/../table2.csv", inside + "/link.csv"}) {
    EXPECT_TRUE(Failed(connection_->Query("FROM read_csv(" + QuoteLiteral(path) + ")"), StatusCode::kNotAuthorized));
  }
  EXPECT_TRUE(Failed(connection_->Execute("SET memory_limit = '1TB'"), StatusCode::kInvalidArgument, "locked"));
  EXPECT_THAT(
      connection_->Query("SELECT current_setting('autoload_known_extensions'), current_setting('threads')").value(),
      ElementsAre(TextRow{"false", "1"}));
}

}  // namespace
}  // namespace krpc::exec::test
