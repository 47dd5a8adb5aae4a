// Calls from Java to C++.
#include <dlfcn.h>

#include <stdexcept>

#include "support.h"

namespace krpc::test {
namespace {

using TextHandler = std::function<Result<Text>(const Text&)>;

Status Register(const char* method, TextHandler handler, const std::string& class_name = "Natives") {
  return SharedJvm().FindClass("krpc.test." + class_name)->RegisterNative<Text, Text>(method, std::move(handler));
}

TextHandler Adding(const std::string& suffix) {
  return [suffix](const Text& text) { return TextOf(text.value() + suffix); };
}

Result<Text> Natives(const char* method, const std::string& request = "") {
  return Call(SharedJvm(), "Natives", method, request);
}

TEST(NativeTest, EachMethodHasItsOwnHandlerWhichMayCallJava) {
  ASSERT_TRUE(Succeeded(Register("second", Adding(" two"))));
  ASSERT_TRUE(Succeeded(Register("first", [](const Text& text) { return Natives("second", text.value() + " one"); })));
  EXPECT_EQ(Natives("firstOnJavaThread", "😀")->value(), "😀 one two");
}

TEST(NativeTest, ANewHandlerFreesTheOldOneAndTakesItsSlot) {
  auto captured = std::make_shared<int>();
  ASSERT_TRUE(Succeeded(Register("first", [captured](const Text& text) { return text; })));
  for (int i = 0; i < 300; ++i) ASSERT_TRUE(Succeeded(Register("first", Adding(std::to_string(i)))));
  EXPECT_EQ(captured.use_count(), 1);
  EXPECT_EQ(Natives("first")->value(), "299");
}

TEST(NativeTest, AHandlerMayReplaceItself) {
  const std::string kept(100, 'x');
  ASSERT_TRUE(Succeeded(Register("first", [kept](const Text&) {
    EXPECT_TRUE(Succeeded(Register("first", Adding("new"))));
    return TextOf(kept);
  })));
  EXPECT_EQ(Natives("first")->value(), kept);
  EXPECT_EQ(Natives("first")->value(), "new");
}

TEST(NativeTest, AFailureIsThrownInJava) {
  const TextHandler fails = [](const Text&) { return Status::NotFound("no 😀 \xff"); };
  ASSERT_TRUE(Succeeded(Register("first", fails)));
  EXPECT_EQ(Natives("whatFirstThrows")->value(), "java.lang.RuntimeException: Not found: no 😀 \uFFFD");
  ASSERT_TRUE(Succeeded(Register("first", fails, "Natives$WithFactory")));
  EXPECT_EQ(Call(SharedJvm(), "Natives$WithFactory", "first").status().ToString(), "Not found: no 😀 \uFFFD");
  EXPECT_TRUE(Failed(Natives("firstWithNull"), StatusCode::kRuntimeError, "Corruption: Java gave null"));
}

TEST(NativeTest, NoCppExceptionCrosses) {
  ASSERT_TRUE(Succeeded(Register("first", [](const Text&) -> Text { throw std::out_of_range("too far"); })));
  EXPECT_THAT(Natives("whatFirstThrows")->value(), HasSubstr("a native method threw: too far"));
  ASSERT_TRUE(Succeeded(Register("first", [](const Text&) -> Text { throw 7; })));
  EXPECT_THAT(Natives("whatFirstThrows")->value(), HasSubstr("not a std::exception"));
}

TEST(NativeTest, RefusesWhatIsNotANativeMethod) {
  EXPECT_TRUE(Failed(Register("third", Adding("")), StatusCode::kNotFound, "static native byte[] third(byte[])"));
  EXPECT_TRUE(Failed(Register("firstWithNull", Adding("")), StatusCode::kNotFound, "static native"));
  EXPECT_TRUE(Failed(Register("first", nullptr), StatusCode::kInvalidArgument, "handler"));
}

TEST(NativeLimitTest, OneTooManyIsRefusedAndTheOthersStillWork) {
  for (int i = 0; i < 128; ++i) {
    const std::string name = "n" + std::to_string(i);
    ASSERT_TRUE(Succeeded(Register(name.c_str(), Adding(name), "ManyNatives")));
  }
  EXPECT_TRUE(Failed(Register("n128", Adding(""), "ManyNatives"), StatusCode::kIllegalState, "128 native methods"));
  for (int i = 0; i < 128; ++i) {
    const std::string name = "n" + std::to_string(i);
    EXPECT_EQ(Call(SharedJvm(), "ManyNatives", name.c_str())->value(), name);
  }
  ASSERT_TRUE(Succeeded(Register("n127", Adding("replaced"), "ManyNatives")));
  EXPECT_EQ(Call(SharedJvm(), "ManyNatives", "n127")->value(), "replaced");
}

TEST(PlainJvmTest, ALibraryAdoptsItAndLetsItExit) {
  for (const bool by_system_exit : {false, true}) {
    const Ending ending = RunInChild([&] {
      Dl_info sanitizer;
      if (dladdr(dlsym(RTLD_DEFAULT, "__asan_init"), &sanitizer) != 0) setenv("LD_PRELOAD", sanitizer.dli_fname, 1);
      setenv("ASAN_OPTIONS", "detect_leaks=0", 1);
      const std::string folder = kTestFolder;
      std::vector<std::string> command = {std::string(kJavaHome) + "/bin/java", "-Xcheck:jni",
                                          "--class-path=" + folder + "/jars/krpc_jni_test_jar.jar:" + kProtobufJar,
                                          "krpc.test.Natives", folder + "/libkrpc_jni_test_plugin.so"};
      if (by_system_exit) command.emplace_back("exit");
      Execute(command);
    });
    EXPECT_TRUE(ending.clean()) << ending.output;
    EXPECT_THAT(ending.output, HasSubstr("already has a JVM, which would ignore the options: use Jvm::Adopt"));
    EXPECT_THAT(ending.output, HasSubstr("daemon true, loader true"));
  }
}

}  // namespace
}  // namespace krpc::test
