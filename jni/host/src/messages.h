// Between protobuf messages and Java's byte arrays. A failure leaves no exception pending.
#pragma once

#include <jni.h>
#include <krpc/jni/method.h>

namespace krpc::jni::internal {

constexpr const char* kBytesToBytes = "([B)[B";

Status ToByteArray(JNIEnv* env, const Message& message, jbyteArray* array);
Status FromByteArray(JNIEnv* env, jbyteArray array, Message* message);

}  // namespace krpc::jni::internal
