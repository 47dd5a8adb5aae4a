#include "krpcd/serve.h"

#include <glog/logging.h>
#include <krpc/daemon/daemon_service.service.h>
#include <krpc/health.h>
#include <krpc/reflection.h>
#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <iostream>
#include <utility>

#include "base/text.h"
#include "common/access_check.h"
#include "common/wire.h"
#include "krpcd/java.h"
#include "krpcd/listen_address.h"
#include "krpcd/process.h"
#include "pages/pages.h"
#include "shared/security.h"

namespace krpc::daemon {
namespace {

// How other threads tell the main one that the drain is over.
constexpr int kDrainedSignal = SIGUSR1;

class DaemonService final : public DaemonServiceIf {
 public:
  DaemonService(const Process& process, std::weak_ptr<Duties> duties)
      : access_(process.server, process.daemons_only), role_(process.options.role), duties_(std::move(duties)) {}

  void GetStatus(const GetStatusRequestPB* /*request*/, GetStatusResponsePB* response, RpcContext* context) override {
    if (access_.Refuses(context)) return;
    response->set_role(ToString(role_));
    response->set_pid(getpid());
    if (const std::shared_ptr<Duties> duties = duties_.lock()) duties->Describe(response);
    context->RespondSuccess();
  }

 private:
  const common::AccessCheck access_;
  const Role role_;
  const std::weak_ptr<Duties> duties_;
};

Status HealthOf(const std::shared_ptr<Duties>& duties) {
  if (duties == nullptr) return Status::ServiceUnavailable("it is stopping");
  if (duties->node() != nullptr) KRPC_RETURN_IF_ERROR(duties->node()->AcceptRequest().status());
  GetStatusResponsePB status;
  duties->Describe(&status);
  return common::FromProto(status.readiness());
}

sigset_t SetOf(std::initializer_list<int> signals) {
  sigset_t set;
  sigemptyset(&set);
  for (const int signal : signals) sigaddset(&set, signal);
  return set;
}

// Until the daemon serves there is nothing to drain, and a start may take long. Threads that begin meanwhile inherit
// the mask, so from then on the handler only passes a signal to the main thread, which has it blocked.
std::atomic<bool> serving = false;
pthread_t main_thread;

void OnEarlySignal(int signal) {
  if (serving) {
    pthread_kill(main_thread, signal);
  } else if (signal != SIGHUP) {
    _exit(0);
  }
}

void TakeSignals() {
  main_thread = pthread_self();
  std::signal(SIGPIPE, SIG_IGN);
  for (const int signal : {SIGTERM, SIGINT, SIGHUP}) std::signal(signal, OnEarlySignal);
  const sigset_t drained = SetOf({kDrainedSignal});
  pthread_sigmask(SIG_SETMASK, &drained, nullptr);
}

// Gives the time by which the server must have shut down.
TimePoint ServeUntilDrained(Process& process, const Duties& duties, const sigset_t& signals) {
  constexpr timespec kLogCheckInterval = {.tv_sec = 5};
  const DaemonOptions& options = process.options;
  std::optional<TimePoint> deadline;
  for (int signal = 0; (signal = sigtimedwait(&signals, nullptr, &kLogCheckInterval)) != kDrainedSignal;) {
    if (signal < 0) {
      if (process.cluster) process.cluster->RotateLog({options.role, options.number});
    } else if (signal == SIGHUP) {
      LOG(INFO) << "reloading certificates: " << process.server.ReloadCertificates() << " as a server, "
                << process.client.ReloadCertificates() << " as a client";
    } else if (!deadline) {
      LOG(INFO) << "draining, for at most " << internal::DurationText(options.drain_timeout);
      deadline = process.io_threads->Now() + options.drain_timeout;
      if (duties.node() == nullptr) break;
      duties.node()->Drain(options.drain_timeout);
    }
  }
  return deadline.value_or(process.io_threads->Now() + options.drain_timeout);
}

Result<std::shared_ptr<Duties>> StartDuties(Process& process) {
  constexpr std::array kStarts = {StartCoordinator, StartExecutor, StartAdmission, StartCatalog};
  return kStarts[static_cast<size_t>(process.options.role)](process);
}

StatusServerOptions StatusOptionsOf(const DaemonOptions& options) {
  StatusServerOptions status = {.title = "krpcd " + DaemonName{options.role, options.number}.ToString(),
                                .allow_unauthenticated = options.security.allow_unauthenticated(),
                                .secret_path = !options.cluster_dir.empty()};
  for (const std::string& name : {options.hostname, options.listen.host()}) {
    if (!name.empty()) status.host_names.push_back(name);
  }
  return status;
}

Status StartPages(StatusServer& pages, const Process& process, const Duties& duties) {
  pages.AddServer(process.server);
  pages.AddClient(process.client);
  duties.AddPages(pages);
  if (process.jvm) AddJvmPage(pages, *process.jvm);
  KRPC_RETURN_IF_ERROR(pages.Start(*process.options.status_listen).Prepend("--status_listen"));
  LOG(INFO) << "status pages are at " << pages.url();
  return Status::OK();
}

Status ServeIn(const std::optional<ClusterDir>& cluster, const DaemonOptions& options) {
  const DaemonName name = {options.role, options.number};
  std::optional<jni::Jvm> jvm;
  if (HasJvm(options.role)) {
    // Before any thread of ours, as it changes the environment.
    const Result<jni::Jvm> started = StartJava(options, cluster ? cluster->temp_dir(name) : "");
    KRPC_RETURN_IF_ERROR(started.status());
    jvm = *started;
  }

  Process process(options, cluster, jvm, [] { pthread_kill(main_thread, kDrainedSignal); });
  KRPC_RETURN_IF_ERROR(process.server.Bind(options.listen));
  KRPC_RETURN_IF_ERROR(process.PublicAddress().status().Prepend("--hostname"));
  const Result<std::shared_ptr<Duties>> duties = StartDuties(process);
  KRPC_RETURN_IF_ERROR(duties.status());
  process.server.AddService(std::make_shared<DaemonService>(process, *duties));
  AddReflectionService(process.server);
  AddHealthService(process.server, {.check = [weak = std::weak_ptr(*duties)](const std::string& /*service*/) {
                     return HealthOf(weak.lock());
                   }});

  const sigset_t signals = SetOf({SIGTERM, SIGINT, SIGHUP, kDrainedSignal});
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  serving = true;
  StatusServer pages(StatusOptionsOf(options));
  if (options.status_listen) KRPC_RETURN_IF_ERROR(StartPages(pages, process, **duties));
  KRPC_RETURN_IF_ERROR(process.server.Start());
  Status published = cluster ? cluster->Publish(name, process.PublicAddress().ToString(), pages.url()) : Status::OK();
  TimePoint deadline = process.io_threads->Now();
  if (published.ok()) {
    LOG(INFO) << name.ToString() << " serves on " << process.server.address();
    std::cout << "READY " << process.PublicAddress() << '\n' << std::flush;
    deadline = ServeUntilDrained(process, **duties, signals);
  }
  const bool answered_all = process.server.Shutdown(deadline);
  LOG(INFO) << (answered_all ? "drained" : "the drain has run out of time");
  return published;
}

}  // namespace

Status Serve(DaemonOptions options) {
  TakeSignals();
  const bool has_address = options.listen.status().ok();
  if (!has_address) options.listen = Address(kLoopback, 0);
  KRPC_RETURN_IF_ERROR(CheckForDaemons(options.security));
  KRPC_RETURN_IF_ERROR(CheckListenAddresses(options));
  if (options.cluster_dir.empty()) return ServeIn(std::nullopt, options);

  const Result<ClusterDir> cluster = ClusterDir::OpenOrCreate(options.cluster_dir);
  KRPC_RETURN_IF_ERROR(cluster.status());
  const DaemonName name = {options.role, options.number};
  KRPC_RETURN_IF_ERROR(cluster->Claim(name));

  const std::filesystem::path temp_dir = cluster->temp_dir(name);
  std::error_code error;
  std::filesystem::remove_all(temp_dir, error);
  std::filesystem::create_directories(temp_dir, error);
  if (error) return FileError("make the folder", temp_dir, error.value());
  setenv("TMPDIR", temp_dir.c_str(), /*replace=*/1);
  if (!has_address && !AdmitsOtherUsers(options.security)) {
    const Result<Address> socket = cluster->SocketOf(name);
    KRPC_RETURN_IF_ERROR(socket.status());
    options.listen = *socket;
  }
  return ServeIn(*cluster, options);
}

}  // namespace krpc::daemon
