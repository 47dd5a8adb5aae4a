#include "files/text_types.h"

#include <algorithm>
#include <array>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "files/sql.h"
#include "files/text_values.h"
#include "files/words.h"
#include "schedule/types.h"

namespace krpc::exec::files {
namespace {

using catalog::ColumnTypePB;
using catalog::CsvOptionsPB;

constexpr std::array<const char*, 10> kDateFormats = {"%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d-%m-%Y",  "%m-%d-%Y",
                                                      "%d-%b-%Y", "%d %b %Y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y"};

constexpr const char* kAnyDate =
    R"((\d\d?[/-]\d\d?[/-]|\d\d\.\d\d\.|\d\d?[ -][A-Za-z]{3,9}[ -]|[A-Za-z]{3,9} \d\d?, )\d\d(\d\d)?( \d\d?:.*)?)"
    R"(|\d\d?\.\d\d?\.\d{4}( \d\d?:.*)?|\d{4}[/-]\d\d?[/-]\d\d?([ T]\d\d?:.*)?)";
constexpr const char* kAnyNumber = R"([+-]?(\d+|[1-9]\d{0,2}([,.' \x{a0}\x{202f}]\d{3})+)([.,]\d+)?([eE][+-]\d+)?)";
constexpr const char* kUsualNulls = R"((?i)#?n/?a|null|none|nil|\\N|[-?.]|--)";

ColumnTypePB OfKind(ColumnTypePB::Kind kind, int scale = 0) {
  ColumnTypePB type;
  type.set_kind(kind);
  type.set_precision(kind == ColumnTypePB::DECIMAL ? 38 : 0);
  type.set_scale(scale);
  return type;
}

std::string Parses(const ColumnTypePB& type, const CsvOptionsPB& options) {
  return "(" + ParseText("v", type, options) + " IS NOT NULL)";
}

std::string Is(const std::string& pattern) { return Matches("v", pattern); }

// Of the values of one column, against one condition.
struct Tally {
  uint64_t passed = 0;
  uint64_t failed = 0;
  // Of those that failed: how many differ, the most digits after a point, the first in sort order, and its file.
  uint64_t distinct = 0;
  int places = 0;
  std::string example{};
  std::string path{};
};

class TypeFinder {
 public:
  TypeFinder(Connection& connection, catalog::TablePB& table)
      : connection_(connection), table_(table), options_(*table.mutable_csv()) {}

  Status Run(const std::string& delimiter) {
    failure_ = connection_
                   .Execute(
                       "CREATE TEMP TABLE cells AS SELECT c, trim(text) AS v, count(*) AS n, min(path) AS path "
                       "FROM texts WHERE v <> '' GROUP BY c, v ORDER BY c")
                   .status();
    if (table_.format() == catalog::TablePB::CSV) {
      FindDecimalMark(delimiter);
      FindDateFormat();
    }
    for (int i = 0; i < table_.columns_size(); ++i) {
      const ColumnTypePB type = table_.columns(i).type();
      if (!IsTyped(i) && Any(i, "true")) {
        *table_.mutable_columns(i)->mutable_type() = FindType(i);
      } else if (IsTyped(i) && SqlType(type) != "VARCHAR" && Count(i, Parses(type, options_)).failed > 0) {
        Refuse(i, Parses(type, options_), "does not fit " + TypeName(type) + ": " + AdviceFor(type));
      }
    }
    return failure_;
  }

