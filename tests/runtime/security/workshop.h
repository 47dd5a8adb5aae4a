// Makes real keys, certificates and a Kerberos realm in a temporary folder, with the makers' own programs.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <string>

namespace krpc::test {

class Workshop {
 public:
  // One for all tests, made on first use.
  static const Workshop& Shared();

  Workshop();
  Workshop(const Workshop&) = delete;
  Workshop& operator=(const Workshop&) = delete;
  ~Workshop();

  std::string Path(const std::string& name) const { return folder_ / name; }
  std::string Read(const std::string& name) const;
  void Write(const std::string& name, const std::string& contents) const;

  // Runs a shell command in the folder, and throws with its output if it fails.
  void Run(const std::string& command) const;

  // Takes the arguments of tests/make_certificate.sh.
  void MakeCertificate(const std::string& arguments) const;

 private:
  std::filesystem::path folder_;
};

// MIT's KDC on loopback, for the realm KRPC.TEST and for OTHER.TEST, which it trusts. It has kudu/localhost in
// server.keytab, and other/localhost in other.keytab. client.keytab has alice, alice/guest, bob/admin, alice@OTHER.TEST
// and alice/batch, whom a rule maps to alice. While it lives, this process uses its configuration.
class Realm {
 public:
  Realm();
  Realm(const Realm&) = delete;
  Realm& operator=(const Realm&) = delete;
  ~Realm();

  const Workshop& files() const { return files_; }

  // Logs alice in, and gives the name of the credential cache.
  std::string LogIn(const std::string& cache, const std::string& kinit_flags = "") const;

  // Grows each time that a client logs in.
  int CountLogins() const;

 private:
  Workshop files_;
  pid_t kdc_ = 0;
};

}  // namespace krpc::test
