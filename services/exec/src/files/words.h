// Names in files, and the wording of errors about files.
#pragma once

#include <krpc/status.h>

#include <string>
#include <string_view>

namespace krpc::exec::files {

// A name in a file as a column's name: in lower case, and with single spaces, none at either end.
std::string ColumnName(std::string_view text);

// Equal for the spellings that name one column.
std::string NameKey(std::string_view text);

// A user's text in quotes, cut short, and with no control character.
std::string Shown(std::string_view text);

Status FileError(std::string_view path, std::string_view cause);
Status AccessError(const std::string& verb, std::string_view path, int error_number);

}  // namespace krpc::exec::files
