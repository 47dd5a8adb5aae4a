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

TEST(PrinterTest, ALongTableIsWrittenAsItComesAndWidensUnderANewHeader) {
  std::ostringstream out;
  daemon::TablePrinter printer(out);
  daemon::FetchResponsePB piece;
  piece.add_columns()->set_name("n");
  piece.mutable_columns(0)->set_type("decimal(9,0)");
  for (int i = 0; i < 1000; ++i) piece.add_rows()->add_values(i == 0 ? "10" : "1");
  for (int i = 0; i < 1000 && out.view().empty(); ++i) printer.Print(piece);
  EXPECT_TRUE(out.view().starts_with("+----+\n|  n |\n+----+\n| 10 |\n|  1 |\n"));

  const std::string too_wide(201, '9');
  piece.mutable_rows(998)->set_values(0, too_wide);
  piece.mutable_rows(999)->set_values(0, "100");
  piece.set_done(true);
  printer.Print(piece);
  EXPECT_NE(out.view().find("|  1 |\n+-----+\n|   n |\n+-----+\n"), std::string::npos);
  EXPECT_TRUE(out.view().ends_with("|   1 |\n| " + too_wide + " |\n| 100 |\n+-----+\n"));
}

TEST(PrinterTest, AResultWithoutRowsHasItsHeader) {
  EXPECT_EQ(Printed<daemon::CsvPrinter>({"", "done: true"}), "a,\"b,c\"\n");
  EXPECT_EQ(Printed<daemon::TablePrinter>({"", "done: true"}), "+---+-----+\n| a | b,c |\n+---+-----+\n");
}

}  // namespace
}  // namespace krpc::test
