#include "messages.h"

#include <google/protobuf/message_lite.h>

#include <limits>
#include <memory>
#include <string>
#include <tuple>

#include "exceptions.h"

namespace krpc::jni::internal {
namespace {

// Bytes are copied, because holding an array in place would stall the collector for as long as a parse takes.
class Scratch {
 public:
  explicit Scratch(size_t size)
      : large_(size > sizeof(small_) ? std::make_unique_for_overwrite<jbyte[]>(size) : nullptr) {}

  jbyte* data() { return large_ ? large_.get() : small_; }

 private:
  jbyte small_[1024];
  std::unique_ptr<jbyte[]> large_;
};

std::string MissingFields(const Message& message) {
  return "the " + std::string(message.GetTypeName()) + " lacks required fields: " + message.InitializationErrorString();
}

}  // namespace

Status ToByteArray(JNIEnv* env, const Message& message, jbyteArray* array) {
  if (!message.IsInitialized()) return Status::InvalidArgument(MissingFields(message));
  const size_t size = message.ByteSizeLong();
  if (size > std::numeric_limits<jsize>::max()) {
    return Status::InvalidArgument("a message of " + std::to_string(size) + " bytes is too long for a Java array");
  }
  *array = env->NewByteArray(static_cast<jsize>(size));
  if (*array == nullptr) return TakeException(env).Prepend("no room for " + std::to_string(size) + " bytes");
  Scratch bytes(size);
  std::ignore = message.SerializeWithCachedSizesToArray(reinterpret_cast<uint8_t*>(bytes.data()));
  env->SetByteArrayRegion(*array, 0, static_cast<jsize>(size), bytes.data());
  return Status::OK();
}

Status FromByteArray(JNIEnv* env, jbyteArray array, Message* message) {
  if (array == nullptr) return Status::Corruption("Java gave null for a " + std::string(message->GetTypeName()));
  const jsize size = env->GetArrayLength(array);
  Scratch bytes(size);
  env->GetByteArrayRegion(array, 0, size, bytes.data());
  if (!message->ParsePartialFromArray(bytes.data(), size)) {
    return Status::Corruption("Java gave " + std::to_string(size) + " bytes that are not a " +
                              std::string(message->GetTypeName()));
  }
  return message->IsInitialized() ? Status::OK() : Status::Corruption(MissingFields(*message));
}

}  // namespace krpc::jni::internal
