#include <algorithm>

#include "pages/pages.h"
#include "pages/readings.h"

namespace krpc::daemon {
namespace {

std::vector<Reading> ReadingsOf(const Result<jni::JvmMetrics>& jvm) {
  std::vector<Reading> readings = {{"jvm_up", jvm.ok(), "Whether the JVM gave its metrics."}};
  if (!jvm.ok()) return readings;
  readings.insert(
      readings.end(),
      {{"jvm_heap_used_bytes", jvm->heap_used_bytes, "Objects, live or not yet collected."},
       {"jvm_heap_committed_bytes", jvm->heap_committed_bytes, "The heap's present size."},
       {"jvm_heap_max_bytes", std::max<int64_t>(jvm->heap_max_bytes, 0), "The most that the heap may grow to."},
       {"jvm_non_heap_used_bytes", jvm->non_heap_used_bytes, "Classes and compiled code."},
       {"jvm_collections_total", jvm->collections, "Garbage collections."},
       {"jvm_collection_seconds_total", StatusCell::Seconds(jvm->collection_time).count(), "Time in collections."},
       {"jvm_threads", jvm->threads, "With the C++ threads that have called Java."},
       {"jvm_peak_threads", jvm->peak_threads, "The most that there have been."}});
  return readings;
}

}  // namespace

void AddJvmPage(StatusServer& status, const jni::Jvm& jvm) {
  AddPage(status, "jvm", "The JVM's memory, collections and threads", [&jvm] { return ReadingsOf(jvm.Metrics()); });
}

}  // namespace krpc::daemon
