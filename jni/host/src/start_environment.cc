#include "start_environment.h"

#include <langinfo.h>
#include <sys/mman.h>
#include <unistd.h>

#include <clocale>
#include <cstdlib>
#include <string_view>

namespace krpc::jni::internal {
namespace {

// True also if the locale that the variables name is not installed.
bool LocaleIsAscii() {
  const std::string current = std::setlocale(LC_ALL, nullptr);
  const bool ascii =
      std::setlocale(LC_ALL, "") == nullptr || std::string_view(nl_langinfo(CODESET)) == "ANSI_X3.4-1968";
  std::setlocale(LC_ALL, current.c_str());
  return ascii;
}

}  // namespace

StartEnvironment::StartEnvironment(const Plan& plan) : locale_(std::setlocale(LC_ALL, nullptr)) {
  // No option sets the encoding of file names.
  if (LocaleIsAscii()) Set("LC_ALL", "C.UTF-8");
  if (!plan.libhdfs.empty()) SetForLibhdfs(plan);
}

StartEnvironment::~StartEnvironment() {
  for (const auto& [name, value] : saved_) {
    if (value) {
      setenv(name, value->c_str(), /*replace=*/1);
    } else {
      unsetenv(name);
    }
  }
  std::setlocale(LC_ALL, locale_.c_str());
  if (options_file_ >= 0) close(options_file_);
}

void StartEnvironment::Set(const char* name, const std::string& value) {
  const char* old = std::getenv(name);
  saved_.emplace_back(name, old != nullptr ? std::optional<std::string>(old) : std::nullopt);
  setenv(name, value.c_str(), /*replace=*/1);
}

void StartEnvironment::SetForLibhdfs(const Plan& plan) {
  std::string plain = Variable("LIBHDFS_OPTS");
  // libhdfs splits at every space. From the first option that has one, they go in a file that the JVM reads.
  std::string quoted;
  for (const Argument& argument : plan.arguments) {
    if (argument.source != Source::kDefaults && argument.source != Source::kJvmArgs) continue;
    if (quoted.empty() && argument.text.find(' ') == std::string::npos) {
      plain += " " + argument.text;
    } else {
      quoted += QuotedForJvm(argument.text) + " ";
    }
  }
  if (!quoted.empty()) {
    options_file_ = memfd_create("jvm-options", MFD_CLOEXEC);
    const bool written = write(options_file_, quoted.data(), quoted.size()) == std::ssize(quoted);
    // If it was not, the JVM refuses to start, which is better than starting without them.
    plain += " -XX:VMOptionsFile=/proc/self/fd/" + (written ? std::to_string(options_file_) : "not-written");
  }
  Set("CLASSPATH", plan.class_path);
  Set("LIBHDFS_OPTS", plain);
}

}  // namespace krpc::jni::internal
