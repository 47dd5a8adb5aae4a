// The JVM beside the rest of a process: glog, signals and children.
#include <glog/logging.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>

#include "support.h"

namespace krpc::test {
namespace {

// Without background compilation, Probe.hitNulls is sure to run compiled code.
void SurviveNullChecks(bool install_handler_late) {
  const Jvm jvm = Jvm::Start(TestOptions("-Xbatch")).value();
  if (install_handler_late) google::InstallFailureSignalHandler();
  EXPECT_EQ(Probe(jvm, "hitNulls"), "10");
}

void ForbidCoreFiles() {
  const rlimit none = {0, 0};
  setrlimit(RLIMIT_CORE, &none);
}

TEST(StartProcessTest, JavaCanWaitForChildrenThoughGlogIsLinked) {
  const Jvm jvm = Jvm::Start(TestOptions()).value();
  EXPECT_EQ(Probe(jvm, "property", "jdk.lang.processReaperUseDefaultStackSize"), "true");
  for (int i = 0; i < 20; ++i) EXPECT_EQ(Probe(jvm, "runShell", "exit 3"), "3");
}

TEST(StartProcessTest, GlogsHandlerIfInstalledFirstSeesOnlyRealCrashes) {
  ForbidCoreFiles();
  const Ending ending = RunInChild([] {
    google::InstallFailureSignalHandler();
    SurviveNullChecks(/*install_handler_late=*/false);
    if (testing::Test::HasFailure()) return;
    LOG(INFO) << "Java has survived";
    *static_cast<volatile char*>(mmap(nullptr, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)) = 1;
  });
  EXPECT_THAT(ending.output, testing::ContainsRegex("Java has survived.*SIGSEGV .* stack trace"));
  EXPECT_NE(ending.status, 0);
}

TEST(StartProcessTest, GlogsHandlerIfInstalledLateNeedsLibjsig) {
  const std::string libjsig = std::string(kJavaHome) + "/lib/libjsig.so";
  if (const char* preloaded = std::getenv("LD_PRELOAD"); preloaded != nullptr && preloaded == libjsig) {
    return SurviveNullChecks(/*install_handler_late=*/true);
  }
  ForbidCoreFiles();
  const Ending without = RunInChild([] { SurviveNullChecks(/*install_handler_late=*/true); });
  EXPECT_TRUE(WIFSIGNALED(without.status)) << without.output;

  const Ending with = RunInChild([&] {
    setenv("LD_PRELOAD", libjsig.c_str(), 1);
    setenv("ASAN_OPTIONS", "verify_asan_link_order=0:handle_segv=0:handle_sigbus=0:handle_sigfpe=0", 1);
    Execute({"/proc/self/exe", "--gtest_filter=*.GlogsHandlerIfInstalledLateNeedsLibjsig"});
  });
  EXPECT_TRUE(with.clean()) << with.output;
}

TEST(StartProcessTest, TheHostKeepsItsSignals) {
  constexpr std::array kSignals = {SIGTERM, SIGINT, SIGHUP, SIGQUIT};
  sigset_t awaited;
  sigemptyset(&awaited);
  for (const int number : kSignals) sigaddset(&awaited, number);
  pthread_sigmask(SIG_BLOCK, &awaited, nullptr);
  std::signal(SIGPIPE, SIG_IGN);
  const Jvm jvm = Jvm::Start(TestOptions()).value();
  EXPECT_EQ(Probe(jvm, "echo", "attached"), "attached");

  for (const int number : kSignals) {
    kill(getpid(), number);
    int received = 0;
    EXPECT_EQ(sigwait(&awaited, &received), 0);
    EXPECT_EQ(received, number);
  }
  int ends[2];
  ASSERT_EQ(pipe(ends), 0);
  close(ends[0]);
  EXPECT_EQ(write(ends[1], "x", 1), -1);
  EXPECT_EQ(errno, EPIPE);
}

TEST(StartProcessTest, AHostMayIgnoreItsChildren) {
  std::signal(SIGCHLD, SIG_IGN);
  EXPECT_TRUE(Succeeded(Jvm::Start(TestOptions())));
}

TEST(StartProcessTest, AForkedChildGetsAnErrorInsteadOfHanging) {
  const Jvm jvm = Jvm::Start(TestOptions()).value();
  TextMethod collect;
  ASSERT_TRUE(Succeeded(jvm.FindClass("krpc.test.Probe")->Bind({{"collect", &collect}})));
  const Ending ending = RunInChild(
      [&] { EXPECT_TRUE(Failed(collect(Text()), StatusCode::kIllegalState, Execution::kNotRun, "forked child")); });
  EXPECT_TRUE(ending.clean()) << ending.output;
  EXPECT_TRUE(Succeeded(collect(Text())));
}

TEST(StartProcessTest, TheseTestsFailOnAWarningOfCheckJni) {
  const Ending ending = RunInChild([] {
    const Jvm jvm = Jvm::Start(TestOptions()).value();
    Probe(jvm, "echo");
    JNIEnv* env = AttachedEnv(jvm);
    jclass system = env->FindClass("java/lang/System");
    env->CallStaticLongMethod(system, env->GetStaticMethodID(system, "nanoTime", "()J"));
    env->FindClass("java/lang/System");  // With no check for an exception.
  });
  EXPECT_EQ(ending.status, 0);
  EXPECT_FALSE(ending.clean()) << ending.output;
}

}  // namespace
}  // namespace krpc::test
