#pragma once

#include <krpc/address.h>
#include <sys/types.h>

#include <string>
#include <vector>

namespace krpc::test {

// A real krpcd. It is killed when this is dropped, or when the thread that made it ends, however that comes about.
class Krpcd {
 public:
  explicit Krpcd(std::vector<std::string> flags);
  Krpcd(const Krpcd&) = delete;
  Krpcd& operator=(const Krpcd&) = delete;
  ~Krpcd();

  // Waits until it serves, and throws if it ends first.
  const Address& address();

  pid_t pid() const { return pid_; }

  // Gives -1 if a signal ended it.
  int WaitForExit();

 private:
  pid_t pid_ = 0;
  int output_ = -1;
  Address address_;
};

}  // namespace krpc::test
