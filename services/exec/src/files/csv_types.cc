#include "files/csv_types.h"

#include <algorithm>
#include <array>
#include <map>
#include <optional>
#include <utility>

#include "files/csv_scan.h"
#include "files/sql.h"
#include "files/text_values.h"
#include "files/words.h"

namespace krpc::exec::files {
namespace {

using catalog::ColumnTypePB;
using catalog::CsvOptionsPB;

constexpr std::array<const char*, 10> kDateFormats = {"%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d-%m-%Y",  "%m-%d-%Y",
                                                      "%d-%b-%Y", "%d %b %Y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y"};

constexpr const char* kAnyDate =
    R"((\d\d?[/-]\d\d?[/-]|\d\d\.\d\d\.|\d\d?[ -][A-Za-z]{3,9}[ -]|[A-Za-z]{3,9} \d\d?, )\d\d(\d\d)?( \d\d?:.*)?)"
    R"(|\d\d?\.\d\d?\.\d{4}( \d\d?:.*)?|\d{4}[/-]\d\d?[/-]\d\d?([ T]\d\d?:.*)?)";
constexpr const char* kAnyNumber = R"([+-]?(\d+|[1-9]\d{0,2}([,.' \x{a0}\x{202f}]\d{3})+)([.,]\d+)?)";
constexpr const char* kUsualNulls = R"((?i)#?n/?a|null|none|nil|\\N|[-?.]|--)";

ColumnTypePB OfKind(ColumnTypePB::Kind kind) {
  ColumnTypePB type;
  type.set_kind(kind);
  if (kind == ColumnTypePB::DECIMAL) type.set_precision(38);
  return type;
}

std::string Parses(ColumnTypePB::Kind kind, const CsvOptionsPB& options) {
  return "(" + ParseText("v", OfKind(kind), options) + " IS NOT NULL)";
}

// Of the values of one column, against one condition.
struct Tally {
  uint64_t passed = 0;
  uint64_t failed = 0;
  // How many differ, the first of them in sort order, and its file.
  uint64_t distinct_failed = 0;
  std::string example{};
  std::string path{};

  bool All() const { return passed > 0 && failed == 0; }
};

class TypeFinder {
 public:
  TypeFinder(Connection& connection, char delimiter, catalog::TablePB& table)
      : connection_(connection), delimiter_(delimiter), table_(table), options_(table.csv()) {}

  Result<std::vector<bool>> Run(const std::string& text) {
    std::vector<std::string> values;
    values.reserve(table_.columns_size());
    for (int i = 0; i < table_.columns_size(); ++i) values.push_back(PresentText(TextColumn(i), options_));
    const std::string cells = "SELECT path, unnest(range(" + std::to_string(values.size()) + ")) AS c, trim(unnest([" +
                              Join(values, ", ") + "])) AS v FROM (" + text + ")";
    KRPC_RETURN_IF_ERROR(connection_
                             .Execute("CREATE TEMPORARY TABLE cells AS SELECT c, v, count(*) AS n, min(path) AS path "
                                      "FROM (" +
                                      cells + ") WHERE v <> '' GROUP BY c, v")
                             .status());
    FindDecimalMark();
    FindDateFormat();
    std::vector<bool> has_values;
    for (int i = 0; i < table_.columns_size(); ++i) {
      has_values.push_back(Count(i, "true").passed > 0);
      if (!table_.columns(i).has_type()) *table_.mutable_columns(i)->mutable_type() = OfKind(FindKind(i));
    }
    KRPC_RETURN_IF_ERROR(failure_);
    if (options_.ByteSizeLong() > 0) *table_.mutable_csv() = options_;
    return has_values;
  }

