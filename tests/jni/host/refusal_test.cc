// What is wrong with a start is named, and the process lives on.
#include "support.h"

namespace krpc::test {
namespace {

using StartRefusalTest = StartFixture;

TEST_F(StartRefusalTest, NamesABadOptionAndAllowsAnotherTry) {
  const std::vector<std::pair<std::string, std::string>> complaints = {
      {"-XX:+NoSuchOption", "Unrecognized VM option"},
      {"-server", "Unrecognized option"},  // The launcher would take it.
      {"-Xmx12q", "Invalid maximum heap size"},
      // Each of these makes a JVM call exit().
      {"-Xmx1k", "Too small maximum heap"},
      {"-Xms1g", "larger value than the maximum heap size"},
      {"-agentlib:absent", "Could not find agent library"},
      {"-javaagent:/absent.jar", "Error opening zip file"},
      {"-Xlog:help", "-Xlog Usage"},
  };
  for (const auto& [option, complaint] : complaints) {
    const Status status = Jvm::Start(TestOptions("-Xmx64m " + option + " -Dfine=1")).status();
    EXPECT_TRUE(Failed(status, StatusCode::kInvalidArgument, "start with \"" + option + "\" (jvm_args): "));
    EXPECT_THAT(status.message(), HasSubstr(complaint));
  }
  EXPECT_TRUE(Failed(Jvm::Start(TestOptions("-Xbad1 -Xbad2")), StatusCode::kInvalidArgument,
                     R"("-Xbad1" (jvm_args), "-Xbad2" (jvm_args))"));
  EXPECT_TRUE(Succeeded(Jvm::Start(TestOptions("-Xmx1k -Xmx64m"))));
}

TEST_F(StartRefusalTest, NamesTheVariableOfABadOption) {
  JvmOptions options = TestOptions();
  options.use_libhdfs = true;
  for (const std::string variable : {"LIBHDFS_OPTS", "JAVA_TOOL_OPTIONS", "_JAVA_OPTIONS"}) {
    Set(variable.c_str(), "-Xunknown");
    EXPECT_TRUE(Failed(Jvm::Start(options), StatusCode::kInvalidArgument, "\"-Xunknown\" (" + variable + ")"));
    unsetenv(variable.c_str());
  }
  Set("LIBHDFS_OPTS", "-Dname='two words'");
  EXPECT_TRUE(Failed(Jvm::Start(options), StatusCode::kInvalidArgument, "(LIBHDFS_OPTS) is not a JVM option"));
}

TEST_F(StartRefusalTest, NamesBadArgumentsAndMissingJars) {
  EXPECT_TRUE(Failed(Jvm::Start(TestOptions("'-Dopen")), StatusCode::kInvalidArgument, "jvm_args has a quote"));
  EXPECT_TRUE(Failed(Jvm::Start(TestOptions("-Djava.class.path=x")), StatusCode::kInvalidArgument, "CLASSPATH"));
  JvmOptions options = TestOptions();
  for (const std::string entry : {scratch_ / "absent.jar", scratch_ / "*"}) {
    options.class_path = {entry};
    EXPECT_TRUE(Failed(Jvm::Start(options), StatusCode::kNotFound, entry));
  }
  std::filesystem::create_directory(scratch_ / "a:b");
  options.class_path = {scratch_ / "a:b"};
  EXPECT_TRUE(Failed(Jvm::Start(options), StatusCode::kInvalidArgument, "colon"));
  EXPECT_TRUE(Failed(Jvm::Adopt(nullptr), StatusCode::kInvalidArgument, "null"));
}

TEST_F(StartRefusalTest, SaysThatThereIsNoJava) {
  Set("JAVA_HOME", scratch_);
  EXPECT_TRUE(Failed(Jvm::Start({}), StatusCode::kNotFound, "from JAVA_HOME, is not Java 17 or later"));
  unsetenv("JAVA_HOME");
  Set("PATH", scratch_);
  EXPECT_TRUE(Failed(Jvm::Start({}), StatusCode::kNotFound, "there is no Java"));
}

TEST_F(StartRefusalTest, NamesAJavaThatWillNotDo) {
  const auto start = [this](const std::string& script, Duration timeout = Duration::max()) {
    return Jvm::Start({.java_home = FakeJava(script), .start_timeout = timeout});
  };
  const std::string version = "echo '    java.specification.version = '";
  EXPECT_TRUE(Failed(start(version + "1.8"), StatusCode::kNotSupported, "is Java 8, but 17 or later is needed"));
  EXPECT_TRUE(Failed(start(version + "11"), StatusCode::kNotSupported, "is Java 11"));
  EXPECT_TRUE(Failed(start(version + "23"), StatusCode::kNotSupported, "is Java 23, but the Hadoop"));
  EXPECT_TRUE(Failed(start(version + "17"), StatusCode::kIOError, "libjvm.so"));
  EXPECT_TRUE(Failed(start("exit 1"), StatusCode::kInvalidArgument, "exits without a word"));
  EXPECT_TRUE(Failed(start("exec sleep 600", std::chrono::milliseconds(100)), StatusCode::kTimedOut, "trial"));
}

}  // namespace
}  // namespace krpc::test
