#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "plan.h"

namespace krpc::jni::internal {

// Sets the variables that libhdfs and the JVM read as they start. Puts them back when it is destroyed, so that child
// processes get the user's own, and with them the locale, which the JVM sets for the whole process.
class StartEnvironment {
 public:
  explicit StartEnvironment(const Plan& plan);
  ~StartEnvironment();
  StartEnvironment(const StartEnvironment&) = delete;
  StartEnvironment& operator=(const StartEnvironment&) = delete;

 private:
  void Set(const char* name, const std::string& value);
  void SetForLibhdfs(const Plan& plan);

  std::string locale_;
  int options_file_ = -1;
  std::vector<std::pair<const char*, std::optional<std::string>>> saved_;
};

}  // namespace krpc::jni::internal
