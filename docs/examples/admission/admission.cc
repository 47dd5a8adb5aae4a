// A controller, an executor and a coordinator, as docs/services/admission.md shows them. Its argument is a pools file.

#include <krpc/admission/client.h>
#include <krpc/admission/controller.h>
#include <krpc/admission/member.h>
#include <krpc/client.h>
#include <krpc/server.h>

#include <future>
#include <iostream>
#include <memory>

namespace {

namespace admission = krpc::admission;

krpc::Status RunQuery(admission::AdmissionClient& coordinator) {
  krpc::Result<admission::Ticket> ticket =
      coordinator.Admit({.user = "ann", .memory_per_host_bytes = 4UL << 30, .slots_per_host = 2},
                        {.on_queued = [](const std::string& reason) { std::cerr << "queued: " << reason << '\n'; }});
  KRPC_RETURN_IF_ERROR(ticket.status());
  ticket->OnLost([](const krpc::Status& why) { std::cerr << "cancel the query: " << why << '\n'; });
  for (const admission::ScheduledHost& host : ticket->schedule().hosts) {
    std::cout << "run on " << host.address << " within " << host.memory_bytes << " bytes\n";
    ticket->ReleaseHost(host.executor_id);  // When that host has finished.
  }
  return ticket->status();  // Dropping the ticket releases the rest.
}

krpc::Status Run(const std::string& pools_file) {
  const auto pools = admission::ReadPoolsFile(pools_file);
  KRPC_RETURN_IF_ERROR(pools.status());
  // The cluster is new, so there is nothing to recover.
  const auto controller = admission::Controller::Create({.pools = *pools, .recovery_period = krpc::Duration::zero()});
  KRPC_RETURN_IF_ERROR(controller.status());
  krpc::Server server;
  admission::AddAdmissionServices(server, **controller);
  KRPC_RETURN_IF_ERROR(server.Start("127.0.0.1:0"));

  krpc::Client client;
  const admission::Endpoint endpoint(client, server.address());  // or endpoint(**controller), with no socket
  const auto executor =
      admission::Member::Create({endpoint}, {.address = "host1:27000", .memory_bytes = 8UL << 30, .slots = 8});
  KRPC_RETURN_IF_ERROR(executor.status());
  admission::AdmissionClient coordinator(endpoint);
  KRPC_RETURN_IF_ERROR(RunQuery(coordinator));

  const auto drained = std::make_shared<std::promise<void>>();
  (*executor)->Drain([drained] { drained->set_value(); });
  drained->get_future().wait();

  for (const admission::PoolSnapshot& pool : (*controller)->Snapshot().pools) {
    std::cout << pool.options.name << ": " << pool.admitted << " admitted, weight " << pool.options.weight << '\n';
  }
  return {};
}

}  // namespace

int main(int argc, char** argv) {
  const krpc::Status status = argc == 2 ? Run(argv[1]) : krpc::Status::InvalidArgument("give the path of a pools file");
  if (!status.ok()) std::cerr << status << '\n';
  return status.ok() ? 0 : 1;
}
