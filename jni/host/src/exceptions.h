// Between Java's exceptions and Status.
#pragma once

#include <jni.h>
#include <krpc/status.h>

namespace krpc::jni::internal {

// Clears the pending exception and describes it. OK if there is none.
Status TakeException(JNIEnv* env);

// Leaves an exception pending: the one that `owner` makes of the failure, or else a RuntimeException.
void ThrowStatus(JNIEnv* env, jclass owner, const Status& failure);

}  // namespace krpc::jni::internal
