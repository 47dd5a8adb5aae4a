// Calls by name, for start-up, metrics and errors, where brevity matters more than speed.
#pragma once

#include <jni.h>
#include <krpc/status.h>

#include <string>
#include <string_view>

namespace krpc::jni::internal {

// While an exception is pending, or given a null object, a call does nothing and returns zero. So a chain of calls
// needs one check, at its end.
class Reflection {
 public:
  explicit Reflection(JNIEnv* env) : env_(env) {}

  template <typename... Arguments>
  jobject Call(jobject object, const char* name, const char* signature, Arguments... arguments) {
    jmethodID method = Find(object, name, signature);
    return method != nullptr ? Checked(env_->CallObjectMethod(object, method, arguments...)) : nullptr;
  }

  void CallVoid(jobject object, const char* name, const char* signature, jobject argument);
  jlong CallLong(jobject object, const char* name);
  jint CallInt(jobject object, const char* name);
  jobject CallStatic(const char* class_name, const char* name, const char* signature);

  template <typename... Arguments>
  jobject New(const char* class_name, const char* signature, Arguments... arguments) {
    jclass type = Class(class_name);
    jmethodID constructor = type != nullptr ? env_->GetMethodID(type, "<init>", signature) : nullptr;
    return constructor != nullptr ? Checked(env_->NewObject(type, constructor, arguments...)) : nullptr;
  }

  // JNI's own functions for strings use a modified UTF-8, which mangles emoji. These go through byte arrays, and cut
  // the text at 16 KB.
  jobject NewString(std::string_view text);
  std::string Text(jobject string);

  // Clears the pending exception, and says whether there was one.
  bool Recover();

 private:
  template <typename T>
  T Checked(T value) {
    return env_->ExceptionCheck() ? T{} : value;
  }

  jclass Class(const char* name);
  jmethodID Find(jobject object, const char* name, const char* signature);
  jobject Utf8();

  JNIEnv* env_;
};

// JNI takes names in modified UTF-8 and may abort on others, so only ASCII is let through.
Status CheckJavaName(std::string_view name);

}  // namespace krpc::jni::internal
