#include <krpc/client.h>
#include <krpc/exchange/filter_manager.h>

#include <string>
#include <utility>

#include "filter/filter_registry.h"

namespace krpc::exchange {

std::shared_ptr<const RuntimeFilter> FilterTarget::Poll() const { return scan_->arrival()->Poll(); }

std::shared_ptr<const RuntimeFilter> FilterTarget::Wait(const std::stop_token& stop_token) const {
  return scan_->arrival()->Wait(stop_token);
}

Task<std::shared_ptr<const RuntimeFilter>> FilterTarget::WaitAsync() const {
  return internal::FilterArrival::WaitAsync(scan_->arrival());
}

bool FilterTarget::TryWait(const Waker& waker) const { return scan_->arrival()->TryWait(waker); }

size_t FilterTarget::Apply(const Keys& keys, std::span<uint8_t> passes) const { return scan_->Apply(keys, passes); }

FilterTargetStats FilterTarget::GetStats() const { return scan_->GetStats(); }

QueryFilters& QueryFilters::operator=(QueryFilters&& other) noexcept {
  QueryFilters taken(std::move(other));
  registry_.swap(taken.registry_);
  query_.swap(taken.query_);
  return *this;
}

QueryFilters::~QueryFilters() {
  if (query_ != nullptr) registry_->Remove(query_);
}

Status QueryFilters::Produce(int32_t filter_id, size_t producer, RuntimeFilter part) const {
  const Result<internal::FilterStation*> station = query_->Find(filter_id);
  if (!station.ok()) return station.status();
  return (*station)->Produce(producer, std::move(part)).Prepend("filter " + std::to_string(filter_id));
}

Result<FilterTarget> QueryFilters::Target(int32_t filter_id) const {
  const Result<internal::FilterStation*> station = query_->Find(filter_id);
  if (!station.ok()) return station.status();
  if ((*station)->arrival() == nullptr) {
    return Status::InvalidArgument("this host is not a target of filter " + std::to_string(filter_id));
  }
  return FilterTarget(std::make_shared<internal::FilterScan>((*station)->arrival()));
}

bool QueryFilters::IsSending() const { return query_->IsSending(); }

void QueryFilters::Cancel() const { query_->Close(); }

FilterManager::FilterManager(Client& client, FilterOptions options)
    : client_(client),
      registry_(std::make_shared<internal::FilterRegistry>(
          std::make_shared<internal::FilterContext>(options, client.io_threads()))) {}

FilterManager::~FilterManager() { registry_->Shutdown(); }

Result<QueryFilters> FilterManager::Register(const FilterPlan& plan, size_t this_host) {
  KRPC_RETURN_IF_ERROR(client_.io_threads()->status());
  const Result<std::shared_ptr<internal::FilterQuery>> query = registry_->Register(client_, plan, this_host);
  if (!query.ok()) return query.status();
  return QueryFilters(registry_, *query);
}

FilterStats FilterManager::GetStats() const { return registry_->GetStats(); }

}  // namespace krpc::exchange
