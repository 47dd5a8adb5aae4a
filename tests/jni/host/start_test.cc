// Both ways of creating the JVM take the same options.
#include <clocale>

#include "support.h"

namespace krpc::test {
namespace {

class StartTest : public StartFixture {
 protected:
  // One start checks all this, because libhdfs takes seconds.
  void CheckOptions(bool use_libhdfs) {
    const std::string tool_options = "-Xmx100m -Da=tool -Db=tool -Dc=tool -Dd=tool '-Dquoted=two words'";
    const std::string libhdfs_opts = "-Xmx90m  -Db=libhdfs -Dc=libhdfs -Dd=libhdfs -Dplain='a\tb'";
    Set("JAVA_TOOL_OPTIONS", tool_options);
    Set("LIBHDFS_OPTS", libhdfs_opts);
    Set("_JAVA_OPTIONS", "-Dd=last");
    Set("JDK_JAVA_OPTIONS", "-Dignored=no --no-such-option");
    Set("LC_ALL", "C");
    std::filesystem::copy(kProtobufJar, scratch_ / "protobuf.jar");
    const std::string class_path = "/no/such/folder/*:" + (scratch_ / "*.jar").string();
    Set("CLASSPATH", class_path);
    JvmOptions options = TestOptions(R"(-Xmx64m -De=1 -De="it's 2" -Dc=args -Dd=args -Dmy.password=hunter2)");
    options.class_path.pop_back();
    options.use_libhdfs = use_libhdfs;

    testing::internal::CaptureStderr();
    const Result<Jvm> jvm = Jvm::Start(options);
    log_ = testing::internal::GetCapturedStderr();
    ASSERT_TRUE(Succeeded(jvm)) << log_;
    EXPECT_EQ(jvm->creator(), use_libhdfs ? Jvm::Creator::kLibhdfs : Jvm::Creator::kJni);

    const std::vector<std::pair<std::string, std::string>> properties = {
        {"a", "tool"},       {"b", "libhdfs"},    {"c", "args"},
        {"d", "last"},       {"e", "it's 2"},     {"quoted", "two words"},
        {"plain", "'a\tb'"}, {"ignored", "null"}, {"my.password", "hunter2"}};
    for (const auto& [name, value] : properties) EXPECT_EQ(Probe(*jvm, "property", name), value) << name;
    EXPECT_NEAR(jvm->Metrics()->heap_max_bytes, 64 << 20, 4 << 20);
    EXPECT_THAT(log_, testing::ContainsRegex(R"("-Xmx100m" \(JAVA_TOOL_OPTIONS\).*"-Xmx90m" \(LIBHDFS_OPTS\).*)"
                                             R"("-Xrs" \(default\).*"-Xmx64m" \(jvm_args\))"));
    EXPECT_THAT(log_, HasSubstr("-Dmy.password=<redacted>"));
    EXPECT_THAT(log_, testing::Not(HasSubstr("hunter2")));

    EXPECT_EQ(Probe(*jvm, "createFile", scratch_ / "é😀"), "UTF-8");
    EXPECT_TRUE(std::filesystem::exists(scratch_ / "é😀"));

    EXPECT_EQ(std::getenv("JAVA_TOOL_OPTIONS"), tool_options);
    EXPECT_EQ(std::getenv("LIBHDFS_OPTS"), libhdfs_opts);
    EXPECT_EQ(std::getenv("CLASSPATH"), class_path);
    EXPECT_STREQ(std::getenv("_JAVA_OPTIONS"), "-Dd=last");
    EXPECT_STREQ(std::getenv("LC_ALL"), "C");
    EXPECT_STREQ(std::setlocale(LC_ALL, nullptr), "C");

    EXPECT_TRUE(Failed(Jvm::Start(options), StatusCode::kIllegalState, "one try"));
    EXPECT_EQ(Jvm::Adopt(jvm->java_vm())->creator(), jvm->creator());
  }

  std::string log_;
};

TEST_F(StartTest, ThroughLibhdfs) {
  Set("HADOOP_HOME", kHadoopHome);
  CheckOptions(/*use_libhdfs=*/true);
  EXPECT_THAT(log_, HasSubstr("through libhdfs, \"" + std::string(kHadoopHome)));
}

TEST_F(StartTest, ThroughJni) {
  CheckOptions(/*use_libhdfs=*/false);
  EXPECT_THAT(log_, HasSubstr("through JNI_CreateJavaVM"));
}

TEST_F(StartTest, FindsJavaOnThePathAndLetsTheUserOverruleADefault) {
  std::filesystem::create_symlink(std::string(kJavaHome) + "/bin/java", scratch_ / "java");
  unsetenv("JAVA_HOME");
  Set("PATH", "/no/such/folder:" + scratch_.string());
  Set("JAVA_TOOL_OPTIONS", "-Djdk.lang.processReaperUseDefaultStackSize=false");
  JvmOptions options = TestOptions();
  options.java_home.clear();
  EXPECT_EQ(Probe(*Jvm::Start(options), "property", "jdk.lang.processReaperUseDefaultStackSize"), "false");
}

TEST_F(StartTest, OnlyTheRealJvmWaitsForADebuggerAndOnlyUntilTheTimeOut) {
  JvmOptions options = TestOptions();
  // Without -Xcheck:jni, which complains of the agent.
  options.jvm_args =
      "-XX:-UsePerfData -XX:+DisableAttachMechanism -agentlib:jdwp=transport=dt_socket,server=y,address=127.0.0.1:0";
  options.start_timeout = std::chrono::seconds(6);  // The trial JVM must fit in it, on a busy machine too.
  EXPECT_TRUE(Failed(Jvm::Start(options), StatusCode::kTimedOut, "the JVM did not start within start_timeout"));
}

}  // namespace
}  // namespace krpc::test
