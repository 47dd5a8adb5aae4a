// A server with Any fields, groups, extensions and metadata, for command_test.py. It runs until it is killed.
#include <krpc/reflection.h>
#include <krpc/server.h>
#include <unistd.h>

#include <iostream>
#include <memory>

#include "box.service.h"
#include "crate.pb.h"
#include "sticker.pb.h"
#include "toy.pb.h"

namespace {

class Boxes final : public store::BoxesIf {
 public:
  void Echo(const store::Box* request, store::Box* response, krpc::RpcContext* context) override {
    *response = *request;
    context->RespondSuccess();
  }

  void Surprise(const store::Box* /*request*/, store::Box* response, krpc::RpcContext* context) override {
    store::Toy toy;
    toy.set_size(7);
    store::Crate crate;
    if (!crate.add_items()->PackFrom(toy) || !response->mutable_item()->PackFrom(crate)) {
      return context->RespondFailure(krpc::Status::RuntimeError("cannot pack"));
    }
    response->SetExtension(store::care, store::FRAGILE);
    context->RespondSuccess();
  }

  krpc::Task<krpc::Status> Unpack(const store::Box* request, krpc::Writer<store::Box> out,
                                  krpc::RpcContext* /*context*/) override {
    co_return co_await out.WriteAsync(*request);
  }
};

// Gives each call its metadata back, and refuses one that asks for that.
krpc::Status Obey(krpc::IncomingCall& call) {
  for (const krpc::MetadataEntry& entry : call.context.metadata()) {
    KRPC_RETURN_IF_ERROR(call.context.SetResponseMetadata(entry.key, entry.value));
  }
  const bool refuses = krpc::FindMetadata(call.context.metadata(), "refuse") != nullptr;
  return refuses ? krpc::Status::ServiceUnavailable("as asked") : krpc::Status::OK();
}

}  // namespace

int main() {
  krpc::Server server({.interceptors = {Obey}});
  server.AddService(std::make_shared<Boxes>());
  krpc::AddReflectionService(server);
  if (!server.Start("127.0.0.1:0").ok()) return 1;
  std::cout << "PORT " << server.port() << '\n' << std::flush;
  pause();
}
