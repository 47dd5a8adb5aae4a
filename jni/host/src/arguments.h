// The JVM's options, from each place that can give them.
#pragma once

#include <krpc/result.h>

#include <string>
#include <string_view>
#include <vector>

namespace krpc::jni::internal {

// In rising order of precedence. The JVM itself reads the first and the last.
enum class Source { kJavaToolOptions, kLibhdfsOpts, kDefaults, kJvmArgs, kJavaOptions };

struct Argument {
  std::string text;
  Source source;
};

// In the order that the JVM will see them. Our defaults are left out where the user has chosen.
Result<std::vector<Argument>> GatherArguments(std::string_view jvm_args);

// As in `"-Xmx1g" (jvm_args)`, without the values of passwords.
std::string Describe(const std::vector<Argument>& arguments);

// Quotes `text` for a variable that the JVM splits.
std::string QuotedForJvm(std::string_view text);

// Empty if it is not set.
std::string Variable(const char* name);

// The pieces that are not empty.
std::vector<std::string> Split(std::string_view text, char separator);

}  // namespace krpc::jni::internal
