// A typed call into Java, and the bare JNI round trip that it is judged by. The JVM is in the client's process, so
// the server only waits. A call takes little longer than reading the clock, so each timed step is a batch of them.
#include <glog/logging.h>
#include <google/protobuf/wrappers.pb.h>
#include <jni.h>
#include <krpc/jni/jvm.h>

#include "harness/program.h"

// A JVM frees nothing at exit.
extern "C" int __lsan_is_turned_off() { return 1; }

namespace krpc_bench {
namespace {

using google::protobuf::BytesValue;

constexpr int kBatch = 1000;

// `echo` gives the reply to a request, which stays valid until its next call.
template <typename Echo>
void RunBatches(Lane& lane, const Echo& echo) {
  while (lane.Begin()) {
    for (int call = 1; call < kBatch; ++call) {
      if (echo(lane.request()) != lane.request()) Fail("a reply is wrong");
    }
    lane.End(echo(lane.request()));
  }
}

void CallTyped(const krpc::jni::JavaClass& type, Lane& lane) {
  krpc::jni::Method<BytesValue, BytesValue> method;
  if (const krpc::Status bound = type.Bind({{"echo", &method}}); !bound.ok()) Fail(bound.ToString());
  BytesValue request;
  BytesValue reply;
  RunBatches(lane, [&](const std::string& bytes) -> std::string_view {
    request.set_value(bytes);
    reply = method(request).value();
    return reply.value();
  });
}

void CallBare(JavaVM* vm, bool use_frame, Lane& lane) {
  JNIEnv* env = nullptr;
  if (vm->GetEnv(reinterpret_cast<void**>(&env), JNI_VERSION_1_8) != JNI_OK) Fail("the thread is not attached");
  jclass type = env->FindClass("krpc/bench/Echo");
  jmethodID method = env->GetStaticMethodID(type, "echo", "([B)[B");
  std::string reply;
  RunBatches(lane, [&](const std::string& bytes) -> std::string_view {
    if (use_frame) env->PushLocalFrame(2);
    const auto size = static_cast<jsize>(bytes.size());
    jbyteArray sent = env->NewByteArray(size);
    env->SetByteArrayRegion(sent, 0, size, reinterpret_cast<const jbyte*>(bytes.data()));
    const jvalue argument = {.l = sent};
    auto* received = static_cast<jbyteArray>(env->CallStaticObjectMethodA(type, method, &argument));
    if (env->ExceptionCheck()) Fail("Java threw");
    reply.resize(env->GetArrayLength(received));
    env->GetByteArrayRegion(received, 0, static_cast<jsize>(reply.size()), reinterpret_cast<jbyte*>(reply.data()));
    if (use_frame) {
      env->PopLocalFrame(nullptr);
    } else {
      env->DeleteLocalRef(sent);
      env->DeleteLocalRef(received);
    }
    return reply;
  });
}

void Call(const Config& config, std::span<Lane> lanes) {
  if (config.method != Method::kEcho || config.async) Fail("only blocking echoes are supported");
  FLAGS_minloglevel = google::GLOG_WARNING;
  // A small heap is all touched during the warm-up.
  const auto jvm = krpc::jni::Jvm::Start({.class_path = {KRPC_BENCH_ECHO_JAR},
                                          .jvm_args = "-Xms64m -Xmx64m -XX:+DisableAttachMechanism -XX:-UsePerfData",
                                          .use_libhdfs = false});
  if (!jvm.ok()) Fail(jvm.status().ToString());
  RunOnThreads(lanes, lanes.size(), [&](std::span<Lane> own) {
    const krpc::jni::JavaClass type = jvm->FindClass("krpc.bench.Echo").value();
    if (config.settings.at("call") == "typed") return CallTyped(type, own.front());
    CallBare(jvm->java_vm(), config.settings.at("references") == "frame", own.front());
  });
}

}  // namespace
}  // namespace krpc_bench

int main(int argc, char** argv) {
  return krpc_bench::Main(
      argc, argv,
      {.settings = {{"call", {"typed", "bare"}, "Through krpc::jni, or with JNI alone"},
                    {"references", {"delete", "frame"}, "How a bare call frees its local references"}},
       .serve = [](const krpc_bench::Config&, const krpc_bench::Listening& listening) { listening(0); },
       .call = krpc_bench::Call});
}
