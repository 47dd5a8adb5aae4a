// Hosts a Java virtual machine in this process. See docs/services/jni.md.
#pragma once

#include <krpc/clock.h>
#include <krpc/export.h>
#include <krpc/jni/java_class.h>
#include <krpc/result.h>

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

struct JavaVM_;  // The JavaVM of <jni.h>.

namespace krpc::jni {

struct JvmOptions {
  // Jars, folders of classes, and "folder/*" for all the jars in a folder. Each must exist. $CLASSPATH follows them,
  // and then the jars of the Hadoop that libhdfs belongs to.
  std::vector<std::string> class_path{};

  // As in "-Xmx2g '-Dname=two words'". These override $LIBHDFS_OPTS, which overrides $JAVA_TOOL_OPTIONS.
  std::string jvm_args{};

  // Java 17 or later. If empty, $JAVA_HOME, or else the `java` on $PATH.
  std::string java_home{};

  // The path of libhdfs.so. If empty, it is sought under $HADOOP_HOME, then under ../lib/krpc/hadoop from this
  // program's folder. If neither has it, JNI_CreateJavaVM creates the JVM.
  std::string libhdfs{};

  // A program with no use for Hadoop saves about 2 s and 80 MB by turning this off.
  bool use_libhdfs = true;

  // Long enough for a busy machine. Raise it if the JVM is to wait for a debugger.
  TimeLimit start_timeout = std::chrono::seconds(120);
};

struct JvmMetrics {
  int64_t heap_used_bytes = 0;  // G1 counts new objects by whole regions, so it may be 0 at first.
  int64_t heap_committed_bytes = 0;
  int64_t heap_max_bytes = 0;
  int64_t non_heap_used_bytes = 0;  // Classes and compiled code.
  int64_t collections = 0;          // Since the start, by all collectors.
  Duration collection_time{};
  int64_t threads = 0;  // With the C++ threads that have called Java and still live.
  int64_t peak_threads = 0;
};

// A handle on the process's one JVM, which runs until the process ends. Cheap to copy. Any thread may use it.
class KRPC_EXPORT Jvm {
 public:
  enum class Creator { kLibhdfs, kJni, kOther };

  // Creates the JVM, and logs how. libhdfs takes its settings from the environment, so this changes variables and the
  // locale while it runs: call it before starting threads that read them.
  static Result<Jvm> Start(const JvmOptions& options);

  // A JVM that something else created, such as the one that JNI_OnLoad is given.
  static Result<Jvm> Adopt(JavaVM_* vm);

  // Loads and initialises a class, named as in "com.example.Outer$Inner". Within JNI_OnLoad it is sought by the class
  // loader that is loading the library.
  Result<JavaClass> FindClass(std::string_view name) const;

  Result<JvmMetrics> Metrics() const;

  // What created the JVM: libhdfs, JNI_CreateJavaVM, or something else, after which it was adopted.
  Creator creator() const;

  // For what typed calls do not cover.
  JavaVM_* java_vm() const;

 private:
  explicit Jvm(const internal::Vm* vm) : vm_(vm) {}

  const internal::Vm* vm_;
};

}  // namespace krpc::jni
