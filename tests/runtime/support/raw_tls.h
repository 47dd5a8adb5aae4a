// TLS for the raw peers, straight from OpenSSL.
#pragma once

#include <sys/types.h>

#include <string>
#include <string_view>

struct ssl_st;

namespace krpc::test {

// Set by --encrypted. The fixture's clients and servers then encrypt on loopback, and so do raw peers that negotiate.
inline bool encrypt_everything = false;

class RawTls {
 public:
  enum class Side { kClient, kServer };

  explicit RawTls(Side side);
  RawTls(const RawTls&) = delete;
  RawTls& operator=(const RawTls&) = delete;
  ~RawTls();

  // Takes the peer's flight, and gives ours.
  std::string Handshake(std::string_view flight);
  // After the handshake.
  void ReadFrom(int fd);

  std::string Encrypt(std::string_view plaintext);
  // As recv does.
  ssize_t Receive(char* into, size_t size, bool peek);

 private:
  std::string TakeOutput();

  ssl_st* ssl_;
};

}  // namespace krpc::test
