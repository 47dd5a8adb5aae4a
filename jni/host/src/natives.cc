// Calls from Java to C++. JNI takes a bare function for each native method, so there is a fixed set of such functions,
// each of which runs the handler in its own slot.
#include <krpc/jni/java_class.h>

#include <algorithm>
#include <array>
#include <mutex>
#include <utility>

#include "base/text.h"
#include "exceptions.h"
#include "messages.h"
#include "reflection.h"
#include "vm.h"

namespace krpc::jni {
namespace internal {
namespace {

constexpr size_t kMostNatives = 128;

struct Native {
  std::shared_ptr<const Reference> owner;  // While the class is loaded, the id means this method.
  jmethodID id;
  NativeHandler handler;
};

struct NativeSlots {
  std::mutex mutex;
  std::array<std::shared_ptr<const Native>, kMostNatives> natives;
};

NativeSlots& Slots() {
  static auto* const slots = new NativeSlots;  // Java's threads outlive static destructors.
  return *slots;
}

class ArrayCall final : public NativeCall {
 public:
  ArrayCall(JNIEnv* env, jbyteArray request) : env_(env), request_(request) {}

  Status ReadRequest(Message* request) override { return FromByteArray(env_, request_, request); }
  Status WriteResponse(const Message& response) override { return ToByteArray(env_, response, &response_); }
  jbyteArray response() const { return response_; }

 private:
  JNIEnv* env_;
  jbyteArray request_;
  jbyteArray response_ = nullptr;
};

Status RunHandler(size_t slot, NativeCall& call) {
  std::unique_lock lock(Slots().mutex);
  const std::shared_ptr<const Native> native = Slots().natives[slot];
  lock.unlock();
  try {
    return native->handler(call);
  } catch (...) {
    return Status::RuntimeError("a native method threw: " + krpc::internal::CurrentExceptionText());
  }
}

[[gnu::noinline]] jbyteArray Dispatch(size_t slot, JNIEnv* env, jclass owner, jbyteArray request) noexcept {
  try {
    ArrayCall call(env, request);
    const Status status = RunHandler(slot, call);
    if (status.ok()) return call.response();
    ThrowStatus(env, owner, status);
  } catch (const std::bad_alloc&) {
    env->ExceptionClear();
    if (jclass error = env->FindClass("java/lang/OutOfMemoryError")) env->ThrowNew(error, "C++ is out of memory");
  }
  return nullptr;
}

template <size_t kSlot>
jbyteArray JNICALL EntryPoint(JNIEnv* env, jclass owner, jbyteArray request) {
  return Dispatch(kSlot, env, owner, request);
}

template <size_t... kSlots>
constexpr auto EntryPoints(std::index_sequence<kSlots...>) {
  return std::array{&EntryPoint<kSlots>...};
}

}  // namespace
}  // namespace internal

Status JavaClass::Register(std::string_view name, internal::NativeHandler handler) const {
  static constexpr auto kEntryPoints = internal::EntryPoints(std::make_index_sequence<internal::kMostNatives>());
  KRPC_RETURN_IF_ERROR(internal::CheckJavaName(name));
  const internal::Frame frame(class_->vm());
  KRPC_RETURN_IF_ERROR(frame.status());
  JNIEnv* env = frame.env();
  std::string method(name);
  std::string signature = internal::kBytesToBytes;
  Status missing =
      Status::NotFound(class_->class_name() + " has no method static native byte[] " + method + "(byte[])");
  jmethodID id = env->GetStaticMethodID(class_->as_class(), method.c_str(), signature.c_str());
  if (internal::Reflection(env).Recover()) return missing;

  // After the swap this is the old handler, which is destroyed outside the lock.
  auto native = std::make_shared<const internal::Native>(internal::Native{class_, id, std::move(handler)});
  auto& [mutex, natives] = internal::Slots();
  const std::lock_guard lock(mutex);
  auto* slot = std::ranges::find_if(natives, [id](const auto& held) { return held == nullptr || held->id == id; });
  if (slot == natives.end()) {
    return Status::IllegalState("cannot register " + method + ": a process can have " +
                                std::to_string(internal::kMostNatives) + " native methods");
  }
  const JNINativeMethod entry = {method.data(), signature.data(),
                                 reinterpret_cast<void*>(kEntryPoints[slot - natives.begin()])};
  env->RegisterNatives(class_->as_class(), &entry, 1);
  if (internal::Reflection(env).Recover()) return missing;
  slot->swap(native);
  return Status::OK();
}

}  // namespace krpc::jni
