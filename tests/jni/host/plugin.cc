// A library for a plain JVM to load. Its native method calls Java again, from a C++ thread that never ends.
#include <google/protobuf/wrappers.pb.h>
#include <jni.h>
#include <krpc/jni/jvm.h>
#include <unistd.h>

#include <future>
#include <iostream>
#include <thread>

namespace {

using Text = google::protobuf::StringValue;

// Destroyed at exit, when the JVM has stopped.
krpc::jni::Method<Text, Text> describe_thread;

krpc::Result<Text> DescribeNewThread(const Text& request) {
  std::promise<krpc::Result<Text>> promise;
  auto reply = promise.get_future();
  std::thread([request, promise = std::move(promise)]() mutable {
    promise.set_value(describe_thread(request));
    for (;;) pause();
  }).detach();
  return reply.get();
}

krpc::Status SetUp(JavaVM* vm) {
  const krpc::jni::Jvm jvm = krpc::jni::Jvm::Adopt(vm).value();
  std::cout << krpc::jni::Jvm::Start({}).status() << std::endl;
  KRPC_RETURN_IF_ERROR(jvm.FindClass("krpc.test.Probe")->Bind({{"thread", &describe_thread}}));
  return jvm.FindClass("krpc.test.Natives")->RegisterNative<Text, Text>("first", DescribeNewThread);
}

}  // namespace

extern "C" JNIEXPORT jint JNI_OnLoad(JavaVM* vm, void* /*reserved*/) {
  return SetUp(vm).ok() ? JNI_VERSION_1_8 : JNI_ERR;
}
