#include "krpcd/java.h"

#include <krpc/catalog/class_path.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>

namespace krpc::daemon {
namespace {

// As one word of JvmOptions::jvm_args.
std::string OneJvmWord(const std::string& text) {
  std::string word = "'";
  for (const char letter : text) word += letter == '\'' ? std::string(R"('"'"')") : std::string(1, letter);
  return word + "' ";
}

}  // namespace

Result<jni::Jvm> StartJava(const DaemonOptions& options, const std::string& temp_dir) {
  std::string arguments;
  if (!temp_dir.empty()) {
    // The JVM would keep its counters in /tmp, whatever java.io.tmpdir says.
    arguments += OneJvmWord("-Djava.io.tmpdir=" + temp_dir) + "-XX:+PerfDisableSharedMem ";
  }
  if (options.jvm_debug_port) {
    arguments += "-agentlib:jdwp=transport=dt_socket,server=y,suspend=n,address=127.0.0.1:" +
                 std::to_string(*options.jvm_debug_port) + " ";
  }
  return jni::Jvm::Start({.class_path = {catalog::ClassPathBesideProgram()}, .jvm_args = arguments + options.jvm_args});
}

void ExitWithJava(int status) {
  // The socket for jstack, which cannot be put elsewhere, and which the JVM removes only at exit().
  unlink(("/tmp/.java_pid" + std::to_string(getpid())).c_str());
  std::fflush(nullptr);
  std::_Exit(status);
}

}  // namespace krpc::daemon