 private:
  // One statement answers for a few neighbouring columns, or a wide table would need thousands.
  const Tally& Count(int column, const std::string& condition) {
    const int width = table_.columns_size() / 16 + 1;
    const int first = column - column % width;
    const auto [entry, added] = tallies_.try_emplace({condition, first}, width);
    if (added && failure_.ok()) {
      const Result<std::vector<TextRow>> rows = connection_.Query(
          "SELECT c, ok, sum(n), count(*), max(strlen(v) - nullif(greatest(strpos(v, '.'), strpos(v, ',')), 0)), "
          "left(min(v), 301), arg_min(path, v) FROM (SELECT *, " +
          condition + " AS ok FROM cells WHERE c BETWEEN " + std::to_string(first) + " AND " +
          std::to_string(first + width - 1) + ") GROUP BY c, ok");
      failure_ = rows.status();
      for (const TextRow& row : rows.ok() ? *rows : std::vector<TextRow>()) {
        Tally& tally = entry->second.at(std::stoi(*row[0]) - first);
        if (row[1] == "true") {
          tally.passed = std::stoull(*row[2]);
        } else {
          tally = {tally.passed, std::stoull(*row[2]), std::stoull(*row[3]), std::stoi(row[4].value_or("0")), *row[5],
                   *row[6]};
        }
      }
    }
    return entry->second[column - first];
  }

  bool Any(int column, const std::string& condition) { return Count(column, condition).passed > 0; }
  bool All(int column, const std::string& condition) {
    return Any(column, condition) && Count(column, condition).failed == 0;
  }

  // Names a value that fails `condition`.
  void Refuse(int column, const std::string& condition, const std::string& cause) {
    const Tally& tally = Count(column, condition);
    if (!failure_.ok()) return;
    failure_ = FileError(tally.path, "the value " + Shown(tally.example) + " in column " +
                                         Shown(table_.columns(column).name()) + " " + cause +
                                         (IsTyped(column) ? "" : ", or list the table's columns"));
  }

  bool IsTyped(int column) const { return table_.columns(column).has_type(); }

  bool MayBe(int column, ColumnTypePB::Kind first, ColumnTypePB::Kind last) const {
    const ColumnTypePB::Kind kind = table_.columns(column).type().kind();
    return !IsTyped(column) || (kind >= first && kind <= last);
  }

  void FindDecimalMark(const std::string& delimiter) {
    if (options_.decimal_comma() || options_.decimal_point_stated() || options_.thousands() == ",") return;
    const std::string whole = options_.thousands().empty() ? R"([+-]?\d+)" : R"([+-]?[\d.' \x{a0}\x{202f}]+)";
    const std::string with_point = Is(whole + R"((\.\d+)?([eE][+-]\d+)?)");
    const std::string with_comma = Is(whole + R"((,\d+)?([eE][+-]\d+)?)");
    const std::string may_be_grouped = Is(R"([+-]?(\d+|[1-9]\d{0,2}[.,]\d{3}))");
    bool sure_comma = false;
    bool sure_point = false;
    std::optional<int> doubtful;
    for (int i = 0; i < table_.columns_size(); ++i) {
      if (!MayBe(i, ColumnTypePB::TINYINT, ColumnTypePB::DECIMAL) || All(i, with_point) == All(i, with_comma)) continue;
      if (All(i, may_be_grouped)) {
        if (All(i, with_point)) doubtful = i;
      } else if (All(i, with_point)) {
        sure_point = true;
      } else if (delimiter != "," || IsTyped(i)) {  // Between commas, "1,2" may as well be a list.
        sure_comma = true;
      }
    }
    if (sure_comma && !sure_point) options_.set_decimal_comma(true);
    // Semicolons are how files are saved where a point groups digits.
    if (doubtful && !sure_point && (sure_comma || delimiter == ";")) {
      Refuse(*doubtful, with_comma,
             "may have a point for thousands or for a fraction: use OPTIONS (decimal ',', thousands '.') or "
             "(decimal '.')");
    }
  }

