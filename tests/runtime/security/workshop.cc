#include "security/workshop.h"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <fstream>
#include <sstream>
#include <stdexcept>

#include "support/events.h"
#include "support/raw_peer.h"

namespace krpc::test {
namespace {

constexpr const char* kWithAdminPrograms = "PATH=$PATH:/usr/sbin; ";

}  // namespace

const Workshop& Workshop::Shared() {
  static const Workshop kShared;
  static std::once_flag made;
  std::call_once(made, [] {
    kShared.MakeCertificate("ca /CN=ca");
    kShared.MakeCertificate("rogue-ca /CN=rogue-ca");
    kShared.MakeCertificate("server /CN=server ca subjectAltName=DNS:localhost,IP:127.0.0.1");
    kShared.MakeCertificate("elsewhere /CN=elsewhere ca subjectAltName=DNS:elsewhere.test");
    kShared.MakeCertificate("rogue-server /CN=server rogue-ca subjectAltName=DNS:localhost,IP:127.0.0.1");
    kShared.MakeCertificate(
        "carol /CN=ignored/UID=carol ca 2.25.243346677289068076843480765133256509912=ASN1:UTF8String:carol@KRPC.TEST");
    kShared.MakeCertificate("nameless /CN=nameless ca");
    kShared.MakeCertificate("mallory /UID=root rogue-ca");
    kShared.Run(
        "for n in signer forger; do openssl genrsa -out $n.key 2048 && openssl rsa -pubout -in $n.key -out $n.pub; "
        "done");
  });
  return kShared;
}

Workshop::Workshop() {
  std::string pattern = std::filesystem::temp_directory_path() / "krpc-test-XXXXXX";
  if (mkdtemp(pattern.data()) == nullptr) throw std::runtime_error("cannot make a temporary folder");
  folder_ = pattern;
}

Workshop::~Workshop() { std::filesystem::remove_all(folder_); }

std::string Workshop::Read(const std::string& name) const {
  std::ostringstream contents;
  contents << std::ifstream(Path(name)).rdbuf();
  return contents.str();
}

void Workshop::Write(const std::string& name, const std::string& contents) const {
  std::ofstream(Path(name)) << contents;
}

void Workshop::Run(const std::string& command) const {
  const std::string line = "cd '" + folder_.string() + "' && (" + kWithAdminPrograms + command + ") >output.log 2>&1";
  if (std::system(line.c_str()) != 0) throw std::runtime_error(command + " failed: " + Read("output.log"));
}

void Workshop::MakeCertificate(const std::string& arguments) const {
  Run("'" KRPC_TESTS_DIR "/make_certificate.sh' " + arguments);
}

Realm::Realm() {
  const DeadPort port;  // Held until the KDC listens, or another test could take it meanwhile.
  port.Lend();
  const std::string kdc = port.address().ToString();
  std::ostringstream config;
  config << "[libdefaults]\n default_realm = KRPC.TEST\n udp_preference_limit = 1\n rdns = false\n"
         << " dns_lookup_kdc = false\n dns_lookup_realm = false\n dns_canonicalize_hostname = false\n"
         << " qualify_shortname = \"\"\n default_ccache_name = FILE:" << files_.Path("no-cache") << "\n"
         << "[kdcdefaults]\n kdc_listen = \"\"\n kdc_tcp_listen = " << kdc << "\n"
         << "[domain_realm]\n localhost = KRPC.TEST\n"
         << "[realms]\n";
  for (const std::string realm : {"KRPC.TEST", "OTHER.TEST"}) {
    config << realm << " = {\n kdc = " << kdc << "\n database_name = " << files_.Path(realm)
           << "\n key_stash_file = " << files_.Path(realm + ".stash")
           << "\n auth_to_local = RULE:[2:$1 $2](.* batch)s/ batch//\n auth_to_local = DEFAULT\n }\n";
  }
  config << "[logging]\n kdc = FILE:" << files_.Path("kdc.log") << "\n";
  files_.Write("krb5.conf", config.str());
  setenv("KRB5_CONFIG", files_.Path("krb5.conf").c_str(), 1);
  setenv("KRB5_KDC_PROFILE", files_.Path("krb5.conf").c_str(), 1);
  unsetenv("KRB5CCNAME");
  files_.Run(R"(set -e
    for realm in KRPC.TEST OTHER.TEST; do
      kdb5_util -r $realm create -s -P master
      kadmin.local -r $realm addprinc -pw trust krbtgt/KRPC.TEST@OTHER.TEST
    done
    add() { kadmin.local -r $1 addprinc -randkey $2@$1 && kadmin.local -r $1 ktadd -k $3.keytab $2@$1; }
    add KRPC.TEST kudu/localhost server
    add KRPC.TEST other/localhost other
    for name in alice alice/guest alice/batch bob/admin; do add KRPC.TEST $name client; done
    add OTHER.TEST alice client)");

  const std::string command =
      std::string(kWithAdminPrograms) + "exec krb5kdc -n -r KRPC.TEST -r OTHER.TEST 2>/dev/null";
  kdc_ = fork();
  if (kdc_ == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    execl("/bin/sh", "sh", "-c", command.c_str(), nullptr);
    _exit(127);
  }
  WaitUntil("the KDC starts",
            [this] { return files_.Read("kdc.log").find("commencing operation") != std::string::npos; });
}

Realm::~Realm() {
  kill(kdc_, SIGKILL);
  waitpid(kdc_, nullptr, 0);
}

std::string Realm::LogIn(const std::string& cache, const std::string& kinit_flags) const {
  std::string name = "FILE:" + files_.Path(cache);
  files_.Run("kinit " + kinit_flags + " -k -t client.keytab -c '" + name + "' alice");
  return name;
}

int Realm::CountLogins() const {
  std::istringstream log(files_.Read("kdc.log"));
  int logins = 0;
  for (std::string line; std::getline(log, line);) {
    logins += line.find("AS_REQ") != std::string::npos && line.find("ISSUE") != std::string::npos ? 1 : 0;
  }
  return logins;
}

}  // namespace krpc::test
