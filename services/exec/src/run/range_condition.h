#pragma once

#include <krpc/catalog/objects.pb.h>
#include <krpc/exchange/runtime_filter.h>

#include <optional>
#include <string>

namespace krpc::exec {

// A min-max filter as a condition on the expression `key`, with literals, by which DuckDB skips row groups.
// Gives nothing for a filter that cannot safely be written so.
std::optional<std::string> RangeCondition(const exchange::RuntimeFilter& filter, const catalog::ColumnTypePB& type,
                                          const std::string& key);

}  // namespace krpc::exec
