// Calls from C++ to Java.
#include <google/protobuf/descriptor.pb.h>
#include <pthread.h>
#include <sys/mman.h>

#include <latch>
#include <thread>

#include "support.h"

namespace krpc::test {
namespace {

Status Fault(const char* method, const std::string& request = "") {
  return Call(SharedJvm(), "Faults", method, request).status();
}

TEST(CallTest, CarriesMessagesOfAnySize) {
  for (const size_t size : {0, 1, 1020, 1021, 1022, 1 << 20}) {
    const std::string text(size, 'x');
    EXPECT_TRUE(Probe(SharedJvm(), "echo", text) == text) << size;
  }
  EXPECT_EQ(Probe(SharedJvm(), "codePoints", std::string("a\0é😀", 8)), "4");
}

TEST(CallTest, ConstructsObjectsThatLiveAsLongAsTheirMethods) {
  const jni::JavaClass type = SharedJvm().FindClass("krpc.test.Prefixer").value();
  TextMethod apply;
  ASSERT_TRUE(Succeeded(type.New(TextOf("my "))->Bind({{"apply", &apply}})));
  EXPECT_EQ(Call(SharedJvm(), "Prefixer", "latestIsAlive")->value(), "true");
  EXPECT_EQ(apply(TextOf("text"))->value(), "my text");

  ASSERT_TRUE(Succeeded(type.New()->Bind({{"apply", &apply}})));
  EXPECT_EQ(apply(TextOf("text"))->value(), "plain text");
  EXPECT_EQ(Call(SharedJvm(), "Prefixer", "latestIsAlive")->value(), "false");

  EXPECT_EQ(type.New(Text()).status().ToString(), "Invalid argument: no prefix");
  EXPECT_TRUE(Failed(SharedJvm().FindClass("krpc.test.Probe")->New(Text()), StatusCode::kNotFound,
                     "krpc.test.Probe has no constructor that takes a byte[]"));
}

TEST(CallTest, ATableIsBoundWholeOrNotAtAll) {
  TextMethod present;
  TextMethod absent;
  const jni::JavaClass type = SharedJvm().FindClass("krpc.test.Prefixer").value();
  EXPECT_TRUE(Failed(type.Bind({{"apply", &absent}, {"latestIsAlive", &present}, {"typo", &absent}}),
                     StatusCode::kNotFound, "Prefixer has no static method byte[] apply(byte[]), byte[] typo(byte[])"));
  EXPECT_TRUE(Failed(present(Text()), StatusCode::kIllegalState, Execution::kNotRun, "never bound"));
  EXPECT_TRUE(Failed(type.New()->Bind({{"latestIsAlive", &absent}}), StatusCode::kNotFound, "no instance method"));
}

TEST(CallTest, SaysWhyAClassDoesNotLoad) {
  EXPECT_TRUE(Failed(SharedJvm().FindClass("no.Such"), StatusCode::kNotFound, "no.Such (is a jar missing?)"));
  EXPECT_TRUE(Failed(SharedJvm().FindClass("krpc.test.Faults$Broken"), StatusCode::kRuntimeError, "not a number"));
  for (const char* name : {"", "\xff", "Ljava/lang/String;"}) {
    EXPECT_TRUE(Failed(SharedJvm().FindClass(name), StatusCode::kInvalidArgument, "not a Java name"));
  }
}

TEST(CallTest, AnExceptionGivesItsCausesAndOriginInUtf8) {
  EXPECT_TRUE(Failed(Fault("withCause", "😀 é"), StatusCode::kRuntimeError, Execution::kRan,
                     "java.lang.IllegalStateException: outer; caused by java.io.IOException: 😀 é; "
                     "at krpc.test.Faults.withCause("));
}

TEST(CallTest, AnExceptionMayChooseItsCode) {
  EXPECT_EQ(Fault("withCode", "ABORTED").ToString(), "Aborted: for the user");
  EXPECT_EQ(Fault("withCode", "IO_ERROR").ToString(), "IO error: for the user");
  EXPECT_EQ(Fault("withCode", "TIMED_OUT").ToString(), "Timed out: for the user");
  EXPECT_TRUE(Failed(Fault("withCodeInCause", "NOT_FOUND"), StatusCode::kNotFound, "outer; caused by"));
  for (const char* code : {"OK", "UNHEARD_OF", ""}) {
    EXPECT_TRUE(Failed(Fault("withCode", code), StatusCode::kRuntimeError, "Coded: for the user; caused by"));
  }
}

TEST(CallTest, TheTextOfAnyExceptionIsBounded) {
  EXPECT_THAT(Fault("withLoop").message(), testing::MatchesRegex("[^;]*first; caused by [^;]*second; at [^;]*"));
  EXPECT_TRUE(Failed(Fault("withEndlessCauses"), StatusCode::kRuntimeError, "Faults$Unruly; and more causes"));
  std::string emoji;
  while (emoji.size() < 100'000) emoji += "😀";
  const Status long_one = Fault("withCause", emoji);
  EXPECT_LT(long_one.message().size(), 17'000);
  EXPECT_THAT(long_one.message(), HasSubstr("😀...; at"));
}

TEST(CallTest, RefusesWhatIsNotTheMessage) {
  EXPECT_TRUE(Failed(Fault("giveNull"), StatusCode::kCorruption, Execution::kRan, "giveNull: Java gave null"));
  EXPECT_TRUE(Failed(Fault("giveGarbage"), StatusCode::kCorruption, "not a google.protobuf.StringValue"));

  using WithRequiredFields = google::protobuf::UninterpretedOption::NamePart;
  jni::Method<WithRequiredFields, Text> send;
  jni::Method<Text, WithRequiredFields> receive;
  ASSERT_TRUE(Succeeded(SharedJvm().FindClass("krpc.test.Probe")->Bind({{"echo", &send}, {"echo", &receive}})));
  EXPECT_TRUE(Failed(send({}), StatusCode::kInvalidArgument, Execution::kNotRun, "name_part"));
  EXPECT_TRUE(Failed(receive({}), StatusCode::kCorruption, Execution::kRan, "name_part"));
}

TEST(CallTest, SurvivesRunningOutOfStackAndHeap) {
  EXPECT_TRUE(Failed(Fault("recurse"), StatusCode::kRuntimeError, "StackOverflowError"));
  EXPECT_TRUE(Failed(Call(SharedJvm(), "Probe", "echo", std::string(40 << 20, 'x')), StatusCode::kRuntimeError,
                     Execution::kNotRun, "OutOfMemoryError"));
  EXPECT_EQ(Probe(SharedJvm(), "echo", "alive"), "alive");
}

TEST(FullHeapTest, EveryCallSaysSo) {
  TextMethod fill_heap;
  ASSERT_TRUE(Succeeded(SharedJvm().FindClass("krpc.test.Faults")->Bind({{"fillHeap", &fill_heap}})));
  for (int call = 0; call < 2; ++call) {
    EXPECT_THAT(fill_heap(Text()).status().message(), testing::ContainsRegex("OutOfMemoryError|out of memory"));
  }
}

TEST(CallTest, ThreadsAreAttachedAsDaemonsWithALoaderAndDetachedAtExit) {
  constexpr int kThreads = 8;
  const int64_t before = SharedJvm().Metrics()->threads;
  std::latch all_attached(kThreads);
  std::vector<std::jthread> threads(kThreads);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      EXPECT_EQ(Probe(SharedJvm(), "thread"), "daemon true, loader true");
      all_attached.arrive_and_wait();
      for (int call = 0; call < 200; ++call) {
        const std::string text = std::to_string(gettid()) + " " + std::to_string(call);
        ASSERT_EQ(Probe(SharedJvm(), "echo", text), text);
      }
    });
  }
  threads.clear();
  EXPECT_EQ(SharedJvm().Metrics()->threads, before);
  EXPECT_GE(SharedJvm().Metrics()->peak_threads, before + kThreads);
}

TEST(CallTest, OthersMayAttachAndDetachAThread) {
  std::jthread([] {
    void* env = nullptr;
    ASSERT_EQ(SharedJvm().java_vm()->AttachCurrentThread(&env, nullptr), JNI_OK);
    EXPECT_EQ(Probe(SharedJvm(), "thread"), "daemon false, loader true");
    ASSERT_EQ(SharedJvm().java_vm()->DetachCurrentThread(), JNI_OK);
    EXPECT_EQ(Probe(SharedJvm(), "thread"), "daemon true, loader true");
  }).join();
}

// As that of a libhdfs which is loaded after the JVM has started.
TEST(CallTest, ALaterThreadLocalDestructorFindsTheThreadStillAttached) {
  ASSERT_EQ(Probe(SharedJvm(), "echo"), "");
  pthread_key_t key;
  ASSERT_EQ(pthread_key_create(&key, [](void* env) { *static_cast<JNIEnv**>(env) = AttachedEnv(SharedJvm()); }), 0);
  JNIEnv* env_at_exit = nullptr;
  std::jthread([&] {
    Probe(SharedJvm(), "echo");
    pthread_setspecific(key, &env_at_exit);
  }).join();
  EXPECT_NE(env_at_exit, nullptr);
}

// On a stack of our own, which a sanitizer does not enlarge.
Status CallOnStackOf(size_t bytes) {
  Status status;
  void* stack = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstack(&attributes, stack, bytes);
  pthread_t thread;
  const auto body = [](void* result) -> void* {
    *static_cast<Status*>(result) = Call(SharedJvm(), "Probe", "echo").status();
    return nullptr;
  };
  EXPECT_TRUE(pthread_create(&thread, &attributes, body, &status) == 0 && pthread_join(thread, nullptr) == 0);
  pthread_attr_destroy(&attributes);
  munmap(stack, bytes);
  return status;
}

TEST(CallTest, ASmallStackIsAnError) {
  ASSERT_EQ(Probe(SharedJvm(), "echo", "loaded"), "loaded");
  EXPECT_TRUE(Failed(CallOnStackOf(128 << 10), StatusCode::kRuntimeError, "stack is under 256 KB"));
  EXPECT_TRUE(Succeeded(CallOnStackOf(256 << 10)));
}

TEST(CallTest, MetricsFollowTheJvm) {
  const jni::JvmMetrics before = SharedJvm().Metrics().value();
  for (int i = 0; i < 5; ++i) Probe(SharedJvm(), "collect");
  const jni::JvmMetrics after = SharedJvm().Metrics().value();
  EXPECT_GE(after.collections, before.collections + 5);
  EXPECT_GT(after.collection_time, before.collection_time);
  EXPECT_NEAR(after.heap_max_bytes, 32 << 20, 2 << 20);
  EXPECT_GT(after.heap_used_bytes, 0);
  EXPECT_LT(after.heap_used_bytes, after.heap_committed_bytes);
  EXPECT_LE(after.heap_committed_bytes, after.heap_max_bytes);
  EXPECT_GT(after.non_heap_used_bytes, 1 << 20);
}

// IMPALA-12102, IMPALA-12969. Even in the short form, holding any one array or message of a call would fill the heap.
TEST(LeakTest, FailingCallsFromOneThreadHoldNothing) {
  const char* wanted = std::getenv("KRPC_FAILING_CALLS");
  const int calls = wanted != nullptr ? std::atoi(wanted) : 9000;
  const Text request = TextOf(std::string(wanted != nullptr ? 1000 : 12'000, 'x'));
  const Jvm& jvm = SharedJvm();
  TextMethod throws;
  TextMethod garbage;
  TextMethod native;
  ASSERT_TRUE(Succeeded(jvm.FindClass("krpc.test.Faults")->Bind({{"withCause", &throws}, {"giveGarbage", &garbage}})));
  const jni::JavaClass natives = jvm.FindClass("krpc.test.Natives").value();
  ASSERT_TRUE(Succeeded(natives.Bind({{"first", &native}})));
  ASSERT_TRUE(Succeeded(
      natives.RegisterNative<Text, Text>("first", [](const Text& text) { return Status::Aborted(text.value()); })));
  const auto heap_after = [&](int count) {
    for (int call = 0; call < count && !testing::Test::HasFailure(); call += 3) {
      EXPECT_TRUE(Failed(throws(request), StatusCode::kRuntimeError, request.value()));
      EXPECT_TRUE(Failed(garbage(request), StatusCode::kCorruption, "bytes that are not a"));
      EXPECT_TRUE(Failed(native(request), StatusCode::kRuntimeError, request.value()));
      EXPECT_FALSE(AttachedEnv(jvm)->ExceptionCheck());
    }
    std::ignore = jvm.Metrics();
    Probe(jvm, "collect");
    return jvm.Metrics()->heap_used_bytes;
  };
  const int64_t level = heap_after(300);
  EXPECT_LT(heap_after(calls), level + (1 << 20));
}

}  // namespace
}  // namespace krpc::test
