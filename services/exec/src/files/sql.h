// Pieces of SQL that the formats share.
#pragma once

#include <krpc/catalog/objects.pb.h>

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace krpc::exec::files {

using Columns = std::vector<catalog::ColumnPB>;

std::string Join(const std::vector<std::string>& parts, std::string_view separator);

std::string Cast(const std::string& value, const std::string& type);
std::string TryCast(const std::string& value, const std::string& type);

// Of at least one.
std::string UnionAll(std::span<const std::string> selects);

// Gives `converted`, and fails the statement where that is NULL though `original` is not. `file` gives the file's path.
std::string Fitted(const std::string& converted, const std::string& original, const std::string& file,
                   const catalog::ColumnPB& column, const std::string& advice);

}  // namespace krpc::exec::files
