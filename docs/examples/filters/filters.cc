// Two hosts each build part of a join, and a scan on the second drops the rows that cannot match.

#include <krpc/client.h>
#include <krpc/exchange/data_stream_service.h>

#include <chrono>
#include <cstdint>
#include <future>
#include <iostream>
#include <utility>
#include <vector>

namespace {

namespace exchange = krpc::exchange;

constexpr int32_t kCustomers = 1;

struct Host {
  krpc::Client client;
  exchange::StreamManager streams{client};
  exchange::FilterManager filters{client};
  krpc::Server server;

  krpc::Status Start() {
    exchange::AddDataStreamService(server, streams, filters);
    return server.Start("127.0.0.1:0");
  }
};

krpc::Status Build(const exchange::QueryFilters& query, const exchange::FilterSpec& spec, size_t producer,
                   const std::vector<int64_t>& keys) {
  krpc::Result<exchange::RuntimeFilter> part = exchange::RuntimeFilter::Create(spec);
  if (!part.ok()) return part.status();
  KRPC_RETURN_IF_ERROR(part->Insert(exchange::Keys("l", keys.size(), {.values = keys.data()})));
  return query.Produce(kCustomers, producer, std::move(*part));
}

// A scan need not even open its files if the build side was empty.
krpc::Task<bool> IsWorthScanning(exchange::FilterTarget target) {
  const std::shared_ptr<const exchange::RuntimeFilter> filter = co_await target.WaitAsync();
  co_return filter == nullptr || !filter->passes_nothing();
}

}  // namespace

int main() {
  Host first;
  Host second;
  if (!first.Start().ok() || !second.Start().ok()) return 1;

  const exchange::FilterSpec spec{.key_format = "l", .bloom_bytes = exchange::BloomBytesFor(4)};
  exchange::FilterPlan plan{.query_id = krpc::UniqueId::Random()};
  plan.hosts = {first.server.address(), second.server.address()};
  plan.filters.push_back({.id = kCustomers, .spec = spec, .producers = {0, 1}, .targets = {1}});
  plan.wait_timeout = std::chrono::seconds(30);  // So that the output is the same on a busy machine.
  const krpc::Result<exchange::QueryFilters> on_first = first.filters.Register(plan, 0);
  const krpc::Result<exchange::QueryFilters> on_second = second.filters.Register(plan, 1);
  if (!on_first.ok() || !on_second.ok()) return 1;

  if (!Build(*on_first, spec, 0, {10, 30}).ok() || !Build(*on_second, spec, 1, {20, 40}).ok()) return 1;

  const std::vector<int64_t> keys = {10, 11, 20, 21, 22};
  const krpc::Result<exchange::FilterTarget> target = on_second->Target(kCustomers);
  if (!target.ok()) return 1;
  target->Wait();
  std::vector<uint8_t> passes(keys.size());
  const size_t kept = target->Apply(exchange::Keys("l", keys.size(), {.values = keys.data()}), passes);

  // The same wait in its other two forms.
  if (!krpc::SyncWait(IsWorthScanning(*target))) return 1;
  const auto runnable = std::make_shared<std::promise<void>>();
  if (!target->TryWait([runnable] { runnable->set_value(); })) runnable->get_future().wait();

  std::cout << "kept " << kept << " of " << keys.size() << " rows\n";
  return kept == 2 ? 0 : 1;
}
