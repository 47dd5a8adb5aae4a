#pragma once

#include <krpc/address.h>
#include <krpc/fwd.h>
#include <krpc/io_threads.h>

#include <memory>
#include <string>

namespace krpc::admission {
namespace internal {
class Transport;
}

class Controller;

// The way to a controller. Immutable, cheap to copy, and safe to share among threads. It may outlive what it was made
// from.
class Endpoint {
 public:
  // A controller in this process, reached without a socket. Callbacks run on the controller's I/O threads.
  Endpoint(Controller& controller);

  // A controller that a server offers, reached on the plane "admission". A name is resolved again whenever the
  // connection breaks. Callbacks run on the I/O threads of `client`. `server_name` is as in ProxyOptions.
  Endpoint(Client& client, const Address& address, const std::string& server_name = {});

 private:
  friend class AdmissionClient;
  friend class Member;

  std::shared_ptr<IoThreads> io_threads_;
  std::shared_ptr<internal::Transport> transport_;
};

}  // namespace krpc::admission