  void FindDateFormat() {
    if (!options_.date_format().empty()) return;
    const std::string iso = Parses(OfKind(ColumnTypePB::TIMESTAMP), options_);
    std::vector<int> columns;
    for (int i = 0; i < table_.columns_size(); ++i) {
      if (MayBe(i, ColumnTypePB::DATE, ColumnTypePB::TIMESTAMP) && All(i, Is(kAnyDate)) && !All(i, iso))
        columns.push_back(i);
    }
    if (columns.empty()) return;
    std::vector<std::string> formats;
    for (const char* format : kDateFormats) {
      CsvOptionsPB trial = options_;
      trial.set_date_format(format);
      const std::string parses = "(" + Is(kAnyDate) + " AND " + Parses(OfKind(ColumnTypePB::TIMESTAMP), trial) + ")";
      if (std::ranges::all_of(columns, [&](int i) { return All(i, parses); })) formats.emplace_back(format);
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

  ColumnTypePB FindType(int column) {
    CsvOptionsPB exact = options_;
    exact.set_types_inferred(true);
    const std::string number = Parses(OfKind(ColumnTypePB::DOUBLE), exact);
    const std::string time = Parses(OfKind(ColumnTypePB::TIMESTAMP), exact);
    if (All(column, Is("(?i)true|false"))) return OfKind(ColumnTypePB::BOOLEAN);
    if (All(column, time))
      return OfKind(Any(column, "contains(v, ':')") ? ColumnTypePB::TIMESTAMP : ColumnTypePB::DATE);
    if (Any(column, Is(kCodePattern)) || !Any(column, Is(R"(.*\d.*)"))) return OfKind(ColumnTypePB::STRING);
    const bool is_whole = !Any(column, Is(options_.decimal_comma() ? ".*[,a-zA-Z].*" : ".*[.a-zA-Z].*"));
    const std::string padded = Is(R"(\d+\.[1-9]\d*0)");
    if (Any(column, padded) && Any(column, Is(R"(\d+\.[1-9])")) && All(column, Is(R"(\d\d?\.\d{1,3})")) &&
        !options_.decimal_point_stated() && options_.thousands().empty()) {
      Refuse(column, "NOT " + padded,
             "may be a version, whose last zero counts: if it is a number, use OPTIONS (decimal '.')");
    }
    const int places = is_whole ? 0 : std::clamp(Count(column, "false").places, 0, 38);
    for (const ColumnTypePB& type :
         {OfKind(is_whole ? ColumnTypePB::BIGINT : ColumnTypePB::DOUBLE), OfKind(ColumnTypePB::DECIMAL, places)}) {
      if (All(column, Parses(type, exact))) return type;
    }
    if (!All(column, Is(R"(-?\d+)"))) RefuseNearMisses(column, number, time);
    return OfKind(ColumnTypePB::STRING);
  }

  // As text, these would sort and compare wrongly without a word.
  void RefuseNearMisses(int column, const std::string& number, const std::string& time) {
    const std::string any_number = "(" + number + " OR " + Is(kAnyNumber) + ")";
    const std::string any_date = "(" + time + " OR " + Is(kAnyDate) + ")";
    if (All(column, any_number)) {
      Refuse(column, number,
             "has too many digits, or is a number in another style: use the options decimal and thousands, as in "
             "OPTIONS (decimal ',', thousands '.') or (thousands ',')");
    }
    if (All(column, any_date)) Refuse(column, time, "is not a date in the format of the option date_format: mend it");
    for (const std::string& typed : {any_number, any_date}) {
      const Tally& tally = Count(column, typed);
      if (tally.passed == 0 || tally.failed == 0) continue;
      if ((tally.distinct <= 2 && tally.passed > 2 * tally.failed) ||
          All(column, "(" + typed + " OR " + Is(kUsualNulls) + ")")) {
        Refuse(column, typed,
               std::string("is not a ") + (typed == any_date ? "date" : "number") +
                   " like the others: if it stands for no value, use the option null, as in OPTIONS (null 'NA')");
      }
    }
  }

  Connection& connection_;
  catalog::TablePB& table_;
  CsvOptionsPB& options_;
  std::map<std::pair<std::string, int>, std::vector<Tally>> tallies_;
  // The first. No statement runs after it.
  Status failure_;
};

}  // namespace

Status InferTextTypes(Connection& connection, const std::string& delimiter, catalog::TablePB* table) {
  return TypeFinder(connection, *table).Run(delimiter);
}

}  // namespace krpc::exec::files
