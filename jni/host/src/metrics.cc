#include <krpc/jni/jvm.h>

#include <algorithm>

#include "exceptions.h"
#include "reflection.h"
#include "vm.h"

namespace krpc::jni {

Result<JvmMetrics> Jvm::Metrics() const {
  constexpr const char* kFactory = "java/lang/management/ManagementFactory";
  constexpr const char* kReturnsUsage = "()Ljava/lang/management/MemoryUsage;";
  const internal::Frame frame(*vm_);
  KRPC_RETURN_IF_ERROR(frame.status());
  internal::Reflection java(frame.env());
  JvmMetrics metrics;

  jobject memory = java.CallStatic(kFactory, "getMemoryMXBean", "()Ljava/lang/management/MemoryMXBean;");
  jobject heap = java.Call(memory, "getHeapMemoryUsage", kReturnsUsage);
  metrics.heap_used_bytes = java.CallLong(heap, "getUsed");
  metrics.heap_committed_bytes = java.CallLong(heap, "getCommitted");
  metrics.heap_max_bytes = java.CallLong(heap, "getMax");
  metrics.non_heap_used_bytes = java.CallLong(java.Call(memory, "getNonHeapMemoryUsage", kReturnsUsage), "getUsed");

  jobject collectors = java.CallStatic(kFactory, "getGarbageCollectorMXBeans", "()Ljava/util/List;");
  for (jint left = java.CallInt(collectors, "size"); left > 0; --left) {
    jobject collector = java.Call(collectors, "get", "(I)Ljava/lang/Object;", left - 1);
    // A collector that keeps no count gives -1.
    metrics.collections += std::max<jlong>(0, java.CallLong(collector, "getCollectionCount"));
    metrics.collection_time +=
        std::chrono::milliseconds(std::max<jlong>(0, java.CallLong(collector, "getCollectionTime")));
  }

  jobject threads = java.CallStatic(kFactory, "getThreadMXBean", "()Ljava/lang/management/ThreadMXBean;");
  metrics.threads = java.CallInt(threads, "getThreadCount");
  metrics.peak_threads = java.CallInt(threads, "getPeakThreadCount");

  KRPC_RETURN_IF_ERROR(internal::TakeException(frame.env()).Prepend("cannot read the JVM's metrics"));
  return metrics;
}

}  // namespace krpc::jni
