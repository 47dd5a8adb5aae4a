// The real libhdfs.
#include <dlfcn.h>

#include <fstream>
#include <thread>

#include "support.h"

namespace krpc::test {
namespace {

class StartLibhdfsTest : public StartFixture {
 protected:
  // A libhdfs that is part of no Hadoop installation, with all its jars but one.
  JvmOptions Without(const std::string& jar) {
    const std::filesystem::path home = kHadoopHome;
    JvmOptions options = TestOptions();
    options.use_libhdfs = true;
    options.libhdfs = scratch_ / "libhdfs.so";
    std::filesystem::copy(home / "lib/native/libhdfs.so", options.libhdfs,
                          std::filesystem::copy_options::skip_existing);
    for (const auto& file : std::filesystem::directory_iterator(home / "share/hadoop/common")) {
      if (!file.path().filename().string().starts_with(jar)) options.class_path.push_back(file.path());
    }
    return options;
  }
};

TEST_F(StartLibhdfsTest, NamesAMissingJarBeforeLibhdfsCanCrash) {
  // hadoop-client-runtime has a shaded copy of the first, which will not do.
  for (const std::string jar : {"commons-lang3", "slf4j-api", "hadoop-client-api", "hadoop-client-runtime"}) {
    EXPECT_TRUE(Failed(Jvm::Start(Without(jar)), StatusCode::kNotFound, "not on the class path: " + jar));
  }
  EXPECT_TRUE(
      Failed(Jvm::Start({.java_home = kJavaHome, .libhdfs = "/absent.so"}), StatusCode::kNotFound, "absent.so"));
}

TEST_F(StartLibhdfsTest, NamesAMalformedConfigurationBeforeLibhdfsCanCrash) {
  std::ofstream(scratch_ / "core-site.xml") << "<configuration><broken";
  Set("HADOOP_CONF_DIR", scratch_);
  const Status status = Jvm::Start(Without("nothing")).status();
  EXPECT_TRUE(Failed(status, StatusCode::kInvalidArgument, "Hadoop cannot load its configuration"));
  EXPECT_THAT(status.message(), HasSubstr("core-site.xml"));
}

TEST_F(StartLibhdfsTest, AFailureThatLeavesAJvmIsExplainedAndNeverRetried) {
  std::ofstream(scratch_ / "core-site.xml") << "<configuration><property><name>hadoop.security.authentication</name>"
                                               "<value>palmistry</value></property></configuration>";
  Set("HADOOP_CONF_DIR", scratch_);
  const JvmOptions options = Without("nothing");
  const Status status = Jvm::Start(options).status();
  EXPECT_TRUE(Failed(status, StatusCode::kRuntimeError, "libhdfs could not start: "));
  EXPECT_THAT(status.message(), testing::ContainsRegex("palmistry|PALMISTRY"));
  EXPECT_TRUE(Failed(Jvm::Start(options), StatusCode::kIllegalState, "one try"));
}

TEST_F(StartLibhdfsTest, NamesALibraryThatIsNotLibhdfs) {
  JvmOptions options = Without("nothing");
  options.libhdfs = std::string(kJavaHome) + "/lib/libjli.so";
  EXPECT_TRUE(Failed(Jvm::Start(options), StatusCode::kIOError, "hdfsConnect"));
}

TEST_F(StartLibhdfsTest, SharesTheJvmAndItsThreadsWithOtherUsersOfLibhdfs) {
  Set("HADOOP_HOME", scratch_);  // It has no libhdfs, so the installed one is used.
  JvmOptions options = TestOptions();
  options.use_libhdfs = true;
  const Jvm jvm = Jvm::Start(options).value();
  ASSERT_EQ(jvm.creator(), Jvm::Creator::kLibhdfs);
  EXPECT_EQ(std::getenv("CLASSPATH"), nullptr);
  EXPECT_EQ(Probe(jvm, "openFileSystems"), "1");

  const auto get_setting = reinterpret_cast<int (*)(const char*, int32_t*)>(dlsym(RTLD_DEFAULT, "hdfsConfGetInt"));
  const auto use_libhdfs = [&] {
    int32_t value = 0;
    EXPECT_EQ(get_setting("io.file.buffer.size", &value), 0);
    EXPECT_EQ(value, 4096);
  };
  // Each detaches the thread when it ends.
  const int64_t threads = jvm.Metrics()->threads;
  std::jthread([&] {
    use_libhdfs();
    EXPECT_EQ(Probe(jvm, "thread"), "daemon false, loader true");
  }).join();
  std::jthread([&] {
    EXPECT_EQ(Probe(jvm, "thread"), "daemon true, loader true");
    use_libhdfs();
  }).join();
  EXPECT_LE(jvm.Metrics()->threads, threads);
}

}  // namespace
}  // namespace krpc::test
