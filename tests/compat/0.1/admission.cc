// A controller, an executor and a coordinator.
#include <gtest/gtest.h>
#include <krpc/admission/client.h>
#include <krpc/admission/controller.h>
#include <krpc/admission/member.h>
#include <krpc/client.h>
#include <krpc/server.h>

#include <future>
#include <memory>
#include <stop_token>
#include <string>

namespace compat::admitting {

namespace admission = krpc::admission;

TEST(Admission, AdmitsQueuesAndDrains) {
  const auto pools = admission::ReadPoolsFile("pools.txtpb");
  const auto controller = admission::Controller::Create(
      {.pools = *pools, .coordinator_lease = std::chrono::seconds(60), .recovery_period = krpc::Duration::zero()});
  krpc::Server server;
  admission::AddAdmissionServices(server, **controller);
  ASSERT_TRUE(server.Start("127.0.0.1:0").ok());

  krpc::Client client;
  const admission::Endpoint endpoint(client, server.address());
  const krpc::UniqueId id = krpc::UniqueId::Random();
  const auto member = admission::Member::Create(  // Its address is only passed on.
      {admission::Endpoint(**controller)},
      {.address = "executor:27000", .memory_bytes = 32 << 20, .slots = 4, .id = id});
  admission::AdmissionClient coordinator(endpoint, {.silence_timeout = std::chrono::seconds(60)});

  admission::Request request{.user = "ann",
                             .memory_per_host_bytes = 16 << 20,
                             .slots_per_host = 2,
                             .min_hosts = 1,
                             .max_hosts = 1,
                             .excluded = {krpc::UniqueId::Random()}};
  const auto drained = std::make_shared<std::promise<void>>();
  {
    krpc::Result<admission::Ticket> ticket = coordinator.Admit(request);
    ticket->OnLost([](const krpc::Status& why) { ADD_FAILURE() << why; });
    const admission::ScheduledHost& host = ticket->schedule().hosts.at(0);
    EXPECT_TRUE(host.executor_id == id && host.address.port() == 27000 && host.memory_bytes == 8 << 20);
    const admission::PoolSnapshot pool = (*controller)->Snapshot().pools.at(0);
    EXPECT_TRUE(pool.options.name == "etl" && pool.options.weight == 2 && pool.admitted == 1);

    std::stop_source stop;
    const auto verdict = std::make_shared<std::promise<krpc::Status>>();
    coordinator.AdmitAsync(
        request,
        {.stop_token = stop.get_token(),
         .on_queued = [stop](const std::string& /*reason*/) mutable { stop.request_stop(); }},
        [verdict](const krpc::Result<admission::Ticket>& other) { verdict->set_value(other.status()); });
    EXPECT_TRUE(verdict->get_future().get().IsAborted() && ticket->status().ok());
    (*member)->Drain([drained] { drained->set_value(); });
    ticket->ReleaseHost(host.executor_id);
  }
  drained->get_future().wait();
}

}  // namespace compat::admitting
