#include "duck/plain_text.h"

#include <charconv>
#include <chrono>
#include <cstdint>
#include <string_view>

#include "duck/api.h"

namespace krpc::exec {
namespace {

// Moves the digits at the start of `text` into `number`, and gives how many there were. Beyond 19, it wraps.
size_t TakeDigits(std::string_view& text, uint64_t& number) {
  size_t count = 0;
  for (; count < text.size() && text[count] >= '0' && text[count] <= '9'; ++count)
    number = 10 * number + (text[count] - '0');
  text.remove_prefix(count);
  return count;
}

bool TakeMark(std::string_view& text, char mark) {
  const bool found = text.starts_with(mark);
  text.remove_prefix(found ? 1 : 0);
  return found;
}

template <typename Number>
bool ReadNumber(std::string_view text, size_t most_places, Number& value) {
  std::string_view rest = text;
  const bool is_negative = TakeMark(rest, '-');
  const bool starts_with_zero = rest.starts_with('0');
  uint64_t digits = 0;
  const size_t whole = TakeDigits(rest, digits);
  const size_t places = most_places > 0 && TakeMark(rest, '.') ? TakeDigits(rest, digits) : 0;
  if (!rest.empty() || whole == 0 || (starts_with_zero && whole > 1) || places > most_places) return false;
  if (whole + places > 15) return std::from_chars(text.data(), text.data() + text.size(), value).ec == std::errc();
  // Both are exact, so their quotient is rounded once.
  Number scale = 1;
  for (size_t i = 0; i < places; ++i) scale *= 10;
  value = places > 0 ? static_cast<Number>(digits) / scale : static_cast<Number>(digits);
  value = is_negative ? -value : value;
  return true;
}

bool ReadDate(std::string_view text, size_t /*most_places*/, int32_t& days) {
  uint64_t year = 0;
  uint64_t month = 0;
  uint64_t day = 0;
  const bool is_iso = TakeDigits(text, year) == 4 && TakeMark(text, '-') && TakeDigits(text, month) == 2 &&
                      TakeMark(text, '-') && TakeDigits(text, day) == 2;
  const auto date = std::chrono::year(static_cast<int>(year)) / static_cast<int>(month) / static_cast<int>(day);
  if (!is_iso || !date.ok()) return false;
  days = static_cast<int32_t>(std::chrono::sys_days(date).time_since_epoch().count());
  return true;
}

template <typename Value, bool (*kRead)(std::string_view, size_t, Value&)>
void ReadAll(duckdb_function_info /*info*/, duckdb_data_chunk input, duckdb_vector output) {
  const auto data = [&](size_t column) { return duckdb_vector_get_data(duckdb_data_chunk_get_vector(input, column)); };
  const uint64_t* const present = duckdb_vector_get_validity(duckdb_data_chunk_get_vector(input, 0));
  const auto* const texts = static_cast<duckdb_string_t*>(data(0));
  const auto* const most_places = static_cast<uint32_t*>(data(1));
  const auto* const most_bytes = static_cast<uint32_t*>(data(2));
  auto* const values = static_cast<Value*>(duckdb_vector_get_data(output));
  for (size_t row = 0, rows = duckdb_data_chunk_get_size(input); row < rows; ++row) {
    const auto& text = texts[row].value;
    const uint32_t size = text.inlined.length;
    if ((present == nullptr || (present[row / 64] >> row % 64 & 1) != 0) && size <= *most_bytes &&
        kRead({size <= sizeof(text.inlined.inlined) ? text.inlined.inlined : text.pointer.ptr, size}, *most_places,
              values[row])) {
      continue;
    }
    duckdb_vector_ensure_validity_writable(output);
    duckdb_validity_set_row_invalid(duckdb_vector_get_validity(output), row);
  }
}

}  // namespace

Status RegisterPlainText(void* connection) {
  const auto add = [&](const char* name, duckdb_type result, duckdb_scalar_function_t body) {
    const duck::Owned<duckdb_scalar_function, duckdb_destroy_scalar_function> function(duckdb_create_scalar_function());
    duckdb_scalar_function_set_name(function.get(), name);
    for (const duckdb_type type : {DUCKDB_TYPE_VARCHAR, DUCKDB_TYPE_INTEGER, DUCKDB_TYPE_INTEGER}) {
      duckdb_scalar_function_add_parameter(function.get(), duck::LogicalType(duckdb_create_logical_type(type)).get());
    }
    duckdb_scalar_function_set_return_type(function.get(), duck::LogicalType(duckdb_create_logical_type(result)).get());
    duckdb_scalar_function_set_special_handling(function.get());  // It gives NULL for some text too.
    duckdb_scalar_function_set_function(function.get(), body);
    return duckdb_register_scalar_function(static_cast<duckdb_connection>(connection), function.get()) == DuckDBSuccess;
  };
  const bool added = add("krpc_bigint", DUCKDB_TYPE_BIGINT, ReadAll<int64_t, ReadNumber>) &&
                     add("krpc_double", DUCKDB_TYPE_DOUBLE, ReadAll<double, ReadNumber>) &&
                     add("krpc_date", DUCKDB_TYPE_DATE, ReadAll<int32_t, ReadDate>);
  return added ? Status::OK() : Status::RuntimeError("DuckDB refused to register a function");
}

}  // namespace krpc::exec
