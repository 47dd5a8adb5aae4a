// Calls from C++ to Java.
#include <krpc/jni/jvm.h>

#include <algorithm>
#include <vector>

#include "exceptions.h"
#include "messages.h"
#include "reflection.h"
#include "vm.h"

namespace krpc::jni {
namespace internal {

struct BoundMethod {
  std::shared_ptr<const Reference> target;
  bool is_static;
  jmethodID id;
  std::string name;  // With its class's.
};

struct MethodBinder {
  static Status Bind(const std::shared_ptr<const Reference>& target, bool is_static,
                     std::initializer_list<MethodEntry> table) {
    const Frame frame(target->vm());
    KRPC_RETURN_IF_ERROR(frame.status());
    JNIEnv* env = frame.env();
    jclass type = is_static ? target->as_class() : env->GetObjectClass(target->object());
    std::vector<BoundMethod> methods;
    std::string missing;
    for (const MethodEntry& entry : table) {
      KRPC_RETURN_IF_ERROR(CheckJavaName(entry.name_));
      const std::string name(entry.name_);
      jmethodID id = is_static ? env->GetStaticMethodID(type, name.c_str(), kBytesToBytes)
                               : env->GetMethodID(type, name.c_str(), kBytesToBytes);
      if (Reflection(env).Recover()) missing.append(missing.empty() ? "" : ", ").append("byte[] " + name + "(byte[])");
      methods.push_back({target, is_static, id, target->class_name() + "." + name});
    }
    if (!missing.empty()) {
      return Status::NotFound(target->class_name() + " has no " + (is_static ? "static" : "instance") + " method " +
                              missing);
    }
    auto method = methods.begin();
    for (const MethodEntry& entry : table) *entry.bound_ = std::make_shared<const BoundMethod>(std::move(*method++));
    return Status::OK();
  }
};

Status Call(const BoundMethod* method, const Message& request, Message* response) {
  if (method == nullptr) return {StatusCode::kIllegalState, "the Java method was never bound", Execution::kNotRun};
  const Reference& target = *method->target;
  const Frame frame(target.vm());
  JNIEnv* env = frame.env();
  jbyteArray bytes = nullptr;
  if (const Status ready = frame.status().ok() ? ToByteArray(env, request, &bytes) : frame.status(); !ready.ok()) {
    return ready.Prepend("cannot call " + method->name).WithExecution(Execution::kNotRun);
  }
  const jvalue argument = {.l = bytes};
  jobject reply = method->is_static ? env->CallStaticObjectMethodA(target.as_class(), method->id, &argument)
                                    : env->CallObjectMethodA(target.object(), method->id, &argument);
  if (env->ExceptionCheck()) return TakeException(env).WithExecution(Execution::kRan);
  const Status parsed = FromByteArray(env, static_cast<jbyteArray>(reply), response);
  return parsed.ok() ? parsed : parsed.Prepend(method->name).WithExecution(Execution::kRan);
}

}  // namespace internal

Result<JavaClass> Jvm::FindClass(std::string_view name) const {
  KRPC_RETURN_IF_ERROR(internal::CheckJavaName(name));
  const internal::Frame frame(*vm_);
  KRPC_RETURN_IF_ERROR(frame.status());
  std::string path(name);
  std::ranges::replace(path, '.', '/');
  jclass type = frame.env()->FindClass(path.c_str());
  if (const Status failure = internal::TakeException(frame.env()); !failure.ok()) {
    const bool absent = failure.message().find("java.lang.ClassNotFoundException") != std::string::npos;
    return Status(
        absent ? StatusCode::kNotFound : failure.code(),
        "cannot load the class " + std::string(name) + (absent ? " (is a jar missing?): " : ": ") + failure.message());
  }
  auto reference = internal::Reference::Make(*vm_, frame.env(), type, std::string(name));
  KRPC_RETURN_IF_ERROR(reference.status());
  return JavaClass(*std::move(reference));
}

Status JavaClass::Bind(std::initializer_list<MethodEntry> table) const {
  return internal::MethodBinder::Bind(class_, /*is_static=*/true, table);
}

Status JavaObject::Bind(std::initializer_list<MethodEntry> table) const {
  return internal::MethodBinder::Bind(object_, /*is_static=*/false, table);
}

Result<JavaObject> JavaClass::Construct(const internal::Message* argument) const {
  const internal::Frame frame(class_->vm());
  KRPC_RETURN_IF_ERROR(frame.status());
  JNIEnv* env = frame.env();
  jmethodID constructor = env->GetMethodID(class_->as_class(), "<init>", argument != nullptr ? "([B)V" : "()V");
  if (internal::Reflection(env).Recover()) {
    return Status::NotFound(class_->class_name() + " has no constructor that takes " +
                            (argument != nullptr ? "a byte[]" : "nothing"));
  }
  jbyteArray bytes = nullptr;
  if (argument != nullptr) KRPC_RETURN_IF_ERROR(internal::ToByteArray(env, *argument, &bytes));
  jobject object = env->NewObject(class_->as_class(), constructor, bytes);
  KRPC_RETURN_IF_ERROR(internal::TakeException(env));
  auto reference = internal::Reference::Make(class_->vm(), env, object, class_->class_name());
  KRPC_RETURN_IF_ERROR(reference.status());
  return JavaObject(*std::move(reference));
}

}  // namespace krpc::jni
