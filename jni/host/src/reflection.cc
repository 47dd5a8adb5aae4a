#include "reflection.h"

#include <algorithm>

#include "base/text.h"
#include "base/utf8.h"

namespace krpc::jni::internal {
namespace {

constexpr size_t kLongestText = 16 * 1024;

}  // namespace

void Reflection::CallVoid(jobject object, const char* name, const char* signature, jobject argument) {
  if (jmethodID method = Find(object, name, signature)) {
    env_->CallVoidMethod(object, method, argument);
    env_->ExceptionCheck();
  }
}

jlong Reflection::CallLong(jobject object, const char* name) {
  jmethodID method = Find(object, name, "()J");
  return method != nullptr ? Checked(env_->CallLongMethod(object, method)) : 0;
}

jint Reflection::CallInt(jobject object, const char* name) {
  jmethodID method = Find(object, name, "()I");
  return method != nullptr ? Checked(env_->CallIntMethod(object, method)) : 0;
}

jobject Reflection::CallStatic(const char* class_name, const char* name, const char* signature) {
  jclass type = Class(class_name);
  jmethodID method = type != nullptr ? env_->GetStaticMethodID(type, name, signature) : nullptr;
  jobject result = method != nullptr ? Checked(env_->CallStaticObjectMethod(type, method)) : nullptr;
  env_->DeleteLocalRef(type);
  return result;
}

jobject Reflection::NewString(std::string_view text) {
  const std::string cut = krpc::internal::Abridged(text, kLongestText);
  const auto size = static_cast<jsize>(cut.size());
  jbyteArray bytes = env_->ExceptionCheck() ? nullptr : env_->NewByteArray(size);
  if (bytes == nullptr) return nullptr;
  env_->SetByteArrayRegion(bytes, 0, size, reinterpret_cast<const jbyte*>(cut.data()));
  return New("java/lang/String", "([BLjava/nio/charset/Charset;)V", bytes, Utf8());
}

std::string Reflection::Text(jobject string) {
  jobject charset = Utf8();
  auto* bytes = static_cast<jbyteArray>(Call(string, "getBytes", "(Ljava/nio/charset/Charset;)[B", charset));
  env_->DeleteLocalRef(charset);
  if (bytes == nullptr) return {};
  std::string text(std::min<size_t>(env_->GetArrayLength(bytes), kLongestText + 1), '\0');
  env_->GetByteArrayRegion(bytes, 0, static_cast<jsize>(text.size()), reinterpret_cast<jbyte*>(text.data()));
  env_->DeleteLocalRef(bytes);
  return krpc::internal::Abridged(text, kLongestText);
}

bool Reflection::Recover() {
  if (!env_->ExceptionCheck()) return false;
  env_->ExceptionClear();
  return true;
}

jclass Reflection::Class(const char* name) { return env_->ExceptionCheck() ? nullptr : env_->FindClass(name); }

jmethodID Reflection::Find(jobject object, const char* name, const char* signature) {
  if (object == nullptr || env_->ExceptionCheck()) return nullptr;
  jclass type = env_->GetObjectClass(object);
  jmethodID method = env_->GetMethodID(type, name, signature);
  env_->DeleteLocalRef(type);
  return method;
}

jobject Reflection::Utf8() {
  jclass charsets = Class("java/nio/charset/StandardCharsets");
  jfieldID field = charsets ? env_->GetStaticFieldID(charsets, "UTF_8", "Ljava/nio/charset/Charset;") : nullptr;
  jobject charset = field != nullptr ? env_->GetStaticObjectField(charsets, field) : nullptr;
  env_->DeleteLocalRef(charsets);
  return charset;
}

Status CheckJavaName(std::string_view name) {
  constexpr std::string_view kAllowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_$./";
  if (!name.empty() && name.find_first_not_of(kAllowed) == std::string_view::npos) return Status::OK();
  return Status::InvalidArgument(krpc::internal::Quoted(name) + " is not a Java name in ASCII");
}

}  // namespace krpc::jni::internal
