// The entry of libfesupport.so, for a JVM that no C++ program hosts.
#include <jni.h>

#include <iostream>

#include "natives.h"

extern "C" JNIEXPORT jint JNI_OnLoad(JavaVM* vm, void* /*reserved*/) {
  const krpc::Result<krpc::jni::Jvm> jvm = krpc::jni::Jvm::Adopt(vm);
  const krpc::Status registered = jvm.ok() ? krpc::fesupport::RegisterNatives(*jvm) : jvm.status();
  if (registered.ok()) return JNI_VERSION_10;
  std::cerr << "libfesupport.so: " << registered << '\n';  // The error that Java throws cannot carry it.
  return JNI_ERR;
}
