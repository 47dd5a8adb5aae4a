#include "cluster/printer.h"

#include <google/protobuf/text_format.h>
#include <gtest/gtest.h>

#include <sstream>

namespace krpc::test {
namespace {

// Each piece is in text format, and gets the columns a and "b,c".
template <typename Printer>
std::string Printed(std::initializer_list<std::string> pieces) {
  std::ostringstream out;
  Printer printer(out);
  for (const std::string& text : pieces) {
    daemon::FetchResponsePB piece;
    EXPECT_TRUE(google::protobuf::TextFormat::ParseFromString("columns [{name: 'a'}, {name: 'b,c'}] " + text, &piece));
    printer.Print(piece);
  }
  return out.str();
}

TEST(PrinterTest, CsvQuotesWhatItMustAndTellsNullFromEmpty) {
  EXPECT_EQ(Printed<daemon::CsvPrinter>({R"(rows {values: ['say "hi"', 'x\ny']})",
                                         R"(rows {values: ['', ''] nulls: 1} rows {values: ['é', 'a\r']} done: true)"}),
            "a,\"b,c\"\n\"say \"\"hi\"\"\",\"x\ny\"\n\"\",\né,\"a\r\"\n");
}

TEST(PrinterTest, ATableIsAlignedOnATerminalAndCannotControlIt) {
  EXPECT_EQ(Printed<daemon::TablePrinter>(
                {R"(rows {values: ['größe', '日本']})", R"(rows {values: ['\033\n\377', ''] nulls: 1} done: true)"}),
            "+------------+------+\n"
            "| a          | b,c  |\n"
            "+------------+------+\n"
            "| größe      | 日本 |\n"
            "| \\x1b\\n\\xff | NULL |\n"
            "+------------+------+\n");
}

TEST(PrinterTest, AResultWithoutRowsHasItsHeader) {
  EXPECT_EQ(Printed<daemon::CsvPrinter>({"", "done: true"}), "a,\"b,c\"\n");
  EXPECT_EQ(Printed<daemon::TablePrinter>({"", "done: true"}), "+---+-----+\n| a | b,c |\n+---+-----+\n");
}

}  // namespace
}  // namespace krpc::test
