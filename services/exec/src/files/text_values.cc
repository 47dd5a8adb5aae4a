#include "files/text_values.h"

#include <vector>

#include "duck/quote.h"
#include "files/sql.h"
#include "schedule/types.h"

namespace krpc::exec::files {
namespace {

using catalog::ColumnTypePB;
using catalog::CsvOptionsPB;

constexpr const char* kIsoDay = R"(\d{4}(-\d\d?-|/\d\d?/)\d\d?)";
constexpr const char* kIsoTime = R"([ T]\d\d?:\d\d(:\d\d(\.\d{1,9})?)?)";

std::string When(const std::string& condition, const std::string& value) {
  return "CASE WHEN " + condition + " THEN " + value + " END";
}

std::string ParseNumber(const std::string& value, const ColumnTypePB& type, const CsvOptionsPB& options) {
  const std::string point = options.decimal_comma() ? "," : "\\.";
  std::string whole = R"(\d+)";
  std::string plain = value;
  if (!options.thousands().empty()) {
    const std::string mark = options.thousands() == " " ? R"([ \x{a0}\x{202f}])" : "[" + options.thousands() + "]";
    whole = R"((\d+|[1-9]\d{0,2}()" + mark + R"(\d{3})+))";
    plain = "regexp_replace(" + plain + ", " + QuoteLiteral(mark) + ", '', 'g')";
  }
  if (options.decimal_comma()) plain = "replace(" + plain + ", ',', '.')";
  const std::string number = TryCast(plain, SqlType(type));

  if (type.kind() == ColumnTypePB::FLOAT || type.kind() == ColumnTypePB::DOUBLE) {
    const std::string finite = "[+-]?(" + whole + "(" + point + R"(\d*)?|)" + point + R"(\d+)([eE][+-]?\d+)?)";
    return "CASE WHEN " + Matches(value, finite) + " AND isfinite(" + number + ") THEN " + number + " WHEN " +
           Matches(value, "(?i)nan|[+-]?inf(inity)?") + " THEN " + number + " END";
  }
  if (type.kind() == ColumnTypePB::DECIMAL && type.scale() > 0) {
    const std::string fraction = point + R"(\d{1,)" + std::to_string(type.scale()) + "}0*";
    return When(Matches(value, "[+-]?(" + whole + "(" + fraction + ")?|" + fraction + ")"), number);
  }
  // 1.0 is one, but 1.000 may be a thousand.
  return When(Matches(value, "[+-]?" + whole + "(" + point + "(00?|0{4,}))?"), number);
}

std::string ParseFormatted(const std::string& value, const std::string& format, const std::vector<std::string>& times) {
  std::vector<std::string> formats = {format};
  for (const std::string& time : times) formats.push_back((format + " ").append(time));
  const std::string parsed = "try_strptime(trim(" + value + "), " + QuoteList(formats) + ")";
  // %Y also takes two digits, for the first century, and any format takes the words for infinity and the epoch.
  return When("year(" + parsed + ") >= 1000 AND " + Matches(value, R"(.*\d.*)"), parsed);
}

std::string ParseDate(const std::string& value, const CsvOptionsPB& options) {
  std::string iso = When(Matches(value, kIsoDay + std::string(R"(([ T]00:00(:00(\.0+)?)?)?)")), TryCast(value, "DATE"));
  if (options.date_format().empty()) return iso;
  const std::string formatted = ParseFormatted(value, options.date_format(), {"0:00", "00:00", "00:00:00"});
  return "coalesce(" + Cast(formatted, "DATE") + ", " + iso + ")";
}

std::string ParseTimestamp(const std::string& value, const CsvOptionsPB& options) {
  const std::string day = kIsoDay;
  // A cast straight to TIMESTAMP would ignore the offset.
  std::string iso = "CASE WHEN " + Matches(value, day + "(" + kIsoTime + ")?") + " THEN " +
                    TryCast(value, "TIMESTAMP") + " WHEN " +
                    Matches(value, day + kIsoTime + R"((Z|[+-]\d\d(:?\d\d)?))") + " THEN make_timestamp(epoch_us(" +
                    TryCast(value, "TIMESTAMPTZ") + ")) END";
  if (options.date_format().empty()) return iso;
  const std::vector<std::string> times = {"%H:%M", "%H:%M:%S", "%H:%M:%S.%f", "%I:%M %p", "%I:%M:%S %p"};
  return "coalesce(" + ParseFormatted(value, options.date_format(), times) + ", " + iso + ")";
}

}  // namespace

std::string Matches(const std::string& value, const std::string& pattern) {
  return "regexp_full_match(" + value + ", " + QuoteLiteral(R"(\s*(?:)" + pattern + R"()\s*)") + ")";
}

std::string ParseText(const std::string& value, const ColumnTypePB& type, const CsvOptionsPB& options) {
  switch (type.kind()) {
    case ColumnTypePB::STRING:
    case ColumnTypePB::VARCHAR:
      return value;
    case ColumnTypePB::BOOLEAN:
      return TryCast("trim(" + value + ")", "BOOLEAN");
    case ColumnTypePB::DATE:
      return ParseDate(value, options);
    case ColumnTypePB::TIMESTAMP:
      return ParseTimestamp(value, options);
    default:
      return ParseNumber(value, type, options);
  }
}

std::string PresentText(const std::string& value, const CsvOptionsPB& options) {
  if (options.null_text().empty()) return value;
  return When("trim(" + value + ") <> " + QuoteLiteral(options.null_text()), value);
}

std::string ConvertText(const std::string& value, const std::string& file, const catalog::ColumnPB& column,
                        const CsvOptionsPB& options, const std::string& advice) {
  std::string present = PresentText(value, options);
  if (SqlType(column.type()) == "VARCHAR") return present;
  const std::string original = "nullif(trim(" + present + "), '')";
  return Fitted(ParseText(present, column.type(), options), original, file, column, advice);
}

}  // namespace krpc::exec::files
