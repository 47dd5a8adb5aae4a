#include "io/certificate.h"

#include <openssl/err.h>
#include <openssl/x509v3.h>

#include <ctime>

#include "base/wall_time.h"
#include "io/openssl.h"

namespace krpc {
namespace internal {
namespace {

constexpr const char* kPrincipalExtension = "2.25.243346677289068076843480765133256509912";

// Takes what an OpenSSL function has allocated, where a negative size is its failure.
std::optional<std::string> TakeBytes(unsigned char* bytes, int size) {
  if (size < 0) return std::nullopt;
  std::string taken(bytes, bytes + size);
  OPENSSL_free(bytes);
  return taken;
}

std::optional<std::string> Utf8Of(const ASN1_STRING* text) {
  unsigned char* bytes = nullptr;
  const int size = text == nullptr ? -1 : ASN1_STRING_to_UTF8(&bytes, text);
  return TakeBytes(bytes, size);
}

// Libraries disagree on which of several counts, so an authority cannot be taken to have meant any of them.
std::string SoleEntry(const X509_NAME* subject, int kind) {
  const int index = X509_NAME_get_index_by_NID(subject, kind, -1);
  if (index < 0 || X509_NAME_get_index_by_NID(subject, kind, index) >= 0) return {};
  return Utf8Of(X509_NAME_ENTRY_get_data(X509_NAME_get_entry(subject, index))).value_or("");
}

std::string TextOf(const X509_NAME* subject) {
  const Owned<BIO, BIO_free> out(BIO_new(BIO_s_mem()));
  if (out == nullptr || X509_NAME_print_ex(out.get(), subject, 0, XN_FLAG_RFC2253) <= 0) return {};
  char* text = nullptr;
  const long size = BIO_get_mem_data(out.get(), &text);
  return {text, text + size};
}

}  // namespace

Certificate ReadCertificate(const X509* certificate) {
  const X509_NAME* const subject = X509_get_subject_name(certificate);
  Certificate read{.subject = TextOf(subject),
                   .common_name = SoleEntry(subject, NID_commonName),
                   .uid = SoleEntry(subject, NID_userId),
                   .expires = EndOf(certificate)};
  const Owned<GENERAL_NAMES, GENERAL_NAMES_free> names(
      static_cast<GENERAL_NAMES*>(X509_get_ext_d2i(certificate, NID_subject_alt_name, nullptr, nullptr)));
  for (int i = 0; i < sk_GENERAL_NAME_num(names.get()); ++i) {
    const GENERAL_NAME* const name = sk_GENERAL_NAME_value(names.get(), i);
    if (name->type == GEN_DNS) read.dns_names.push_back(Utf8Of(name->d.dNSName).value_or(""));
    if (name->type == GEN_URI) read.uris.push_back(Utf8Of(name->d.uniformResourceIdentifier).value_or(""));
  }
  unsigned char* der = nullptr;
  const int size = i2d_X509(certificate, &der);
  read.der = TakeBytes(der, size).value_or("");
  ERR_clear_error();
  return read;
}

WallTime EndOf(const X509* certificate) {
  tm end{};
  if (ASN1_TIME_to_tm(X509_get0_notAfter(certificate), &end) != 1) return {};
  return FromUnixSeconds(static_cast<double>(timegm(&end)));
}

std::optional<std::string> PrincipalOf(const X509* certificate) {
  const Owned<ASN1_OBJECT, ASN1_OBJECT_free> id(OBJ_txt2obj(kPrincipalExtension, /*no_name=*/1));
  const int index = id == nullptr ? -1 : X509_get_ext_by_OBJ(certificate, id.get(), -1);
  if (index < 0) return std::nullopt;
  const ASN1_OCTET_STRING* encoded = X509_EXTENSION_get_data(X509_get_ext(certificate, index));
  const unsigned char* bytes = ASN1_STRING_get0_data(encoded);
  const Owned<ASN1_UTF8STRING, ASN1_UTF8STRING_free> text(
      d2i_ASN1_UTF8STRING(nullptr, &bytes, ASN1_STRING_length(encoded)));
  std::optional<std::string> principal = Utf8Of(text.get());
  ERR_clear_error();
  return principal;
}

}  // namespace internal

Result<std::string> UserFromUid(const Certificate& certificate) {
  if (!certificate.uid.empty()) return certificate.uid;
  return Status::NotAuthorized(
      "the client's certificate has no UID in its subject, or has several; a server can name users in another way with "
      "user_from_certificate");
}

Result<std::string> UserFromCommonName(const Certificate& certificate) {
  if (!certificate.common_name.empty()) return certificate.common_name;
  return Status::NotAuthorized("the client's certificate has no CN in its subject, or has several");
}

Result<std::string> UserFromSpiffeUri(const Certificate& certificate) {
  if (certificate.uris.size() == 1 && certificate.uris[0].starts_with("spiffe://")) return certificate.uris[0];
  return Status::NotAuthorized("the client's certificate must have one URI, which begins with spiffe://");
}

}  // namespace krpc