 private:
  // One statement answers for all the columns.
  const Tally& Count(int column, const std::string& condition) {
    const auto [entry, added] = tallies_.try_emplace(condition, table_.columns_size());
    if (added && failure_.ok()) {
      const Result<std::vector<TextRow>> rows =
          connection_.Query("SELECT c, ok, sum(n), count(*), left(min(v), 301), arg_min(path, v) FROM (SELECT *, " +
                            condition + " AS ok FROM cells) GROUP BY c, ok");
      failure_ = rows.status();
      for (const TextRow& row : rows.ok() ? *rows : std::vector<TextRow>()) {
        Tally& tally = entry->second.at(std::stoul(*row[0]));
        if (row[1] == "true") {
          tally.passed = std::stoull(*row[2]);
        } else {
          tally = {tally.passed, std::stoull(*row[2]), std::stoull(*row[3]), *row[4], *row[5]};
        }
      }
    }
    return entry->second[column];
  }

  bool All(int column, const std::string& condition) { return Count(column, condition).All(); }
  bool Any(int column, const std::string& condition) { return Count(column, condition).passed > 0; }

  // Names a value that fails `condition`.
  void Refuse(int column, const std::string& condition, const std::string& cause) {
    const Tally& tally = Count(column, condition);
    if (!failure_.ok()) return;
    failure_ = FileError(tally.path, "the value " + Shown(tally.example) + " in column " +
                                         Shown(table_.columns(column).name()) + " " + cause +
                                         (IsListed(column) ? "" : ", or list the table's columns"));
  }

  bool IsListed(int column) const { return table_.columns(column).has_type(); }

  bool MayBe(int column, ColumnTypePB::Kind first, ColumnTypePB::Kind last) const {
    const ColumnTypePB::Kind kind = table_.columns(column).type().kind();
    return !IsListed(column) || (kind >= first && kind <= last);
  }

  void FindDecimalMark() {
    if (options_.decimal_comma() || options_.decimal_point_stated() || options_.thousands() == ",") return;
    CsvOptionsPB comma = options_;
    comma.set_decimal_comma(true);
    const std::string with_point = Parses(ColumnTypePB::DOUBLE, options_);
    const std::string with_comma = Parses(ColumnTypePB::DOUBLE, comma);
    const std::string may_be_grouped = Matches("v", R"([+-]?(\d+|[1-9]\d{0,2}[.,]\d{3}))");
    bool sure_comma = false;
    bool sure_point = false;
    std::optional<int> doubtful;
    for (int i = 0; i < table_.columns_size(); ++i) {
      if (!MayBe(i, ColumnTypePB::TINYINT, ColumnTypePB::DECIMAL) || All(i, with_point) == All(i, with_comma)) continue;
      if (All(i, with_point) && All(i, may_be_grouped)) {
        doubtful = i;
      } else if (All(i, with_point)) {
        sure_point = true;
      } else if (!All(i, may_be_grouped)) {
        // Between commas, "1,2" may as well be a list.
        sure_comma = sure_comma || delimiter_ != ',' || IsListed(i);
      }
    }
    if (sure_comma && !sure_point) options_.set_decimal_comma(true);
    // Semicolons are how files are saved where a point groups digits.
    if (doubtful && !sure_point && (sure_comma || delimiter_ == ';')) {
      Refuse(*doubtful, with_comma,
             "may have a point for thousands or for a fraction: use OPTIONS (decimal ',', thousands '.') or "
             "(decimal '.')");
    }
  }

