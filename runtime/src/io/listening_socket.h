#pragma once

#include <krpc/address.h>
#include <krpc/result.h>
#include <sys/types.h>

#include <string>
#include <vector>

#include "io/socket.h"

namespace krpc::internal {

// A socket that accepts connections, and never blocks.
class KRPC_EXPORT ListeningSocket {
 public:
  // Listens at a Unix or numeric address, or at all the addresses of one name, on one port. Those that this machine
  // lacks are passed over, as with ::1 where IPv6 is off. It fails if any other is taken, since clients of the name
  // would be split between two servers. The file of a Unix socket that nothing listens on is replaced.
  static Result<std::vector<ListeningSocket>> OpenAll(const std::vector<Address>& addresses);

  // Accepts on a duplicate of `descriptor`, which others may go on using. So it is never shut down, and its file stays.
  static Result<ListeningSocket> Share(int descriptor);

  ListeningSocket(ListeningSocket&&) noexcept = default;
  // Removes a Unix socket's file, unless another has taken its place.
  ~ListeningSocket();

  int fd() const { return socket_.fd(); }
  bool is_shared() const { return is_shared_; }
  // With the real port.
  const Address& address() const { return address_; }

  // A socket that is not valid() if no connection is waiting.
  Result<Socket> Accept() const;

 private:
  struct File {
    std::string path;  // Absolute, as the working folder may change.
    dev_t device = 0;
    ino_t inode = 0;
  };

  static Result<ListeningSocket> Open(const Address& address);
  static Result<std::vector<ListeningSocket>> OpenAllOnce(const std::vector<Address>& addresses);
  ListeningSocket(Socket socket, bool is_shared);

  Socket socket_;
  Address address_;
  bool is_shared_;
  File file_;
};

}  // namespace krpc::internal
