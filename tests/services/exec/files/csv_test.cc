#include <random>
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
  const std::u16string wide = u"id\tname\r\n1\t\"é, \"\"a\"\"\nb\"\r\n2\t\r\n";
  for (const std::string& text : {
           "id,name\n1," + value + "\n2,\n",
           "\xef\xbb\xbf\"ID\";\"Name\"\r\n1;" + value + "\r\n2;\"\"",
           "id|name\r1|" + value + "\r2|\r",
           "id,name\r\n1," + value + "\n2,\r\n\x1a",
           "\n,\nid,name\n\n1," + value + "\n,\n,,,\n  \n2,\n\n",
           "sep=:\nid:name\n1:" + value + "\n2:\n",
           "id,name,\n1," + value + ",\n2,,\n",
           "id,name\n1," + value + ",\n2,,\n",
           ",id,name\n,1," + value + "\n,2,\n",
           " id , name \n 1 , " + value + " \n2,\n",
           "id, name\n1, " + value + "\n2, \n",
           Utf16(u"\ufeff" + wide, false),
           Utf16(u"\ufeff" + wide, true),
           Utf16(wide, false),
       }) {
    Write("f.gz", text);
    EXPECT_EQ(CreateAndScan(Table()), std::string("id bigint, name string = ") + kRows) << text;
    EXPECT_EQ(Read(), kRows) << text;
  }
}

TEST_F(CsvTest, EachFileOfAFolderHasItsOwnDialectAndOrder) {
  Write("1", "id,name\n1,é\n");
  Write("2[x]/k=v/*", "Name;ID\r\nb;2\r\n");
  Write("3", "A title\n\nname\tid\n\xe9\x80\t3\n");
  Write("4", "");
  Write("5", "id,name");
  EXPECT_THAT(Read(), AllOf(HasSubstr("/3\": line 4 is not valid UTF-8"), HasSubstr("encoding 'latin-1'")));
  EXPECT_EQ(CreateAndScan(Table("", "encoding: 'latin-1'")), "id bigint, name string = 1|é; 2|b; 3|é€");
  Write("6", "id,name\nx,y\n,\n");
  EXPECT_THAT(Read(kColumns, "encoding: 'latin-1'"), HasSubstr("/6\": the value \"x\" does not fit column \"id\""));
}

TEST_F(CsvTest, ATitleIsSkippedOnlyIfThatIsNoGuess) {
  for (const char* title : {"Sales\n\n", "Sales;\n;\n", "Sales, 2024\nIn euros\n"}) {
    Write("f", title + std::string("id;name\n1;a\n2;b\n"));
    EXPECT_THAT(CreateAndScan(Table()), HasSubstr("use OPTIONS (skip 2)")) << title;
    EXPECT_EQ(CreateAndScan(Table("", "skip_rows: 2")), "id bigint, name string = 1|a; 2|b");
    EXPECT_EQ(Read(), "1|a; 2|b");
  }
  Write("untitled", "id,name\n3,c\n");
  EXPECT_EQ(Read(kColumns, "skip_rows: 2"), "1|a; 2|b; 3|c");
}

TEST_F(CsvTest, ATitleAsWideAsTheHeaderMustBeSkipped) {
  Write("f", "Sales, January\n\nid,name\n1,a\n");
  EXPECT_THAT(CreateAndScan(Table()), HasSubstr("use OPTIONS (skip 2)"));
  EXPECT_THAT(Read(), HasSubstr("use OPTIONS (skip 2)"));
  EXPECT_EQ(CreateAndScan(Table("", "skip_rows: 2")), "id bigint, name string = 1|a");
}

TEST_F(CsvTest, ATitleThatIsNoCsvMustBeSkipped) {
  Write("f", "\"Q1\" report\nid,name\n1,a\n");
  EXPECT_THAT(Read(), AllOf(HasSubstr("line 1 has text after a closing quote"), HasSubstr("skip")));
  EXPECT_EQ(Read(kColumns, "skip_rows: 1"), "1|a");
}

TEST_F(CsvTest, AStatedOptionSettlesADoubt) {
  Write("f", "region,2023\nN,1\n");
  EXPECT_THAT(CreateAndScan(Table()), HasSubstr("(header true)"));
  EXPECT_EQ(CreateAndScan(Table("", "header_stated: true")), "region string, 2023 bigint = N|1");
  Write("f", "amount\n1,5\n2,25\n");
  EXPECT_EQ(CreateAndScan(Table("", "decimal_comma: true")), "amount double = 1.5; 2.25");
}

