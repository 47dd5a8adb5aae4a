#include "arguments.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>
#include <optional>

#include "base/text.h"

namespace krpc::jni::internal {
namespace {

struct Default {
  const char* text;
  const char* setting;  // An option that contains this is the user's own choice.
};

constexpr std::array kDefaults = {
    // glog's thread-local buffer overflows the small stack of the thread that waits for child processes, and Hadoop
    // then waits for ever on a shell that has exited.
    Default{"-Djdk.lang.processReaperUseDefaultStackSize=true", "processReaperUseDefaultStackSize"},
    // Leaves SIGTERM, SIGINT, SIGHUP and SIGQUIT to the host.
    Default{"-Xrs", "ReduceSignalUsage"},
};

const char* NameOf(Source source) {
  constexpr std::array kNames = {"JAVA_TOOL_OPTIONS", "LIBHDFS_OPTS", "default", "jvm_args", "_JAVA_OPTIONS"};
  return kNames[static_cast<size_t>(source)];
}

// As the JVM splits its variables. Nothing if a quote is left open.
std::optional<std::vector<std::string>> SplitWithQuotes(std::string_view text) {
  std::string words;
  char quote = 0;
  for (const char letter : text) {
    if (quote == 0 && (letter == '"' || letter == '\'')) {
      quote = letter;
    } else if (letter == quote) {
      quote = 0;
    } else {
      words += quote == 0 && std::strchr(" \t\n\v\f\r", letter) != nullptr ? '\0' : letter;
    }
  }
  if (quote != 0) return std::nullopt;
  return Split(words, '\0');
}

std::string WithoutSecret(const std::string& text) {
  size_t secret = std::string::npos;
  for (const char* word : {"password", "secret", "token", "credential", ".key"}) {
    if (const char* found = strcasestr(text.c_str(), word)) {
      secret = std::min(secret, text.find('=', found - text.c_str()));
    }
  }
  return secret == std::string::npos ? text : text.substr(0, secret) + "=<redacted>";
}

Status Append(Source source, std::string_view text, std::vector<Argument>* arguments) {
  // libhdfs knows no quotes or tabs.
  const auto words = source == Source::kLibhdfsOpts ? Split(text, ' ') : SplitWithQuotes(text);
  if (!words) return Status::InvalidArgument(std::string(NameOf(source)) + " has a quote that is not closed");
  for (const std::string& word : *words) {
    const Argument argument = {word, source};
    if (!word.starts_with('-')) {
      return Status::InvalidArgument(Describe({argument}) + " is not a JVM option, which starts with a dash");
    }
    if (word.starts_with("-Djava.class.path=")) {
      return Status::InvalidArgument(Describe({argument}) + " would replace the class path: add to CLASSPATH instead");
    }
    arguments->push_back(argument);
  }
  return Status::OK();
}

}  // namespace

Result<std::vector<Argument>> GatherArguments(std::string_view jvm_args) {
  std::vector<Argument> arguments;
  for (const Source source : {Source::kJavaToolOptions, Source::kLibhdfsOpts, Source::kJavaOptions}) {
    KRPC_RETURN_IF_ERROR(Append(source, Variable(NameOf(source)), &arguments));
  }
  KRPC_RETURN_IF_ERROR(Append(Source::kJvmArgs, jvm_args, &arguments));
  for (const Default& fallback : kDefaults) {
    const auto chooses = [&](const Argument& given) { return given.text.find(fallback.setting) != std::string::npos; };
    if (std::ranges::none_of(arguments, chooses)) arguments.push_back({fallback.text, Source::kDefaults});
  }
  std::ranges::stable_sort(arguments, {}, &Argument::source);
  return arguments;
}

std::string Describe(const std::vector<Argument>& arguments) {
  std::string text;
  for (const Argument& argument : arguments) {
    if (!text.empty()) text += ", ";
    text += krpc::internal::Quoted(WithoutSecret(argument.text)) + " (" + NameOf(argument.source) + ")";
  }
  return text;
}

std::string QuotedForJvm(std::string_view text) {
  std::string quoted = "'";
  for (const char letter : text) quoted += letter == '\'' ? std::string(R"('"'"')") : std::string(1, letter);
  return quoted + "'";
}

std::string Variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

std::vector<std::string> Split(std::string_view text, char separator) {
  std::vector<std::string> pieces;
  while (!text.empty()) {
    const size_t size = std::min(text.find(separator), text.size());
    if (size > 0) pieces.emplace_back(text.substr(0, size));
    text.remove_prefix(std::min(size + 1, text.size()));
  }
  return pieces;
}

}  // namespace krpc::jni::internal
