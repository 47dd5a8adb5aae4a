#include "duck/api.h"

#include <array>
#include <string>

namespace krpc::exec::duck {
namespace {

// A statement that cannot be prepared has only a message, so kinds are told by its first words.
constexpr std::array<std::pair<std::string_view, StatusCode>, 10> kErrorKinds = {{
    {"Conversion Error", StatusCode::kInvalidArgument},
    {"Out of Range Error", StatusCode::kInvalidArgument},
    {"Invalid Input Error", StatusCode::kInvalidArgument},
    {"Binder Error", StatusCode::kInvalidArgument},
    {"Parser Error", StatusCode::kInvalidArgument},
    {"Catalog Error", StatusCode::kInvalidArgument},
    {"Not implemented Error", StatusCode::kNotSupported},
    {"IO Error", StatusCode::kIOError},
    {"Permission Error", StatusCode::kNotAuthorized},
    {"INTERRUPT Error", StatusCode::kAborted},
}};

}  // namespace

Status ToStatus(const char* error) {
  std::string_view text = error != nullptr ? error : "DuckDB failed, and gave no reason";
  // The excerpt of the SQL comes last, with a caret under the place.
  if (text.ends_with('^')) text = text.substr(0, text.rfind("\n\nLINE "));
  // What follows the first line of these is for DuckDB's own users, such as advice to change a setting.
  if (text.starts_with("INTERNAL Error") ||
      text.find("scalar_subquery_error_on_multiple_rows") != std::string_view::npos) {
    text = text.substr(0, text.find('\n'));
  }
  for (const auto& [prefix, code] : kErrorKinds) {
    if (text.starts_with(prefix)) return {code, std::string(text)};
  }
  return Status::RuntimeError(std::string(text));
}

Status CheckLibraryVersion() {
  const std::string wanted = "v" + std::to_string(DUCKDB_API_VERSION_MAJOR) + "." +
                             std::to_string(DUCKDB_API_VERSION_MINOR) + "." + std::to_string(DUCKDB_API_VERSION_PATCH);
  const std::string loaded = duckdb_library_version();
  if (loaded == wanted) return Status::OK();
  return Status::IllegalState("this program needs DuckDB " + wanted + ", and its libduckdb.so is " + loaded);
}

}  // namespace krpc::exec::duck
