#include "credentials.h"

#include <openssl/pem.h>
#include <openssl/rand.h>
#include <openssl/rsa.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>

#include "io/openssl.h"
#include "krpc/wire.pb.h"
#include "target.h"

namespace krpc::fuzz {
namespace {

using internal::AsBytes;
using internal::Owned;
using Key = Owned<EVP_PKEY, EVP_PKEY_free>;

std::mt19937 fixed_randomness;

std::string Pem(const auto& write) {
  const Owned<BIO, BIO_free> memory(BIO_new(BIO_s_mem()));
  FUZZ_CHECK(write(memory.get()) == 1);
  char* text = nullptr;
  const long size = BIO_get_mem_data(memory.get(), &text);
  return {text, static_cast<size_t>(size)};
}

// The file is in memory, so a crash leaves nothing behind.
std::string FileWith(std::string_view contents) {
  const int file = memfd_create("pem", MFD_CLOEXEC);
  FUZZ_CHECK(write(file, contents.data(), contents.size()) == static_cast<ssize_t>(contents.size()));
  return "/proc/self/fd/" + std::to_string(file);
}

// A self-signed certificate, followed by its key.
std::string NewCertificate(const char* host, const char* user) {
  const Key key(EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256"));
  const Owned<X509, X509_free> owner(X509_new());
  X509* const certificate = owner.get();
  X509_NAME* const name = X509_get_subject_name(certificate);
  X509_NAME_add_entry_by_txt(name, "CN", MBSTRING_ASC, AsBytes(host), -1, -1, 0);
  if (user != nullptr) X509_NAME_add_entry_by_txt(name, "UID", MBSTRING_ASC, AsBytes(user), -1, -1, 0);
  X509_set_issuer_name(certificate, name);
  ASN1_TIME_set_string(X509_getm_notBefore(certificate), "000101000000Z");
  ASN1_TIME_set_string(X509_getm_notAfter(certificate), "99991231235959Z");
  X509_set_pubkey(certificate, key.get());
  FUZZ_CHECK(X509_sign(certificate, key.get(), EVP_sha256()) > 0);
  return Pem([&](BIO* out) { return PEM_write_bio_X509(out, certificate); }) +
         Pem([&](BIO* out) { return PEM_write_bio_PrivateKey(out, key.get(), nullptr, nullptr, 0, nullptr, nullptr); });
}

struct Credentials {
  std::array<std::string, kIdentities> files;
  std::string authority_file;
  Key signing_key;
};

const Credentials& TheCredentials() {
  static const Credentials kCredentials = [] {
    RewindRandomness();
    const std::string trusted = NewCertificate(kCertifiedHost, kCertifiedUser);
    const std::string misnamed = NewCertificate("elsewhere.test", nullptr);
    const std::string forged = NewCertificate(kCertifiedHost, kCertifiedUser);
    return Credentials{
        {FileWith(trusted), FileWith(misnamed), FileWith(forged), ""},
        FileWith(trusted + misnamed),
        Key(EVP_PKEY_Q_keygen(nullptr, nullptr, "RSA", size_t{2048}))};  // The shortest that is accepted.
  }();
  return kCredentials;
}

}  // namespace

void RewindRandomness() {
  static constexpr auto kFill = [](unsigned char* bytes, int count) {
    for (int i = 0; i < count; ++i) bytes[i] = static_cast<unsigned char>(fixed_randomness());
    return 1;
  };
  static const RAND_METHOD kMethod = {.bytes = kFill, .pseudorand = kFill, .status = [] { return 1; }};
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"  // Its successor takes a whole provider.
  RAND_set_rand_method(&kMethod);
#pragma GCC diagnostic pop
  fixed_randomness.seed();
}

TlsOptions TlsOptionsOf(Identity identity, bool with_authority) {
  const std::string& file = TheCredentials().files[static_cast<size_t>(identity)];
  return {file, file, with_authority ? TheCredentials().authority_file : ""};
}

std::string PublicSigningKey() {
  return Pem([](BIO* out) { return PEM_write_bio_PUBKEY(out, TheCredentials().signing_key.get()); });
}

std::string SignAnything(std::string_view contents) {
  EVP_PKEY* const key = TheCredentials().signing_key.get();
  auto size = static_cast<size_t>(EVP_PKEY_get_size(key));
  std::string signature(size, '\0');
  const Owned<EVP_MD_CTX, EVP_MD_CTX_free> digest(EVP_MD_CTX_new());
  FUZZ_CHECK(EVP_DigestSignInit(digest.get(), nullptr, EVP_sha256(), nullptr, key) == 1);
  FUZZ_CHECK(EVP_DigestSign(digest.get(), internal::AsWritableBytes(signature), &size, AsBytes(contents),
                            contents.size()) == 1);
  wire::SignedToken token;
  token.set_token_data(std::string(contents));
  token.set_signature(signature);
  token.set_signing_key_seq_num(kSigningKeyNumber);
  return token.SerializeAsString();
}

}  // namespace krpc::fuzz
