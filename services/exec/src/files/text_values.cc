#include "files/text_values.h"

#include <vector>

#include "duck/plain_text.h"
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

// The significant ones. A cast that leaves them as they were has not rounded.
std::string Digits(const std::string& number) {
  return "trim(regexp_replace(" + number + R"(, '[eE].*|\D', '', 'g'), '0'))";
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
  const std::string sql_type = SqlType(type);
  const std::string mantissa = "[+-]?(" + whole + "(" + point + R"(\d*)?|)" + point + R"(\d+))";
  const std::string is_code = options.types_inferred() ? Matches(value, kCodePattern) : "false";

  if (type.kind() == ColumnTypePB::FLOAT || type.kind() == ColumnTypePB::DOUBLE) {
    const std::string number = TryCast(plain, sql_type);
    // A declared type may round.
    const std::string is_kept =
        options.types_inferred() ? Digits(plain) + " = " + Digits(Cast(number, "VARCHAR")) : "true";
    return "CASE WHEN " + Matches(value, mantissa + R"(([eE][+-]?\d+)?)") + " AND NOT " + is_code + " AND isfinite(" +
           number + ") AND " + is_kept + " THEN " + number + " WHEN " + Matches(value, "(?i)nan|[+-]?inf(inity)?") +
           " THEN " + number + " END";
  }
  // 1.0 is one, but 1.000 may be a thousand.
  const std::string is_doubtful = type.scale() == 0 ? Matches(value, "[^eE]*" + point + "000") : "false";
  const std::string number = TryCast(plain, "DECIMAL(38, " + std::to_string(type.scale()) + ")");
  const std::string is_exact =
      "NOT " + is_code + " AND NOT " + is_doubtful + " AND " + Digits(plain) + " = " + Digits(Cast(number, "VARCHAR"));
  return When(Matches(value, mantissa + R"(([eE][+-]?\d\d?)?)"), When(is_exact, TryCast(number, sql_type)));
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
  const std::string zoned = "regexp_replace(" + value + R"(, '(:[\d.]+) ?(?:UTC|GMT|([+-]))', '\1\2'))";
  std::string iso = "CASE WHEN " + Matches(value, day + "(" + kIsoTime + ")?") + " THEN " +
                    TryCast(value, "TIMESTAMP") + " WHEN " +
                    Matches(value, day + kIsoTime + R"((Z| ?(UTC|GMT|[+-]\d\d(:?\d\d)?)))") +
                    " THEN make_timestamp(epoch_us(" + TryCast(zoned, "TIMESTAMPTZ") + ")) END";
  if (options.date_format().empty()) return iso;
  const std::vector<std::string> times = {"%H:%M", "%H:%M:%S", "%H:%M:%S.%f", "%I:%M %p", "%I:%M:%S %p"};
  return "coalesce(" + ParseFormatted(value, options.date_format(), times) + ", " + iso + ")";
}

std::string ParseAnyForm(const std::string& value, const ColumnTypePB& type, const CsvOptionsPB& options) {
  if (type.kind() == ColumnTypePB::BOOLEAN) return TryCast("trim(" + value + ")", "BOOLEAN");
  if (type.kind() == ColumnTypePB::DATE) return ParseDate(value, options);
  return type.kind() == ColumnTypePB::TIMESTAMP ? ParseTimestamp(value, options) : ParseNumber(value, type, options);
}

// Most values are plain, and skip `slow`. Its CASE also keeps DuckDB from working out parts of it for every row.
std::string PlainOr(const std::string& slow, const std::string& value, const ColumnTypePB& type,
                    const CsvOptionsPB& options) {
  const std::string number = options.decimal_comma() ? "translate(" + value + ", ',.', '.,')" : value;
  std::string plain = TryCast(PlainBigint(value), SqlType(type));
  if (type.kind() == ColumnTypePB::DOUBLE) {
    // It keeps any 15 digits.
    plain = PlainDouble(number, 38, options.types_inferred() ? 15 : 40);
  } else if (type.kind() == ColumnTypePB::FLOAT || type.kind() == ColumnTypePB::DECIMAL) {
    const int places = type.kind() == ColumnTypePB::FLOAT ? 38 : type.scale();
    plain = When(PlainDouble(number, places, 38) + " IS NOT NULL", TryCast(number, SqlType(type)));
  } else if (type.kind() == ColumnTypePB::DATE) {
    plain = PlainDate(value);
  } else if (type.kind() == ColumnTypePB::BOOLEAN) {
    plain = TryCast(value, "BOOLEAN");
  } else if (type.kind() == ColumnTypePB::TIMESTAMP) {
    plain = When(Matches(value, kIsoDay + std::string(kIsoTime)), TryCast(value, "TIMESTAMP"));
  }
  return "coalesce(" + plain + ", " + When(value + " IS NOT NULL", slow) + ")";
}

}  // namespace

std::string Matches(const std::string& value, const std::string& pattern) {
  return "regexp_full_match(" + value + ", " + QuoteLiteral(R"(\s*(?:)" + pattern + R"()\s*)") + ")";
}

std::string ParseText(const std::string& value, const ColumnTypePB& type, const CsvOptionsPB& options) {
  return PlainOr(ParseAnyForm(value, type, options), value, type, options);
}

std::string PresentText(const std::string& value, const CsvOptionsPB& options) {
  if (options.null_text().empty()) return value;
  return When("trim(" + value + ") <> " + QuoteLiteral(options.null_text()), value);
}

std::string ConvertText(const std::string& value, const std::string& file, const catalog::ColumnPB& column,
                        const CsvOptionsPB& options) {
  std::string present = PresentText(value, options);
  if (SqlType(column.type()) == "VARCHAR") return present;
  const std::string original = "nullif(trim(" + present + "), '')";
  const ColumnTypePB& type = column.type();
  return PlainOr(Fitted(ParseAnyForm(present, type, options), original, file, column, AdviceFor(type)), present, type,
                 options);
}

std::string AdviceFor(const ColumnTypePB& type) {
  if (type.kind() == ColumnTypePB::BOOLEAN) return "declare another type, or use the option null";
  const bool is_time = type.kind() == ColumnTypePB::DATE || type.kind() == ColumnTypePB::TIMESTAMP;
  return is_time ? "declare another type, or use the option date_format (as in '%d/%m/%Y') or null"
                 : "declare another type, or use the option decimal, thousands or null";
}

}  // namespace krpc::exec::files
