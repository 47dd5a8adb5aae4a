#include <fstream>
#include <random>
#include <sstream>
#include <utility>

#include "fixture.h"

namespace krpc::exec {
namespace {

constexpr const char* kColumns = "id BIGINT name VARCHAR";
constexpr const char* kRows = "1|é, \"a\"\nb; 2|NULL";

class CsvTest : public FilesTest {
 protected:
  std::string Read(const std::string& columns = kColumns, const std::string& csv = "") {
    return Scan(Table(columns, csv), catalog::TablePB::CSV);
  }
};

std::string Utf16(std::u16string_view text, bool big_endian) {
  std::string bytes;
  for (const char16_t unit : text) {
    bytes += {static_cast<char>(unit >> (big_endian ? 8 : 0)), static_cast<char>(unit >> (big_endian ? 0 : 8))};
  }
  return bytes;
}

TEST_F(CsvTest, FilesAsPeopleSaveThemReadAsCleanOnes) {
  const std::string value = "\"é, \"\"a\"\"\nb\"";
  for (const std::string& text : {
           "id,name\n1," + value + "\n2,\n",
           "\xef\xbb\xbf\"ID\";\"Name\"\r\n1;" + value + "\r\n2;",
           "id|name\r1|" + value + "\r2|\r",
           "id,name\r\n1," + value + "\n2,\r\n\x1a",
           "\n,\nid,name\n\n1," + value + "\n,\n,,,\n  \n2,\n\n",
           "sep=:\nid:name\n1:" + value + "\n2:\n",
           "id,name,\n1," + value + ",\n2,,\n",
           "id,name\n1," + value + ",\n2,,\n",
           ",id,name\n,1," + value + "\n,2,\n",
           " id , name \n 1 , " + value + " \n2,\n",
           "id, name\n1, " + value + "\n2, \n",
       }) {
    Write("f", text);
    EXPECT_EQ(CreateAndScan(Table()), std::string("id bigint, name string = ") + kRows) << text;
    EXPECT_EQ(Read(), kRows) << text;
    EXPECT_EQ(Read(kColumns, "of_release_0_1: true"), kRows) << text;
  }
}

TEST_F(CsvTest, AByteOrderMarkStatesTheEncoding) {
  const std::u16string wide = u"\ufeffid\tname\r\n1\té😀\r\n";
  for (const std::string& text : {Utf16(wide, false), Utf16(wide, true), std::string("\ufeffid,name\n1,é😀\n")}) {
    Write("f", text);
    EXPECT_EQ(CreateAndScan(Table()), "id bigint, name string = 1|é😀");
    for (const char* csv : {"encoding: 'utf-16'", "encoding: 'latin-1'", "of_release_0_1: true"}) {
      EXPECT_EQ(Read(kColumns, csv), "1|é😀") << csv;
    }
  }
}

TEST_F(CsvTest, AnyOtherEncodingMustBeStatedExceptInATableOfRelease01) {
  Write("f", Utf16(u"id\tname\r\n1\t😀\r\n", false));
  EXPECT_THAT(CreateAndScan(Table()), HasSubstr("(encoding 'utf-16')"));
  EXPECT_EQ(Read(kColumns, "encoding: 'utf-16'"), "1|😀");
  EXPECT_EQ(Read(kColumns, "of_release_0_1: true"), "1|😀");
  Write("f", "id,name\n1,\xe9\x80\n");
  EXPECT_THAT(Read(), AllOf(HasSubstr("line 2"), HasSubstr("(encoding 'latin-1')")));
  EXPECT_EQ(Read(kColumns, "encoding: 'latin-1'"), "1|é€");
  Write("g", "id,name\n2,é\n");
  EXPECT_EQ(Read(kColumns, "encoding: 'latin-1' of_release_0_1: true"), "1|é€; 2|é");
}

TEST_F(CsvTest, ReadsWhatOtherProgramsWrite) {
  for (const auto& [text, rows] : std::vector<std::pair<std::string, std::string>>{
           {"id,name\n1,\"say \\\"hi\\\",\n,\n\"\n", "1|say \"hi\",\n,\n"},
           {"id,name\n1,\"C:\\dir\\\"\n2,\"\\\\x\\y\"\n", "1|C:\\dir\\; 2|\\\\x\\y"},
           {"id\tname\n1\t\"Big\" deal\n2\t5\" disk\n", "1|\"Big\" deal; 2|5\" disk"},
           {"id,name\n1,\"a\\\",b\"\n", "1|a\",b"},
           {"id,name\n1,a \"b\n2,\"c\n \nd\"\n", "1|a \"b; 2|c\n \nd"},
           {"id,name\n1,'a'\n2,'b'\n", "1|'a'; 2|'b'"},
           {"name,id\n#a,1\n\"\",2\n", "1|#a; 2|"},
           {"id;name;price, net\n1;a;1,5\n", "1|a"},
       }) {
    Write("f", text);
    EXPECT_EQ(Read(), rows) << text;
  }
}

TEST_F(CsvTest, ACompressedFileIsReadWholeOrRefused) {
  const auto store = [&](const std::string& name, const std::string& lines) {
    return connection_
        ->Execute("COPY (" + lines + ") TO '" + PathOf(name) + "' (HEADER false, QUOTE '', DELIMITER '|')")
        .ok();
  };
  // DuckDB would skip the whole file with this title.
  ASSERT_TRUE(store("f.gz", R"(SELECT unnest(['"Q1" report', 'id,name', '1,a']))"));
  EXPECT_EQ(CreateAndScan(Table("", "skip_rows: 1")), "id bigint, name string = 1|a");
  ASSERT_TRUE(store("f.gz", R"(SELECT '{"id":1,"name":"a"}')"));
  EXPECT_THAT(Read(), HasSubstr("JSON"));
  ASSERT_TRUE(store("f.gz", "FROM range(100000)"));
  const std::string whole = (std::ostringstream() << std::ifstream(PathOf("f.gz")).rdbuf()).str();
  std::string wrong_sum = whole;
  wrong_sum[whole.size() - 6] ^= 1;
  for (const std::string& bytes : {std::string(), whole.substr(0, 1), whole.substr(0, whole.size() / 2),
                                   whole.substr(0, whole.size() - 1), whole + whole.substr(0, 12), wrong_sum}) {
    Write("f.gz", bytes);
    EXPECT_THAT(Read("id BIGINT", "no_header: true"), HasSubstr("cut short")) << bytes.size();
  }
  ASSERT_TRUE(store("a.zst", "SELECT 1"));
  EXPECT_THAT(Read(), HasSubstr("Zstandard"));
}

TEST_F(CsvTest, ALargeFileIsGzipByItsBytesAndNotByItsName) {
  const auto store = [&](const std::string& name, const std::string& compression) {
    const std::string rows = "SELECT 1 AS id, sha256(i::VARCHAR) AS name FROM range(300000) t(i)";
    const std::string options = "' (FORMAT csv, COMPRESSION " + compression + ")";
    ASSERT_TRUE(connection_->Execute("COPY (" + rows + ") TO '" + PathOf(name) + options).ok());
    ASSERT_GT(std::filesystem::file_size(PathOf(name)), 8 << 20);
  };
  store("PACKED.GZ", "gzip");
  store("plain.gz", "none");
  catalog::TablePB table = Table("id BIGINT");
  table.set_format(catalog::TablePB::CSV);
  const Result<std::string> scan = Sql(table, AllFiles());
  ASSERT_TRUE(scan.ok());
  EXPECT_EQ(Rows("SELECT sum(c0) FROM (" + *scan + ")"), "600000");
}

TEST_F(CsvTest, OnlyAFilesOwnDelimiterMakesPadding) {
  Write("f", "a,b\nx,y\n,\n;,\n|,;\n");
  EXPECT_EQ(Read("a VARCHAR b VARCHAR"), ";|NULL; x|y; ||;");
  Write("f", "a,b\n\" \",\n , \n,\"\t\"\n");
  EXPECT_EQ(Read("a VARCHAR b VARCHAR"), " |NULL; NULL|\t");
  Write("f", "a;b\n;\n,;,\n");
  EXPECT_EQ(Read("a VARCHAR b VARCHAR"), ",|,");
  Write("f", "a\nx\n|\n;\n");
  EXPECT_EQ(Read("a VARCHAR"), ";; x; |");
  Write("f", "a\n;\n;\n");
  EXPECT_EQ(CreateAndScan(Table()), "a string = ;; ;");
  Write("f", ";\nx\n");
  EXPECT_THAT(Read("a VARCHAR", "no_header: true"), HasSubstr("option delimiter"));
  EXPECT_EQ(Read("a VARCHAR", "no_header: true delimiter: ','"), ";; x");
}

TEST_F(CsvTest, ATitleAsWideAsTheHeaderIsNotTakenForIt) {
  for (const std::string rows : {"1,a\n", "00501,a\n00502,b\n", "2024-01-31,a\n,b\n", "1,a\n2,b\n3,c\n4,d\n"}) {
    Write("f", "Sales,in euros\nid,name\n" + rows);
    EXPECT_THAT(CreateAndScan(Table()), AllOf(HasSubstr("line 1 may be a title"), HasSubstr("skip"))) << rows;
    EXPECT_THAT(CreateAndScan(Table("", "skip_rows: 1")), HasSubstr(", name string = ")) << rows;
  }
  Write("f", "size,name\nsmall,a\n1,b\n");
  EXPECT_EQ(CreateAndScan(Table("", "header_stated: true")), "size string, name string = 1|b; small|a");
  EXPECT_EQ(CreateAndScan(Table("", "null_text: 'small'")), "size bigint, name string = 1|b; NULL|a");
}

TEST_F(CsvTest, AQuotedEmptyFieldIsARowExceptInATableOfRelease01) {
  Write("f", "name\na;b\n\"\"\n\nc;d\n");
  EXPECT_EQ(CreateAndScan(Table()), "name string = ; a;b; c;d");
  EXPECT_EQ(Read("name VARCHAR", "of_release_0_1: true"), "a;b; c;d");
  Write("f", "name\na;b\nc;d\ne;f\n");
  EXPECT_EQ(Read("name VARCHAR", "of_release_0_1: true"), "a;b; c;d; e;f");
}

TEST_F(CsvTest, EachFileOfAFolderHasItsOwnDialectAndColumns) {
  Write("1", "id\n1\n");
  Write("2[x]/k=7/*", "Name;ID\r\nb;2\r\n");
  Write("3", "\n\nname\tid\né\t3\n");
  Write("4", "");
  Write("5", "id,name");
  EXPECT_EQ(CreateAndScan(Table()), "id bigint, name string, k bigint = 1|NULL|NULL; 2|b|7; 3|é|NULL");
  Write("6", "id,name\n00501,y\n");
  EXPECT_THAT(Scan(created_, catalog::TablePB::CSV), HasSubstr("/6\": the value \"00501\" does not fit column \"id\""));
  Write("6", "Read me\n");
  EXPECT_THAT(Read(), HasSubstr("/6\": line 1 should be a header"));
}

TEST_F(CsvTest, ATitleMustBeSkippedExceptInATableOfRelease01) {
  for (const char* title : {"Sales\n\n", "Sales;\n;\n", "Sales, 2024\nIn euros\n", "\"Q1\" report\n\n"}) {
    Write("f", title + std::string("id;name\n1;a\n2;b\n"));
    EXPECT_THAT(CreateAndScan(Table()), AllOf(HasSubstr("not created"), HasSubstr("skip"))) << title;
    EXPECT_THAT(Read(), HasSubstr("skip")) << title;
    EXPECT_EQ(CreateAndScan(Table("", "skip_rows: 2")), "id bigint, name string = 1|a; 2|b") << title;
    EXPECT_EQ(Read(kColumns, "of_release_0_1: true"), "1|a; 2|b") << title;
  }
  Write("untitled", "id,name\n3,c\n");
  EXPECT_EQ(Read(kColumns, "skip_rows: 2 of_release_0_1: true"), "1|a; 2|b; 3|c");
}

TEST_F(CsvTest, ATitleThatNamesTheColumnsIsNoHeaderInATableOfRelease01) {
  Write("f", "Staff by id and name\nid,name\n1,a\n");
  EXPECT_EQ(Read(kColumns, "of_release_0_1: true"), "1|a");
  Write("f", "Name\nname\na\n");
  EXPECT_EQ(Read("name VARCHAR", "skip_rows: 1 of_release_0_1: true"), "a");
}

TEST_F(CsvTest, AStatedOptionSettlesADoubt) {
  Write("f", "region,2023\nN,1\n");
  EXPECT_THAT(CreateAndScan(Table()), HasSubstr("(header true)"));
  EXPECT_EQ(CreateAndScan(Table("", "header_stated: true")), "region string, 2023 bigint = N|1");
  Write("f", "amount\n1,5\n2,25\n");
  EXPECT_EQ(CreateAndScan(Table("", "decimal_comma: true")), "amount double = 1.5; 2.25");
}

TEST_F(CsvTest, WithNoHeaderColumnsGoByPosition) {
  Write("f", "1;a,b;\n2;c;\n3;d;\n");
  EXPECT_THAT(CreateAndScan(Table()), HasSubstr("header false"));
  EXPECT_THAT(Read(), HasSubstr("header false"));
  EXPECT_EQ(CreateAndScan(Table("", "no_header: true")), "column1 bigint, column2 string = 1|a,b; 2|c; 3|d");
  Write("f", "1,5;2,5\n3,1;4,2\n");
  EXPECT_THAT(CreateAndScan(Table("", "no_header: true")), HasSubstr("(delimiter ';')"));
  EXPECT_EQ(CreateAndScan(Table("a DOUBLE b DOUBLE", "no_header: true")), "a double, b double = 1.5|2.5; 3.1|4.2");
  Write("f", "1,\"a\nb\"\r\n2,c\r\n");
  EXPECT_EQ(Read(kColumns, "no_header: true"), "1|a\nb; 2|c");
  Write("f", "id,name\n1,a\n");
  EXPECT_THAT(Read(kColumns, "no_header: true"), HasSubstr("line 1 is a header"));
  EXPECT_EQ(Read("a BIGINT b VARCHAR", "no_header: true skip_rows: 1"), "1|a");
}

TEST_F(CsvTest, AFaultIsNamedWithItsFileAndLine) {
  for (const auto& [text, words] : std::vector<std::pair<std::string, std::string>>{
           {"id,name\n1,\"a\n2,b\n", "line 2 has a quote that is never closed"},
           {"id,\"name\n1,a\n", "never closed"},
           {"id,\"name\"s\n1,a\n", "text after it"},
           {"id,name\n1,\"a\"b\n", "line 2 has a quote"},
           {"id,name\n1,a\n2\n3,c\n", "line 3 has too few or too many"},
           {"id,name\n1,a\n2,b,c\n3,d,e\n", "line 3 has too few or too many"},
           {"id,name\n1,a\nid,name\n", "repeats the header"},
           {"1,a\nid,name\n2,b\n", "line "},
           {"id,name,ID\n1,a,2\n", "\"id\""},
           {"id,name\n1," + std::string(3 << 20, 'x'), "over 2 MiB"},
           {"\x1f\x8b\x08", "compressed"},
           {"{\"id\":1,\"name\":\"a\"}\n", "JSON"},
           {"[\n{\"id\":1}\n]\n", "JSON"},
       }) {
    Write("f", text);
    const auto explained = AllOf(HasSubstr("file \"" + PathOf("f")), HasSubstr(words));
    EXPECT_THAT(Read(), explained);
    EXPECT_THAT(CreateAndScan(Table()), AllOf(HasSubstr("not created"), explained));
    EXPECT_THAT(CreateAndScan(Table(kColumns)), AllOf(HasSubstr("not created"), explained));
  }
}

TEST_F(CsvTest, AStopEndsTheCheckOfAFile) {
  Write("f", "id,name\n1,a\n");
  catalog::TablePB table = Table();
  table.set_location(PathOf("f"));
  std::stop_source stop;
  stop.request_stop();
  EXPECT_TRUE(InferColumns(&table, List(), stop.get_token()).IsAborted());
}

TEST_F(CsvTest, ThreadsShareALargeFileAndLoseNothing) {
  std::string text = "id,name\n";
  for (int i = 0; i < 40'000; ++i)
    text += std::to_string(i) + (i < 30'000 ? "," + std::string(1200, 'x') + "\n" : ",\"a\n1,b\"\n");
  catalog::TablePB table = Table(kColumns);
  table.set_format(catalog::TablePB::CSV);
  const auto query = [&] {
    return Rows(
        "SELECT count(*), bool_and(c0 = n), max(c1) FILTER (c0 > 30000) FROM (SELECT *, row_number() OVER () - 1 AS n "
        "FROM (" +
        *Sql(table, AllFiles()) + "))");
  };
  Write("f", text + ",\n");
  EXPECT_EQ(query(), "40000|true|a\n1,b");
  Write("f", text + ",\" \"\n");
  EXPECT_THAT(query(), HasSubstr("only spaces"));
  Write("f", text + "1,\"cut short\n2,b\n");
  EXPECT_THAT(query(), HasSubstr("never closed"));
}

class RandomCsvTest : public CsvTest, public ::testing::WithParamInterface<bool> {};

INSTANTIATE_TEST_SUITE_P(OfRelease01, RandomCsvTest, ::testing::Bool());

TEST_P(RandomCsvTest, FilesGiveBackTheirValues) {
  const bool is_old = GetParam();
  std::mt19937 random(1);
  const auto pick = [&](const std::vector<std::string>& choices) { return choices[random() % choices.size()]; };
  std::vector<std::string> expected;
  for (int file = 0; file < 100; ++file) {
    const std::string delimiter = pick({",", ";", "\t"});
    const std::string end = pick({"\n", "\r\n", "\r"});
    const std::string two_ends = end + end;
    std::string text = pick({"", "\xef\xbb\xbf"});
    const bool has_title = is_old && random() % 2 == 0;
    text += has_title ? pick({"Title" + end, ("\"A" + delimiter + "title\"").append(two_ends), "5\" or 6\"" + end})
                      : pick({"", end});
    text += pick({"a", "\"a\"", has_title || !is_old ? "a" : "\"a\n\""}) + delimiter + "b";
    // Some are longer than a piece of the file.
    for (int row = file % 100 == 0 ? 9000 : random() % 5; row > 0; --row) {
      std::vector<std::string> values;
      text += random() % 9 == 0 ? pick({two_ends, is_old ? "\n" : end, (end + delimiter).append(end)}) : end;
      for (std::string value : {"x", ""}) {
        for (int i = random() % 4; i > 0; --i) {
          value.insert(0, pick({"é", "😀", " ", ",", ";", "\t", "\"", "\n", "\r\n", "\r", "\\", "#", "'"}));
        }
        const bool quoted = random() % 3 == 0 || value.find_first_of(delimiter + "\"\r\n") != std::string::npos;
        std::string field;
        for (const char character : value) field.append(character == '"' ? 2 : 1, character);
        text += (values.empty() ? "" : delimiter) + (quoted ? '"' + field + '"' : field);
        values.push_back(value.empty() && (is_old || !quoted) ? "NULL" : value);
      }
      expected.push_back(files::Join(values, "|"));
    }
    Write(std::to_string(file), text + pick({"", end, two_ends}));
  }
  std::sort(expected.begin(), expected.end());
  const std::string rows = Read("a VARCHAR b VARCHAR", is_old ? "of_release_0_1: true" : "");
  const std::string wanted = files::Join(expected, "; ");
  const size_t same = std::ranges::mismatch(rows, wanted).in1 - rows.begin();
  EXPECT_EQ(rows.substr(same, 300), wanted.substr(same, 300));
}

}  // namespace
}  // namespace krpc::exec
