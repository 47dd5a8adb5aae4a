#include "support.h"

#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <fstream>

namespace krpc::test {

Text TextOf(const std::string& value) {
  Text text;
  text.set_value(value);
  return text;
}

bool Ending::clean() const {
  for (const char* complaint : {"WARNING in native method", "WARNING: JNI", "Warning: ", "FATAL ERROR"}) {
    if (output.find(complaint) != std::string::npos) return false;
  }
  return status == 0;
}

Ending RunInChild(const std::function<void()>& body) {
  std::FILE* output = std::tmpfile();
  std::fflush(nullptr);
  const pid_t child = output != nullptr ? fork() : -1;
  if (child < 0) return {-1, "cannot start a child"};
  if (child == 0) {
    dup2(fileno(output), STDOUT_FILENO);
    dup2(fileno(output), STDERR_FILENO);
    alarm(std::getenv("KRPC_FAILING_CALLS") != nullptr ? 800 : 200);
    body();
    std::fflush(nullptr);
    _exit(testing::UnitTest::GetInstance()->Failed() ? 1 : 0);  // A JVM fails the leak check at exit.
  }
  Ending ending = {-1};
  waitpid(child, &ending.status, 0);
  EXPECT_EQ(std::fseek(output, 0, SEEK_SET), 0);
  for (int byte = 0; (byte = std::fgetc(output)) != EOF;) ending.output += static_cast<char>(byte);
  std::fclose(output);
  return ending;
}

void Execute(std::vector<std::string> command) {
  std::vector<char*> words(command.size() + 1);
  for (size_t i = 0; i < command.size(); ++i) words[i] = command[i].data();
  execv(words[0], words.data());
  ADD_FAILURE() << "cannot run " << command[0];
}

JvmOptions TestOptions(const std::string& jvm_args) {
  return {.class_path = {std::string(kTestFolder) + "/jars/*", kProtobufJar},
          .jvm_args = "-Xcheck:jni -XX:-UsePerfData -XX:+DisableAttachMechanism " + jvm_args,
          .java_home = kJavaHome,
          .use_libhdfs = false};
}

Result<Text> Call(const Jvm& jvm, const std::string& class_name, const char* method, const std::string& request) {
  const Result<jni::JavaClass> type = jvm.FindClass("krpc.test." + class_name);
  KRPC_RETURN_IF_ERROR(type.status());
  TextMethod bound;
  KRPC_RETURN_IF_ERROR(type->Bind({{method, &bound}}));
  return bound(TextOf(request));
}

std::string Probe(const Jvm& jvm, const char* method, const std::string& request) {
  const Result<Text> reply = Call(jvm, "Probe", method, request);
  return reply.ok() ? reply->value() : reply.status().ToString();
}

JNIEnv* AttachedEnv(const Jvm& jvm) {
  void* env = nullptr;
  EXPECT_EQ(jvm.java_vm()->GetEnv(&env, JNI_VERSION_1_8), JNI_OK);
  return static_cast<JNIEnv*>(env);
}

const Jvm& SharedJvm() {
  static const Jvm jvm = Jvm::Start(TestOptions("-Xmx32m")).value();
  return jvm;
}

StartFixture::StartFixture() {
  std::string pattern = testing::TempDir() + "krpc jni XXXXXX";
  scratch_ = mkdtemp(pattern.data());
}

StartFixture::~StartFixture() { std::filesystem::remove_all(scratch_); }

std::string StartFixture::FakeJava(const std::string& script) const {
  const std::filesystem::path home = scratch_ / "java";
  std::filesystem::create_directories(home / "bin");
  std::filesystem::create_directories(home / "lib/server");
  std::ofstream(home / "lib/server/libjvm.so") << "not a library";
  std::ofstream(home / "bin/java") << "#!/bin/sh\n" << script << '\n';
  std::filesystem::permissions(home / "bin/java", std::filesystem::perms::owner_all);
  return home;
}

}  // namespace krpc::test
