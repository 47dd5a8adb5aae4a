#include "fixture.h"

namespace krpc::exec {
namespace {

struct ValuesCase {
  std::vector<std::string> values;
  std::string expected;
  std::string options{};
  std::string type{};
};

class CsvValuesTest : public FilesTest {
 protected:
  // Writes the column v beside another, and gives a table of them.
  catalog::TablePB Prepare(const ValuesCase& given) {
    std::string text = "k;v\n";
    for (const std::string& value : given.values) text += "x;" + value + "\n";
    Write("f", text);
    return Table(given.type.empty() ? "" : "k VARCHAR v " + given.type, given.options);
  }
};

TEST_F(CsvValuesTest, FindsWhatTheValuesLeaveInNoDoubt) {
  for (const ValuesCase& given : std::vector<ValuesCase>{
           {{"1", " -2 ", ""}, "bigint = x|-2; x|1; x|NULL"},
           {{"1", "2.5", "1e+3"}, "double = x|1.0; x|1000.0; x|2.5"},
           {{"1,5", "2,125"}, "double = x|1.5; x|2.125"},
           {{"1,5"}, "decimal(4,2) = x|1.50", "", "DECIMAL(4,2)"},
           {{"1.234,5"}, "double = x|1234.5", "decimal_comma: true thousands: '.'"},
           {{"1.659"}, "double = x|1.659", "decimal_point_stated: true"},
           {{"1,234"}, "bigint = x|1234", "thousands: ','"},
           {{"007", "12"}, "string = x|007; x|12"},
           {{"-9223372036854775808", "0"}, "bigint = x|-9223372036854775808; x|0"},
           {{"9223372036854775808"}, "decimal(38,0) = x|9223372036854775808"},
           {{"-0.0", "0.3", "123456.789012"}, "double = x|-0.0; x|0.3; x|123456.789012", "decimal_point_stated: true"},
           {{"0001-01-01", "1969-12-31", "2024-02-29"}, "date = x|0001-01-01; x|1969-12-31; x|2024-02-29"},
           {{"9007199254740993"}, "bigint = x|9007199254740993"},
           {{"9007199254740993", "0.5"}, "decimal(38,1) = x|0.5; x|9007199254740993.0"},
           {{"12345678901234567.89"}, "decimal(38,2) = x|12345678901234567.89"},
           {{"0.30000000000000004", "1e-05"}, "double = x|0.30000000000000004; x|1e-05"},
           {{"12E3", "7"}, "string = x|12E3; x|7"},
           {{"1.2505E+03", "-5e-2"}, "decimal(9,2) = x|-0.05; x|1250.50", "", "DECIMAL(9,2)"},
           {{"1e+05"}, "int = x|100000", "", "INTEGER"},
           {{"\"\"", "a"}, "string = x|; x|a"},
           {{"\"\"", "1"}, "bigint = x|1; x|NULL"},
           {{"2024-01-02 03:00:00 UTC", "2024-01-02 03:00:00 +0100"},
            "timestamp = x|2024-01-02 02:00:00; x|2024-01-02 03:00:00"},
           {{"007"}, "int = x|7", "", "INTEGER"},
           {{"12345678901234567890"}, "decimal(38,0) = x|12345678901234567890"},
           {{"TRUE", "false"}, "boolean = x|false; x|true"},
           {{"1", "NA"}, "bigint = x|1; x|NULL", "null_text: 'NA'"},
           {{"2024-01-02", "2024/1/3"}, "date = x|2024-01-02; x|2024-01-03"},
           {{"01/02/2024", "13/02/2024"}, "date = x|2024-02-01; x|2024-02-13"},
           {{"01.02.2024"}, "date = x|2024-02-01", "", "DATE"},
           {{"1/2/24"}, "date = x|2024-01-02", "date_format: '%m/%d/%y'"},
           {{"1/13/2024 1:05 PM"}, "timestamp = x|2024-01-13 13:05:00"},
           {{"2024-01-02T03:00:00+02:00"}, "timestamp = x|2024-01-02 01:00:00"},
           {{"a", "1", " b"}, "string = x| b; x|1; x|a"},
           {{""}, "string = x|NULL"},
       }) {
    EXPECT_EQ(CreateAndScan(Prepare(given)), "k string, v " + given.expected);
  }
}

TEST_F(CsvValuesTest, NamesTheOptionWhereItWouldHaveToGuess) {
  for (const ValuesCase& given : std::vector<ValuesCase>{
           {{"1,234"}, "decimal"},
           {{"1.9", "1.10"}, "version"},
           {{"1.234", "17"}, "thousands"},
           {{"1.234,5"}, "thousands"},
           {{"1,5", "2.5"}, "decimal"},
           {{"1", "N/A"}, "null"},
           {{"1", "2", "3", "unknown"}, "null"},
           {{"01/02/2024"}, "(date_format '%d/%m/%Y') or (date_format '%m/%d/%Y')"},
           {{"01/02/2024"}, "date_format", "", "DATE"},
           {{"13/02/24"}, "date_format"},
           {{"13/02/2024", "02/13/2024"}, "date_format"},
       }) {
    EXPECT_THAT(CreateAndScan(Prepare(given)), AllOf(HasSubstr("not created: file \"" + PathOf("f")),
                                                     HasSubstr("column \"v\""), HasSubstr(given.expected)));
  }
}

TEST_F(CsvValuesTest, AValueOfALaterFileIsNeverRoundedOrGuessed) {
  for (const ValuesCase& given : std::vector<ValuesCase>{
           {{"1.5"}, "decimal", "", "INTEGER"},
           {{"1.000"}, "thousands", "", "INTEGER"},
           {{"1_000"}, "type", "", "DOUBLE"},
           {{"1.255e1"}, "type", "", "DECIMAL(4,1)"},
           {{"1e-30"}, "type", "", "INTEGER"},
           {{"00501"}, "type", "types_inferred: true", "BIGINT"},
           {{"12E3"}, "type", "types_inferred: true", "DOUBLE"},
           {{"9007199254740993"}, "type", "types_inferred: true", "DOUBLE"},
           {{"0x10"}, "type", "", "INTEGER"},
           {{"128"}, "type", "", "TINYINT"},
           {{"1.25"}, "type", "", "DECIMAL(4,1)"},
           {{"1e50"}, "type", "", "FLOAT"},
           {{"1,5"}, "decimal", "", "DOUBLE"},
           {{"1.234"}, "thousands", "decimal_comma: true", "DOUBLE"},
           {{"1,5"}, "decimal", "thousands: ','", "DOUBLE"},
           {{"01-02-03"}, "date_format", "", "DATE"},
           {{"1/2/24"}, "date_format", "date_format: '%d/%m/%Y'", "DATE"},
           {{"2024-02-30"}, "type", "", "DATE"},
           {{"2024-01-02 03:00"}, "type", "", "DATE"},
       }) {
    EXPECT_THAT(Scan(Prepare(given), catalog::TablePB::CSV),
                AllOf(HasSubstr("failed: file \"" + PathOf("f") + "\": the value \"" + given.values[0] + "\""),
                      HasSubstr(given.expected)));
  }
}

}  // namespace
}  // namespace krpc::exec
