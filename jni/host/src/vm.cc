#include "vm.h"

#include <pthread.h>

#include <atomic>
#include <mutex>

#include "exceptions.h"
#include "reflection.h"

namespace krpc::jni::internal {
namespace {

std::atomic<bool> in_forked_child = false;

// Its destructor detaches the threads that we attached.
pthread_key_t detach_key;

void DetachAtThreadExit(void* java_vm) {
  // libhdfs uses the thread's JNIEnv in a destructor of its own, so wait for the next round of destructors.
  thread_local bool waited = false;
  if (!std::exchange(waited, true)) {
    pthread_setspecific(detach_key, java_vm);
  } else if (!in_forked_child) {
    static_cast<JavaVM*>(java_vm)->DetachCurrentThread();
  }
}

jobject CurrentThread(Reflection& java) {
  return java.CallStatic("java/lang/Thread", "currentThread", "()Ljava/lang/Thread;");
}

jobject ContextLoader(Reflection& java) {
  return java.Call(CurrentThread(java), "getContextClassLoader", "()Ljava/lang/ClassLoader;");
}

// An attached thread has no context class loader, which Hadoop and Hive rely on.
Status GiveContextLoader(const Vm& vm, JNIEnv* env) {
  if (env->PushLocalFrame(8) != JNI_OK) return TakeException(env);
  Reflection java(env);
  if (ContextLoader(java) == nullptr) {
    java.CallVoid(CurrentThread(java), "setContextClassLoader", "(Ljava/lang/ClassLoader;)V", vm.context_loader);
  }
  env->PopLocalFrame(nullptr);
  return TakeException(env);
}

Status Attach(const Vm& vm, JNIEnv** env) {
  if (in_forked_child) return Status::IllegalState("a forked child cannot use its parent's JVM, which has no threads");
  thread_local bool has_loader = false;
  if (vm.java_vm->GetEnv(reinterpret_cast<void**>(env), kJniVersion) != JNI_OK) {
    // As a daemon, so that a JVM that we did not create can exit.
    if (vm.java_vm->AttachCurrentThreadAsDaemon(reinterpret_cast<void**>(env), nullptr) != JNI_OK) {
      return Status::RuntimeError(
          "cannot attach this thread to the JVM: its stack is under 256 KB, the Java heap is full, or the JVM has "
          "ended");
    }
    pthread_setspecific(detach_key, vm.java_vm);
    has_loader = false;
  }
  if (!has_loader && vm.context_loader != nullptr) {
    KRPC_RETURN_IF_ERROR(GiveContextLoader(vm, *env));
    has_loader = true;
  }
  return Status::OK();
}

}  // namespace

Result<const Vm*> DescribeVm(JavaVM* java_vm, Jvm::Creator creator) {
  static const bool hooked = pthread_key_create(&detach_key, DetachAtThreadExit) == 0 &&
                             pthread_atfork(nullptr, nullptr, [] { in_forked_child = true; }) == 0;
  if (!hooked) return Status::RuntimeError("the process has no thread-local key left for the JVM's threads");
  static std::mutex mutex;
  static const Vm* described = nullptr;
  const std::lock_guard lock(mutex);
  if (described != nullptr) return described;

  auto vm = std::make_unique<Vm>(Vm{java_vm, creator});
  const Frame frame(*vm);
  KRPC_RETURN_IF_ERROR(frame.status());
  Reflection java(frame.env());
  jobject loader = ContextLoader(java);
  if (loader == nullptr) {
    loader = java.CallStatic("java/lang/ClassLoader", "getSystemClassLoader", "()Ljava/lang/ClassLoader;");
  }
  KRPC_RETURN_IF_ERROR(TakeException(frame.env()));
  vm->context_loader = frame.env()->NewGlobalRef(loader);
  return described = vm.release();
}

Frame::Frame(const Vm& vm) : status_(Attach(vm, &env_)) {
  if (status_.ok() && env_->PushLocalFrame(16) != JNI_OK) {
    env_->ExceptionClear();
    status_ = Status::RuntimeError("the JVM has no memory for local references");
  }
}

Frame::~Frame() {
  if (status_.ok()) env_->PopLocalFrame(nullptr);
}

Result<std::shared_ptr<const Reference>> Reference::Make(const Vm& vm, JNIEnv* env, jobject local,
                                                         std::string class_name) {
  jobject global = env->NewGlobalRef(local);
  if (global == nullptr) return Status::RuntimeError("the JVM has no memory for a reference to " + class_name);
  return std::make_shared<const Reference>(vm, global, std::move(class_name));
}

Reference::~Reference() {
  if (const Frame frame(vm_); frame.status().ok()) frame.env()->DeleteGlobalRef(global_);
}

}  // namespace krpc::jni::internal