TEST_F(CsvTest, WithNoHeaderColumnsGoByPosition) {
  Write("f", "1;a,b;\n2;c;\n");
  EXPECT_THAT(CreateAndScan(Table()), HasSubstr("header false"));
  EXPECT_THAT(Read(), HasSubstr("header false"));
  EXPECT_EQ(CreateAndScan(Table("", "no_header: true")), "column1 bigint, column2 string = 1|a,b; 2|c");
  Write("f", "1;a,b\n");
  EXPECT_THAT(Read(kColumns, "no_header: true"), HasSubstr("(delimiter ',') or (delimiter ';')"));
  EXPECT_EQ(Read(kColumns, "no_header: true delimiter: ';'"), "1|a,b");
  Write("f", "1,\"a\nb\"\r\n2,c\r\n");
  EXPECT_EQ(Read(kColumns, "no_header: true"), "1|a\nb; 2|c");
  Write("f", "id,name\n1,a\n");
  EXPECT_THAT(Read(kColumns, "no_header: true"), HasSubstr("line 1 is a header"));
  EXPECT_EQ(Read("a BIGINT b VARCHAR", "no_header: true skip_rows: 1"), "1|a");
}

TEST_F(CsvTest, AFaultIsNamedWithItsFileAndLine) {
  for (const auto& [text, words] : std::vector<std::pair<std::string, std::string>>{
           {"id,name\n1,\"a\n2,b\n", "line 2 has a quote that is never closed"},
           {"id,name\n1,\"a\\\"b\"\n", "line 2 has text after a closing quote"},
           {"id,name\n1,\"a\nb\"\n2\n3,c\n", "line 4 has 1 field, not 2"},
           {"id,name\n1,a\n2,b,c\n", "line 3 has 3 fields, not 2"},
           {"id,name\n1,a\n2,b,\n", "line 3 has 3 fields, not 2"},
           {"id,name\n1,a\nid,name\n", "line 3 repeats the header"},
           {"1,a\nid,name\n2,b\n", "line "},
           {"id,name,ID\n1,a,2\n", "\"id\""},
           {std::string("id,name\n1,\0\n", 12), "line 2 has a zero byte"},
           {"id,name\n1," + std::string(2 << 20, 'x'), "line 2 starts a row of over 1 MiB"},
           {"\x1f\x8b\x08", "compressed"},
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
  EXPECT_TRUE(InferColumns(&table, stop.get_token()).IsAborted());
}

// Whether DuckDB reads the file or a copy of it, it must give the values that were written.
TEST_F(CsvTest, RandomFilesGiveBackTheirValues) {
  std::mt19937 random(1);
  const auto pick = [&](const std::vector<std::string>& choices) { return choices[random() % choices.size()]; };
  std::vector<std::string> expected;
  for (int file = 0; file < 200; ++file) {
    const std::string delimiter = pick({",", ";", "\t"});
    const std::string end = pick({"\n", "\r\n", "\r"});
    const std::string two_ends = end + end;
    std::string text = pick({"", "\xef\xbb\xbf"});
    text += pick({"", "", end, "Title" + end, ("\"A" + delimiter + "title\"").append(two_ends), "5\" or 6\"" + end});
    text += pick({"a", "\"a\"", "\"a\n\""}) + delimiter + "b";
    // Some are longer than a piece of the file.
    for (int row = file % 100 == 0 ? 9000 : random() % 5; row > 0; --row) {
      std::vector<std::string> values;
      text += random() % 9 == 0 ? pick({two_ends, "\n", (end + delimiter).append(end)}) : end;
      for (std::string value : {"x", ""}) {
        for (int i = random() % 4; i > 0; --i) {
          value.insert(0, pick({"é", "😀", " ", ",", ";", "\t", "\"", "\n", "\r\n", "\r", "\\", "#", "'"}));
        }
        const bool quoted = random() % 3 == 0 || value.find_first_of(delimiter + "\"\r\n") != std::string::npos;
        std::string field;
        for (const char character : value) field.append(character == '"' ? 2 : 1, character);
        text += (values.empty() ? "" : delimiter) + (quoted ? '"' + field + '"' : field);
        values.push_back(value.empty() ? "NULL" : value);
      }
      expected.push_back(files::Join(values, "|"));
    }
    Write(std::to_string(file), text + pick({"", end, two_ends}));
  }
  std::sort(expected.begin(), expected.end());
  const std::string rows = Read("a VARCHAR b VARCHAR");
  const std::string wanted = files::Join(expected, "; ");
  const size_t same = std::ranges::mismatch(rows, wanted).in1 - rows.begin();
  EXPECT_EQ(rows.substr(same, 300), wanted.substr(same, 300));
}

}  // namespace
}  // namespace krpc::exec
