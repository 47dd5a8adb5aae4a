// Creates the JVM.
#include <krpc/jni/jvm.h>

#include <dlfcn.h>
#include <glog/logging.h>

#include <algorithm>
#include <future>
#include <mutex>

#include "base/text.h"
#include "base/thread.h"
#include "plan.h"
#include "start_environment.h"
#include "trial.h"
#include "vm.h"

namespace krpc::jni {
namespace internal {
namespace {

constexpr int kOldestJava = 17;
constexpr int kNewestJavaForOurHadoop = 22;  // HADOOP-19212

template <typename Function>
Function* Symbol(void* library, const char* name) {
  return reinterpret_cast<Function*>(dlsym(library, name));
}

// libhdfs finds the functions of libjvm because they are global. Neither is ever unloaded.
Result<void*> Load(const std::string& path, const char* expected_symbol) {
  void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_GLOBAL);
  if (library != nullptr && dlsym(library, expected_symbol) != nullptr) return library;
  const std::string reason = dlerror();
  return Status::IOError("cannot load " + krpc::internal::Quoted(path) + ": " + reason);
}

JavaVM* CreatedVm(void* libjvm) {
  auto* get = Symbol<decltype(JNI_GetCreatedJavaVMs)>(libjvm, "JNI_GetCreatedJavaVMs");
  JavaVM* vm = nullptr;
  jsize count = 0;
  return get != nullptr && get(&vm, 1, &count) == JNI_OK && count == 1 ? vm : nullptr;
}

Status CheckVersion(const Plan& plan, int version) {
  const std::string java = krpc::internal::Quoted(plan.java) + " is Java " + std::to_string(version);
  if (version < kOldestJava) return Status::NotSupported(java + ", but 17 or later is needed");
  if (plan.libhdfs_is_ours && version > kNewestJavaForOurHadoop) {
    return Status::NotSupported(java + ", but the Hadoop installed with KRPC runs on 17 to 22: set JAVA_HOME");
  }
  return Status::OK();
}

// Once libhdfs has given up on a thread it detaches it, and any further call from that thread would crash.
std::string WhyLibhdfsFailed(void* libhdfs, JavaVM* vm) {
  auto* root_cause = Symbol<const char*()>(libhdfs, "hdfsGetLastExceptionRootCause");
  void* env = nullptr;
  const bool attached = vm != nullptr && vm->GetEnv(&env, kJniVersion) == JNI_OK;
  const char* reason = attached && root_cause != nullptr ? root_cause() : nullptr;
  return reason != nullptr ? reason : "it has written the reason to standard error";
}

Result<const Vm*> CreateByLibhdfs(void* libjvm, void* libhdfs) {
  // The local file system needs no server. It is never disconnected, because Java code shares it.
  const bool connected = Symbol<void*(const char*, uint16_t)>(libhdfs, "hdfsConnect")(nullptr, 0) != nullptr;
  JavaVM* vm = CreatedVm(libjvm);
  if (connected && vm != nullptr) return DescribeVm(vm, Jvm::Creator::kLibhdfs);
  return Status::RuntimeError("libhdfs could not start: " + WhyLibhdfsFailed(libhdfs, vm));
}

Result<const Vm*> CreateByJni(void* libjvm, Plan plan) {
  std::string class_path = "-Djava.class.path=" + plan.class_path;
  std::vector<JavaVMOption> options = {{.optionString = class_path.data()}};
  for (Argument& argument : plan.arguments) {
    if (argument.source == Source::kJavaToolOptions || argument.source == Source::kJavaOptions) continue;
    options.push_back({.optionString = argument.text.data()});
  }
  JavaVMInitArgs arguments = {kJniVersion, static_cast<jint>(options.size()), options.data(), JNI_FALSE};
  JavaVM* vm = nullptr;
  void* env = nullptr;
  const jint error = Symbol<decltype(JNI_CreateJavaVM)>(libjvm, "JNI_CreateJavaVM")(&vm, &env, &arguments);
  if (error != JNI_OK) return Status::RuntimeError("JNI_CreateJavaVM failed with error " + std::to_string(error));
  Result<const Vm*> described = DescribeVm(vm, Jvm::Creator::kJni);
  vm->DetachCurrentThread();
  return described;
}

// On a thread of its own, so that the wait has a limit, and because libhdfs spoils a thread on which it has failed.
Result<const Vm*> Create(const Plan& plan, void* libjvm, void* libhdfs,
                         std::chrono::steady_clock::time_point deadline) {
  auto task = std::make_shared<std::packaged_task<Result<const Vm*>()>>([plan, libjvm, libhdfs] {
    const StartEnvironment environment(plan);
    return libhdfs != nullptr ? CreateByLibhdfs(libjvm, libhdfs) : CreateByJni(libjvm, plan);
  });
  std::future<Result<const Vm*>> created = task->get_future();
  Result<std::thread> thread = krpc::internal::StartThread("krpc-jvm-start", [task] { (*task)(); });
  KRPC_RETURN_IF_ERROR(thread.status());
  if (created.wait_until(deadline) != std::future_status::ready) {
    thread->detach();
    return Status::TimedOut("the JVM did not start within start_timeout, with " + Describe(plan.arguments));
  }
  thread->join();
  return created.get();
}

void LogPlan(const Plan& plan, int version) {
  LOG(INFO) << "Starting Java " << version << " from " << krpc::internal::Quoted(plan.libjvm) << " through "
            << (plan.libhdfs.empty() ? "JNI_CreateJavaVM, without libhdfs"
                                     : "libhdfs, " + krpc::internal::Quoted(plan.libhdfs));
  LOG(INFO) << "JVM options, of which later ones win: " << Describe(plan.arguments);
  LOG(INFO) << "JVM class path: " << plan.class_path;
}

}  // namespace
}  // namespace internal