  void FindDateFormat() {
    if (!options_.date_format().empty()) return;
    const std::string iso = Parses(ColumnTypePB::TIMESTAMP, options_);
    std::vector<int> columns;
    for (int i = 0; i < table_.columns_size(); ++i) {
      if (MayBe(i, ColumnTypePB::DATE, ColumnTypePB::TIMESTAMP) && All(i, Matches("v", kAnyDate)) && !All(i, iso)) {
        columns.push_back(i);
      }
    }
    if (columns.empty()) return;
    std::vector<std::string> formats;
    for (const char* format : kDateFormats) {
      CsvOptionsPB trial = options_;
      trial.set_date_format(format);
      const std::string parses = "(" + Matches("v", kAnyDate) + " AND " + Parses(ColumnTypePB::TIMESTAMP, trial) + ")";
      if (std::all_of(columns.begin(), columns.end(), [&](int i) { return All(i, parses); })) {
        formats.emplace_back(format);
      }
    }
    // Two formats with the month's name agree, as for May.
    if (formats.size() == 1 || (!formats.empty() && formats.front().find("%m") == std::string::npos)) {
      options_.set_date_format(formats.front());
    } else if (formats.empty()) {
      Refuse(columns.front(), iso,
             "looks like a date, but no usual format with a four-digit year fits all the dates: use the option "
             "date_format, as in '%d/%m/%y'");
    } else {
      Refuse(columns.front(), iso,
             "may have its day or its month first: use OPTIONS (date_format '" + formats[0] + "') or (date_format '" +
                 formats[1] + "')");
    }
  }

  ColumnTypePB::Kind FindKind(int column) {
    const std::string number = Parses(ColumnTypePB::DOUBLE, options_);
    const std::string time = Parses(ColumnTypePB::TIMESTAMP, options_);
    if (All(column, Matches("v", "(?i)true|false"))) return ColumnTypePB::BOOLEAN;
    if (All(column, time)) {
      const bool has_times = Any(column, "contains(v, ':')");
      return has_times ? ColumnTypePB::TIMESTAMP : ColumnTypePB::DATE;
    }
    // A number would lose the zero of a postal code, or the plus of a telephone number.
    if (Any(column, Matches("v", R"(-?0\d+|\+\d{7,})")) || !Any(column, Matches("v", R"(.*\d.*)"))) {
      return ColumnTypePB::STRING;
    }
    if (All(column, number)) {
      const std::string fraction = options_.decimal_comma() ? ".*[,a-zA-Z].*" : ".*[.a-zA-Z].*";
      if (Any(column, Matches("v", fraction))) return ColumnTypePB::DOUBLE;
      if (All(column, Parses(ColumnTypePB::BIGINT, options_))) return ColumnTypePB::BIGINT;
      return All(column, Parses(ColumnTypePB::DECIMAL, options_)) ? ColumnTypePB::DECIMAL : ColumnTypePB::STRING;
    }
    RefuseNearMisses(column, number, time);
    return ColumnTypePB::STRING;
  }

  // As text, these would sort and compare wrongly without a word.
  void RefuseNearMisses(int column, const std::string& number, const std::string& time) {
    const std::string any_number = "(" + number + " OR " + Matches("v", kAnyNumber) + ")";
    const std::string any_date = "(" + time + " OR " + Matches("v", kAnyDate) + ")";
    if (All(column, any_number)) {
      Refuse(column, number,
             "is a number in another style: use the options decimal and thousands, as in OPTIONS (decimal ',', "
             "thousands '.') or (thousands ',')");
    }
    if (All(column, any_date)) Refuse(column, time, "is not a date in the format of the option date_format: mend it");
    for (const std::string& typed : {any_number, any_date}) {
      const Tally& tally = Count(column, typed);
      if (tally.passed == 0 || tally.failed == 0) continue;
      if ((tally.distinct_failed <= 2 && tally.passed > 2 * tally.failed) ||
          All(column, "(" + typed + " OR " + Matches("v", kUsualNulls) + ")")) {
        Refuse(column, typed,
               std::string("is not a ") + (typed == any_date ? "date" : "number") +
                   " like the others: if it stands for no value, use the option null, as in OPTIONS (null 'NA')");
      }
    }
  }

  Connection& connection_;
  const char delimiter_;
  catalog::TablePB& table_;
  CsvOptionsPB options_;
  std::map<std::string, std::vector<Tally>> tallies_;
  // The first. No statement runs after it.
  Status failure_;
};

}  // namespace

Result<std::vector<bool>> InferCsvTypes(Connection& connection, const std::string& text, char delimiter,
                                        catalog::TablePB* table) {
  return TypeFinder(connection, delimiter, *table).Run(text);
}

}  // namespace krpc::exec::files
