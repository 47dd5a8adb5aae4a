#include "plan.h"

#include <glog/logging.h>

#include <filesystem>

#include "base/text.h"
#include "class_path.h"

namespace krpc::jni::internal {
namespace {

namespace fs = std::filesystem;
using krpc::internal::Quoted;

bool IsFile(const fs::path& path) {
  std::error_code error;
  return fs::is_regular_file(path, error);
}

// The folder above that of the real file. Empty if there is no such file.
fs::path PrefixOf(const fs::path& program) {
  std::error_code error;
  return fs::canonical(program, error).parent_path().parent_path();
}

Status FindJava(const JvmOptions& options, Plan* plan) {
  fs::path home = options.java_home;
  const char* source = "java_home";
  if (home.empty()) {
    home = Variable("JAVA_HOME");
    source = "JAVA_HOME";
  }
  for (const std::string& folder : Split(Variable("PATH"), ':')) {
    if (!home.empty()) break;
    home = PrefixOf(fs::path(folder) / "java");
    source = "the java on PATH";
  }
  if (home.empty()) {
    return Status::NotFound(
        "there is no Java: JAVA_HOME is not set and no java is on PATH. Install Java 17 (on Debian: "
        "openjdk-17-jre-headless)");
  }
  for (const char* file : {"bin/java", "lib/server/libjvm.so"}) {
    if (IsFile(home / file)) continue;
    return Status::NotFound(Quoted(home.string()) + ", from " + source + ", is not Java 17 or later: it has no " +
                            file);
  }
  plan->java = home / "bin/java";
  plan->libjvm = home / "lib/server/libjvm.so";
  return Status::OK();
}

Status FindLibhdfs(const JvmOptions& options, Plan* plan) {
  constexpr const char* kWithinHadoop = "lib/native/libhdfs.so";
  if (!options.libhdfs.empty()) {
    if (!IsFile(options.libhdfs)) return Status::NotFound("there is no libhdfs at " + Quoted(options.libhdfs));
    std::error_code error;
    plan->libhdfs = fs::absolute(options.libhdfs, error);
    return Status::OK();
  }
  if (const fs::path home = Variable("HADOOP_HOME"); !home.empty()) {
    if (IsFile(home / kWithinHadoop)) {
      plan->libhdfs = home / kWithinHadoop;
      return Status::OK();
    }
    LOG(WARNING) << "HADOOP_HOME is " << Quoted(home.string()) << ", which has no " << kWithinHadoop;
  }
  const fs::path prefix = PrefixOf("/proc/self/exe");
  if (const fs::path ours = prefix / "lib/krpc/hadoop" / kWithinHadoop; !prefix.empty() && IsFile(ours)) {
    plan->libhdfs = ours;
    plan->libhdfs_is_ours = true;
  }
  return Status::OK();
}

// The configuration and jars of the Hadoop that `libhdfs` is part of, if it is part of one.
void AddHadoop(const fs::path& libhdfs, std::vector<std::string>* class_path) {
  const std::string configuration = Variable("HADOOP_CONF_DIR");
  if (!configuration.empty()) class_path->push_back(configuration);
  if (!libhdfs.parent_path().string().ends_with("lib/native")) return;
  const fs::path home = libhdfs.parent_path().parent_path().parent_path();
  if (configuration.empty()) class_path->push_back(home / "etc/hadoop");
  for (const char* jars : {"common/lib/*", "common/*", "hdfs/lib/*", "hdfs/*"}) {
    class_path->push_back(home / "share/hadoop" / jars);
  }
}

}  // namespace

Result<Plan> MakePlan(const JvmOptions& options) {
  Plan plan;
  KRPC_RETURN_IF_ERROR(FindJava(options, &plan));
  if (options.use_libhdfs) KRPC_RETURN_IF_ERROR(FindLibhdfs(options, &plan));

  Result<std::vector<Argument>> arguments = GatherArguments(options.jvm_args);
  KRPC_RETURN_IF_ERROR(arguments.status());
  plan.arguments = *std::move(arguments);

  std::vector<std::string> inherited = Split(Variable("CLASSPATH"), ':');
  if (!plan.libhdfs.empty()) AddHadoop(plan.libhdfs, &inherited);
  const Result<std::vector<std::string>> class_path = ExpandClassPath(options.class_path, inherited);
  KRPC_RETURN_IF_ERROR(class_path.status());
  if (!plan.libhdfs.empty()) KRPC_RETURN_IF_ERROR(CheckClassesOfLibhdfs(*class_path));
  for (const std::string& entry : *class_path) plan.class_path.append(plan.class_path.empty() ? "" : ":").append(entry);
  // To Java, an empty class path means the working folder.
  if (plan.class_path.empty()) plan.class_path = "/dev/null";
  return plan;
}

}  // namespace krpc::jni::internal
