#pragma once

#include <krpc/result.h>

#include <cstddef>
#include <string>
#include <string_view>

namespace krpc::cli {

// "-" is standard input. A file of more than `max_bytes` is a failure.
Result<std::string> ReadFile(const std::string& path, size_t max_bytes);

Status WriteFile(const std::string& path, std::string_view bytes);

// With the text of errno.
Status CannotRead(const std::string& name);
// For a text that no frame could carry. `subject` is as in "it has".
Status TooLong(const std::string& subject, size_t max_bytes);

}  // namespace krpc::cli
