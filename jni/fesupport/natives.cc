#include "natives.h"

#include <krpc/client.h>

#include <map>
#include <mutex>
#include <utility>

#include "common/wire.h"

namespace krpc::fesupport {
namespace {

using catalog::CatalogClient;
using catalog::CatalogHandlePB;
using catalog::GetPartialCatalogObjectResponsePB;
using catalog::NativeFetchRequestPB;
using catalog::NativeOpenRequestPB;
using catalog::NothingPB;

constexpr size_t kMaxHandles = 1024;

// Java holds numbers rather than pointers, so that a stale one is an error and not a crash.
struct Handles {
  std::mutex mutex;
  uint64_t last_id = 0;
  std::map<uint64_t, std::shared_ptr<CatalogClient>> clients;
};

// A native method is bound once for the whole process, so there is one table. Java may still call it during exit.
Handles& TheHandles() {
  static auto* const handles = new Handles;
  return *handles;
}

Result<CatalogHandlePB> OpenCatalog(const NativeOpenRequestPB& request) {
  struct Standalone {
    explicit Standalone(const Address& address) : catalog(client, address) {}

    Client client;
    CatalogClient catalog;
  };
  const auto standalone = std::make_shared<Standalone>(request.address());
  return Lend({standalone, &standalone->catalog});
}

Result<NothingPB> CloseCatalog(const CatalogHandlePB& handle) {
  TakeBack(handle);
  return NothingPB();
}

Result<GetPartialCatalogObjectResponsePB> Fetch(const NativeFetchRequestPB& request) {
  Handles& handles = TheHandles();
  std::unique_lock lock(handles.mutex);
  const auto found = handles.clients.find(request.catalog().id());
  if (found == handles.clients.end()) return Status::IllegalState("this client of the catalog is closed");
  const std::shared_ptr<CatalogClient> client = found->second;
  lock.unlock();
  return client->GetPartialCatalogObject(request.request());
}

Result<GetPartialCatalogObjectResponsePB> GetPartialCatalogObject(const NativeFetchRequestPB& request) {
  Result<GetPartialCatalogObjectResponsePB> response = Fetch(request);
  if (response.ok()) return response;
  GetPartialCatalogObjectResponsePB failure;
  common::ToProto(response.status(), failure.mutable_status());
  return failure;
}

}  // namespace

Status RegisterNatives(const jni::Jvm& jvm) {
  const Result<jni::JavaClass> type = jvm.FindClass("krpc.fe.FeSupport");
  KRPC_RETURN_IF_ERROR(type.status());
  KRPC_RETURN_IF_ERROR(type->RegisterNative("NativeOpenCatalog", std::function(OpenCatalog)));
  KRPC_RETURN_IF_ERROR(type->RegisterNative("NativeCloseCatalog", std::function(CloseCatalog)));
  return type->RegisterNative("NativeGetPartialCatalogObject", std::function(GetPartialCatalogObject));
}

Result<CatalogHandlePB> Lend(std::shared_ptr<CatalogClient> client) {
  Handles& handles = TheHandles();
  const std::lock_guard lock(handles.mutex);
  if (handles.clients.size() >= kMaxHandles) {
    return Status::ServiceUnavailable("Java already has " + std::to_string(kMaxHandles) + " clients of the catalog");
  }
  CatalogHandlePB handle;
  handle.set_id(++handles.last_id);
  handles.clients.emplace(handle.id(), std::move(client));
  return handle;
}

void TakeBack(const CatalogHandlePB& handle) {
  Handles& handles = TheHandles();
  std::unique_lock lock(handles.mutex);
  const auto removed = handles.clients.extract(handle.id());
  lock.unlock();  // Before the client is destroyed, which may block.
}

}  // namespace krpc::fesupport
