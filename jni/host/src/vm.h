// Threads and references: what every use of JNI starts from.
#pragma once

#include <jni.h>
#include <krpc/jni/jvm.h>

#include <memory>
#include <string>

namespace krpc::jni::internal {

constexpr jint kJniVersion = JNI_VERSION_1_8;

// There is one in a process, and it is never destroyed.
struct Vm {
  JavaVM* java_vm;
  Jvm::Creator creator;
  jobject context_loader = nullptr;  // For threads that have none.
};

// The first success decides what later calls return.
Result<const Vm*> DescribeVm(JavaVM* java_vm, Jvm::Creator creator);

// Attaches this thread if need be, and frees the local references that are made while it lives.
class Frame {
 public:
  explicit Frame(const Vm& vm);
  ~Frame();
  Frame(const Frame&) = delete;
  Frame& operator=(const Frame&) = delete;

  const Status& status() const { return status_; }
  JNIEnv* env() const { return env_; }  // Only if the status is OK.

 private:
  JNIEnv* env_ = nullptr;
  Status status_;
};

// A global reference to a class or an object.
class Reference {
 public:
  static Result<std::shared_ptr<const Reference>> Make(const Vm& vm, JNIEnv* env, jobject local,
                                                       std::string class_name);

  Reference(const Vm& vm, jobject global, std::string class_name)
      : vm_(vm), global_(global), class_name_(std::move(class_name)) {}
  ~Reference();
  Reference(const Reference&) = delete;
  Reference& operator=(const Reference&) = delete;

  const Vm& vm() const { return vm_; }
  jobject object() const { return global_; }
  jclass as_class() const { return static_cast<jclass>(global_); }
  const std::string& class_name() const { return class_name_; }

 private:
  const Vm& vm_;
  jobject global_;
  std::string class_name_;
};

}  // namespace krpc::jni::internal
