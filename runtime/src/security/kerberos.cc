#include "security/kerberos.h"

#include <sasl/sasl.h>

#include <array>
#include <climits>
#include <mutex>
#include <utility>

#include "io/tls_context.h"
#include "security/exit_barrier.h"
#include "security/gss_credentials.h"

namespace krpc::internal {
namespace {

// Cyrus SASL is process-wide. It counts its users and ignores new mutexes once started, so the application may use it
// too.
Status StartCyrusOnce() {
  static const int kOutcome = [] {
    sasl_set_mutex([]() -> void* { return new std::mutex; },
                   [](void* mutex) { return static_cast<std::mutex*>(mutex)->lock(), SASL_OK; },
                   [](void* mutex) { return static_cast<std::mutex*>(mutex)->unlock(), SASL_OK; },
                   [](void* mutex) { delete static_cast<std::mutex*>(mutex); });
    const int client = sasl_client_init(nullptr);
    return client != SASL_OK ? client : sasl_server_init(nullptr, "krpc");
  }();
  if (kOutcome == SASL_OK) return {};
  return Status::RuntimeError(std::string("cannot start Cyrus SASL: ") + sasl_errstring(kOutcome, nullptr, nullptr));
}

// Failures are reported as statuses, and should not also go to syslog.
int DiscardLog(void* /*context*/, int /*level*/, const char* /*message*/) { return SASL_OK; }

class CyrusSession final : public KerberosSession {
 public:
  static Result<std::unique_ptr<KerberosSession>> Create(Side side, const Result<GssCredentials>& credentials,
                                                         const std::string& service, const std::string& host) {
    KRPC_RETURN_IF_ERROR(credentials.status());
    KRPC_RETURN_IF_ERROR(StartCyrusOnce());
    auto session = std::make_unique<CyrusSession>(side, *credentials);
    KRPC_RETURN_IF_ERROR(session->Open(service, host));
    return {std::move(session)};
  }

  CyrusSession(Side side, GssCredentials credentials) : side_(side), credentials_(std::move(credentials)) {}
  ~CyrusSession() override {
    const ExitBarrier barrier;
    sasl_dispose(&connection_);
    credentials_ = nullptr;
  }

  Result<bool> Step(std::string_view token, std::string& reply) override {
    const ExitBarrier barrier;
    if (first_token_.empty()) first_token_ = token;
    const char* in = token.empty() ? "" : token.data();
    const auto in_size = static_cast<unsigned>(token.size());
    const char* out = nullptr;
    unsigned out_size = 0;
    const bool first = !std::exchange(started_, true);
    int outcome = SASL_FAIL;
    if (side_ == Side::kServer) {
      outcome = first ? sasl_server_start(connection_, "GSSAPI", in, in_size, &out, &out_size)
                      : sasl_server_step(connection_, in, in_size, &out, &out_size);
    } else {
      outcome = first ? sasl_client_start(connection_, "GSSAPI", nullptr, &out, &out_size, nullptr)
                      : sasl_client_step(connection_, in, in_size, nullptr, &out, &out_size);
    }
    if (outcome != SASL_OK && outcome != SASL_CONTINUE) return Failure(outcome);
    reply = std::string_view(out, out_size);
    return outcome == SASL_OK;
  }

  Result<std::string> Wrap(std::string_view value) override {
    const void* limit = nullptr;
    if (const int outcome = sasl_getprop(connection_, SASL_MAXOUTBUF, &limit); outcome != SASL_OK) {
      return Failure(outcome);
    }
    // The peer sets this limit. Cyrus SASL splits a longer value into pieces of that size, even if it is 0.
    if (value.size() > *static_cast<const unsigned*>(limit)) {
      return Status::NotAuthorized("the peer's SASL buffer is too small for " + std::to_string(value.size()) +
                                   " bytes");
    }
    return Transform(&sasl_encode, value);
  }

  Result<std::string> Unwrap(std::string_view wrapped) override { return Transform(&sasl_decode, wrapped); }

  Result<KerberosTicket> PeerTicket() override {
    const ExitBarrier barrier;
    return ReadTicket(credentials_, first_token_);
  }

 private:
  Status Open(const std::string& service, const std::string& host) {
    int outcome = side_ == Side::kClient ? sasl_client_new(service.c_str(), host.c_str(), nullptr, nullptr,
                                                           callbacks_.data(), 0, &connection_)
                                         : sasl_server_new(service.c_str(), host.c_str(), nullptr, nullptr, nullptr,
                                                           callbacks_.data(), 0, &connection_);
    // Integrity at least, as it protects the nonce and the channel bindings. Java's clients ask for no more.
    const sasl_security_properties_t layers{.min_ssf = 1, .max_ssf = UINT_MAX, .maxbufsize = 1024};
    if (outcome == SASL_OK) outcome = sasl_setprop(connection_, SASL_SEC_PROPS, &layers);
    if (outcome == SASL_OK) outcome = sasl_setprop(connection_, SASL_GSS_CREDS, credentials_.get());
    return outcome == SASL_OK ? Status() : Failure(outcome);
  }

  Result<std::string> Transform(decltype(&sasl_encode) function, std::string_view in) {
    if (in.empty()) return Status::NotAuthorized("it is missing");
    const ExitBarrier barrier;
    const char* out = nullptr;
    unsigned out_size = 0;
    const int outcome = function(connection_, in.data(), static_cast<unsigned>(in.size()), &out, &out_size);
    if (outcome != SASL_OK) return Failure(outcome);
    return std::string(std::string_view(out, out_size));
  }

  Status Failure(int outcome) const {
    if (outcome == SASL_NOMECH) {
      return Status::NotSupported("Cyrus SASL has no GSSAPI module (on Debian: libsasl2-modules-gssapi-mit)");
    }
    const char* detail =
        connection_ != nullptr ? sasl_errdetail(connection_) : sasl_errstring(outcome, nullptr, nullptr);
    return Status::NotAuthorized(std::string("Kerberos failed: ") + (detail != nullptr ? detail : ""));
  }

  const Side side_;
  GssCredentials credentials_;
  // The library stores every callback under one type.
  const std::array<sasl_callback_t, 2> callbacks_{
      {{SASL_CB_LOG, reinterpret_cast<int (*)()>(reinterpret_cast<void*>(&DiscardLog)), nullptr},
       {SASL_CB_LIST_END, nullptr, nullptr}}};
  sasl_conn_t* connection_ = nullptr;
  bool started_ = false;
  std::string first_token_;
};

}  // namespace

Result<std::unique_ptr<KerberosSession>> KerberosSession::ForClient(const ClientSecurity& security,
                                                                    const std::string& host) {
  const ExitBarrier barrier;
  return CyrusSession::Create(Side::kClient, AcquireClientCredentials(security), security.kerberos_service, host);
}

Result<std::unique_ptr<KerberosSession>> KerberosSession::ForServer(const ServerSecurity& security) {
  const ExitBarrier barrier;
  // The credentials decide which hosts' keys are accepted. Any name here spares a look-up of our own.
  return CyrusSession::Create(Side::kServer, AcquireServerCredentials(security), security.kerberos_service,
                              "localhost");
}

}  // namespace krpc::internal