Result<Jvm> Jvm::Start(const JvmOptions& options) {
  static std::mutex mutex;
  static bool tried = false;
  const std::lock_guard lock(mutex);
  if (tried) return Status::IllegalState("a process gets one try at creating a JVM, and this one has had it");
  if (internal::CreatedVm(RTLD_DEFAULT) != nullptr) {
    return Status::IllegalState("this process already has a JVM, which would ignore the options: use Jvm::Adopt");
  }
  const auto deadline = std::chrono::steady_clock::now() +
                        std::clamp<Duration>(options.start_timeout, Duration::zero(), std::chrono::years(1));

  const Result<internal::Plan> plan = internal::MakePlan(options);
  KRPC_RETURN_IF_ERROR(plan.status());
  const Result<int> version = internal::TryInChildProcess(*plan, deadline);
  KRPC_RETURN_IF_ERROR(version.status());
  KRPC_RETURN_IF_ERROR(internal::CheckVersion(*plan, *version));
  if (!plan->libhdfs.empty()) KRPC_RETURN_IF_ERROR(internal::TryHadoopInChildProcess(*plan, deadline));

  const Result<void*> libjvm = internal::Load(plan->libjvm, "JNI_CreateJavaVM");
  KRPC_RETURN_IF_ERROR(libjvm.status());
  tried = true;  // Another try might load a second libjvm.
  const Result<void*> libhdfs =
      plan->libhdfs.empty() ? Result<void*>(static_cast<void*>(nullptr)) : internal::Load(plan->libhdfs, "hdfsConnect");
  KRPC_RETURN_IF_ERROR(libhdfs.status());

  internal::LogPlan(*plan, *version);
  const Result<const internal::Vm*> vm = internal::Create(*plan, *libjvm, *libhdfs, deadline);
  KRPC_RETURN_IF_ERROR(vm.status());
  return Jvm(*vm);
}

Result<Jvm> Jvm::Adopt(JavaVM* vm) {
  if (vm == nullptr) return Status::InvalidArgument("the JVM to adopt is null");
  const Result<const internal::Vm*> described = internal::DescribeVm(vm, Creator::kOther);
  KRPC_RETURN_IF_ERROR(described.status());
  return Jvm(*described);
}

Jvm::Creator Jvm::creator() const { return vm_->creator; }

JavaVM* Jvm::java_vm() const { return vm_->java_vm; }

}  // namespace krpc::jni
