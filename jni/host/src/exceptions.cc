#include "exceptions.h"

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "reflection.h"

namespace krpc::jni::internal {
namespace {

constexpr size_t kMostCauses = 16;
constexpr const char* kReturnsString = "()Ljava/lang/String;";

// As in "NOT_FOUND".
std::string JavaNameOf(StatusCode code) {
  std::string name(ToString(code));
  for (char& letter : name) {
    if (letter == ' ') letter = '_';
    if (letter >= 'a' && letter <= 'z') letter = static_cast<char>(letter - 'a' + 'A');
  }
  return name;
}

// An exception's methods are anyone's code, so each call may throw in turn.
class ExceptionReader {
 public:
  explicit ExceptionReader(JNIEnv* env) : env_(env), java_(env) {}

  Status Read(jobject exception) {
    if (const std::optional<StatusCode> code = ChosenCode(exception)) {
      std::string message = TextOf(exception, "getMessage");
      return {*code, message.empty() ? Summary(exception) : std::move(message)};
    }
    std::optional<StatusCode> code;
    std::string message = Summary(exception);
    std::vector<jobject> chain = {exception};
    while (jobject cause = NextCause(chain)) {
      if (chain.size() > kMostCauses) return {code.value_or(StatusCode::kRuntimeError), message + "; and more causes"};
      if (!code) code = ChosenCode(cause);
      message += "; caused by " + Summary(cause);
      chain.push_back(cause);
    }
    return {code.value_or(StatusCode::kRuntimeError), message + Origin(chain.back())};
  }

 private:
  std::string TextOf(jobject object, const char* method) {
    std::string text = java_.Text(java_.Call(object, method, kReturnsString));
    java_.Recover();
    return text;
  }

  std::optional<StatusCode> ChosenCode(jobject exception) {
    const std::string name = TextOf(exception, "krpcStatusCode");
    if (name.empty()) return std::nullopt;
    for (int number = 1; number <= static_cast<int>(StatusCode::kTimedOut); ++number) {
      if (const auto code = static_cast<StatusCode>(number); JavaNameOf(code) == name) return code;
    }
    return std::nullopt;
  }

  std::string Summary(jobject exception) {
    std::string text = TextOf(exception, "toString");
    if (text.empty()) text = TextOf(env_->GetObjectClass(exception), "getName");
    return text.empty() ? "an exception that the JVM has no heap or stack left to describe (out of memory?)" : text;
  }

  // Null at the end of the chain, or where it loops.
  jobject NextCause(const std::vector<jobject>& chain) {
    jobject cause = java_.Call(chain.back(), "getCause", "()Ljava/lang/Throwable;");
    java_.Recover();
    return std::ranges::any_of(chain, [&](jobject seen) { return env_->IsSameObject(seen, cause); }) ? nullptr : cause;
  }

  std::string Origin(jobject exception) {
    auto* trace = static_cast<jobjectArray>(java_.Call(exception, "getStackTrace", "()[Ljava/lang/StackTraceElement;"));
    if (java_.Recover() || trace == nullptr || env_->GetArrayLength(trace) == 0) return {};
    const std::string frame = TextOf(env_->GetObjectArrayElement(trace, 0), "toString");
    return frame.empty() ? frame : "; at " + frame;
  }

  JNIEnv* env_;
  Reflection java_;
};

}  // namespace

Status TakeException(JNIEnv* env) {
  if (!env->ExceptionCheck()) return Status::OK();
  if (env->PushLocalFrame(8 * kMostCauses) != JNI_OK) {
    env->ExceptionClear();
    return Status::RuntimeError("the JVM has no memory left to describe an exception");
  }
  jthrowable exception = env->ExceptionOccurred();
  env->ExceptionClear();
  Status failure = ExceptionReader(env).Read(exception);
  env->PopLocalFrame(nullptr);
  return failure;
}

void ThrowStatus(JNIEnv* env, jclass owner, const Status& failure) {
  Reflection java(env);
  jobject exception = nullptr;
  jmethodID factory =
      env->GetStaticMethodID(owner, "krpcException", "(Ljava/lang/String;Ljava/lang/String;)Ljava/lang/Throwable;");
  if (!java.Recover()) {
    jobject code = java.NewString(JavaNameOf(failure.code()));
    jobject message = java.NewString(failure.message());
    if (message != nullptr) exception = env->CallStaticObjectMethod(owner, factory, code, message);
    if (env->ExceptionCheck()) return;
  }
  if (exception == nullptr) {
    exception = java.New("java/lang/RuntimeException", "(Ljava/lang/String;)V", java.NewString(failure.ToString()));
  }
  // If it could not be made, the reason is pending instead.
  if (exception != nullptr) env->Throw(static_cast<jthrowable>(exception));
}

}  // namespace krpc::jni::internal
