#pragma once

#include <gmock/gmock.h>
#include <google/protobuf/wrappers.pb.h>
#include <jni.h>
#include <krpc/jni/jvm.h>

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "paths.gen.h"
#include "support/checks.h"

namespace krpc::test {

using jni::Jvm;
using jni::JvmOptions;
using testing::HasSubstr;
using Text = google::protobuf::StringValue;
using TextMethod = jni::Method<Text, Text>;

Text TextOf(const std::string& value);

struct Ending {
  int status;  // As waitpid gives it.
  std::string output;

  // It exited with 0, and -Xcheck:jni had nothing to say.
  bool clean() const;
};

// Runs `body` in a forked child, which fails if a check in it does.
Ending RunInChild(const std::function<void()>& body);

// Replaces this process.
void Execute(std::vector<std::string> command);

// The tests' classes and -Xcheck:jni, without libhdfs.
JvmOptions TestOptions(const std::string& jvm_args = "");

// Gives the reply of a static method of a class in krpc.test, or the failure.
Result<Text> Call(const Jvm& jvm, const std::string& class_name, const char* method, const std::string& request = "");

// The same for a method of Probe, with a failure as its text.
std::string Probe(const Jvm& jvm, const char* method, const std::string& request = "");

JNIEnv* AttachedEnv(const Jvm& jvm);

// For suites that share one JVM with a small heap.
const Jvm& SharedJvm();

// For suites named Start*, whose tests each have a process.
class StartFixture : public testing::Test {
 protected:
  StartFixture();
  ~StartFixture() override;

  static void Set(const char* variable, const std::string& value) { setenv(variable, value.c_str(), 1); }

  // A Java home whose launcher is the shell script `script`.
  std::string FakeJava(const std::string& script) const;

  std::filesystem::path scratch_;
};

}  // namespace krpc::test
