#include "cpp_names.h"

#include <algorithm>
#include <cstddef>
#include <unordered_map>
#include <unordered_set>

#include "system_names.h"

namespace krpc::generator {
namespace {

// C++20's keywords and alternative tokens, with GNU's typeof and C++26's contract_assert.
constexpr std::string_view kKeywords = R"(
alignas alignof and and_eq asm auto bitand bitor bool break case catch char char16_t char32_t char8_t class co_await
co_return co_yield compl concept const const_cast consteval constexpr constinit continue contract_assert decltype
default delete do double dynamic_cast else enum explicit export extern false float for friend goto if inline int long
mutable namespace new noexcept not not_eq nullptr operator or or_eq private protected public register reinterpret_cast
requires return short signed sizeof static static_assert static_cast struct switch template this thread_local throw true
try typedef typeid typename typeof union unsigned using virtual void volatile wchar_t while xor xor_eq
)";

constexpr std::string_view kRuntimeNames = R"(
AddHealthService AddHttp AddReflectionService Address AddressChoice AddressRule Authenticator Balancing CallFinisher
CallHandle CallObserver CallOptions CandidateAddress Certificate CertificateRule Client ClientInterceptor ClientOptions
ClientSecurity ClientStats Clock Codec CurrentStopToken Dispatch Duplex Duration Event Execution Executor FindMetadata
First GrpcCode GrpcCodeOf HealthOptions HedgePolicy IncomingCall IoOptions IoThreads JwtOptions JwtVerifier Lz4
MakeRemoteError MetadataEntry MetadataObserver MethodOptions MethodStats MockAnswer MockStream OutgoingCall PendingCall
PrometheusWriter ProxyOptions QueueHooks Reader RedactedText ReflectionOptions RemoteError RemoteUser RequestId
RequestTracker Requirement Resolver RespondGrpcError ResponseCallback Rest Result ResultTrackerOptions ResumeOn
RetryPolicy RpcContext RpcController RpcErrorCode Semaphore SendResponseHeaders Server ServerInterceptor ServerOptions
ServerSecurity ServerState ServerStats Service ServiceOptions Sidecar SignToken SlowCallOptions Spawn Status StatusCell
StatusCode StatusServer StatusServerOptions StatusTable SyncWait Task TaskGroup TimeHistogram TimeLimit TimePoint Timer
TlsOptions TlsVersion ToString TokenSource TokenVerifier Upload UserFromCommonName UserFromSpiffeUri UserFromUid
WallTime WhenAll WhenAny WhenQuorum WithStopToken WithTimeout Writer Zstd kDefaultCallTimeout kGrpcStatusExtension
kMaxMetadataBytes kMaxMetadataEntries kMaxSidecars kNoDeadline kNoTimeout kSidecarAlignment
)";

std::unordered_set<std::string_view> Words(std::string_view text) {
  std::unordered_set<std::string_view> words;
  for (size_t start = 0; start < text.size();) {
    const size_t end = std::min(text.find_first_of(" \n", start), text.size());
    if (end > start) words.insert(text.substr(start, end - start));
    start = end + 1;
  }
  return words;
}

std::unordered_map<std::string_view, MacroKind> ListedMacros() {
  std::unordered_map<std::string_view, MacroKind> macros;
  for (const std::string_view name : Words(kLaterMacros)) macros[name] = MacroKind::kLater;
  for (const std::string_view name : Words(kObjectMacros)) macros[name] = MacroKind::kObject;
  for (const std::string_view name : Words(kFunctionMacros)) macros[name] = MacroKind::kFunction;
  for (const std::string_view name : Words(kOwnNameMacros)) macros[name] = MacroKind::kOwnName;
  for (const std::string_view name : Words(kGnuOnlyMacros)) macros[name] = MacroKind::kGnuOnly;
  return macros;
}

bool IsUpper(char c) { return c >= 'A' && c <= 'Z'; }
bool IsLower(char c) { return c >= 'a' && c <= 'z'; }
bool IsDigit(char c) { return c >= '0' && c <= '9'; }

// Families that grow with each file or release. A trailing underscore leaves the family, so that escaping ends.
bool IsInMacroFamily(std::string_view name) {
  constexpr std::string_view kSystemCall = "SYS_";
  if (name.ends_with('_')) return false;
  if (name.starts_with(kSystemCall)) return std::ranges::none_of(name.substr(kSystemCall.size()), IsUpper);
  return name.starts_with("PROTOBUF_") || name.starts_with("GOOGLE_PROTOBUF_") || name.starts_with("ABSL_") ||
         name.starts_with("KRPC_");
}

// __x and _X: any of these may be a macro or a keyword, with or without trailing underscores.
bool IsKeptForCompilers(std::string_view name) {
  return name.size() > 1 && name[0] == '_' && (name[1] == '_' || IsUpper(name[1]));
}

}  // namespace

bool IsIdentifier(std::string_view text) {
  return !text.empty() && !IsDigit(text.front()) &&
         std::ranges::all_of(text, [](char c) { return IsUpper(c) || IsLower(c) || IsDigit(c) || c == '_'; });
}

bool IsKeyword(std::string_view name) {
  static const auto kSet = Words(kKeywords);
  return kSet.contains(name);
}

MacroKind FindMacro(std::string_view name) {
  static const auto kListed = ListedMacros();
  const auto found = kListed.find(name);
  return found == kListed.end() ? MacroKind::kNone : found->second;
}

bool IsGlobalName(std::string_view name) {
  static const auto kSet = Words(kGlobalNames);
  return kSet.contains(name);
}

bool IsInNamespaceKrpc(std::string_view name) {
  static const auto kSet = Words(kRuntimeNames);
  return kSet.contains(name);
}

bool NeedsEscape(std::string_view name) {
  return IsKeyword(name) || FindMacro(name) != MacroKind::kNone || IsInMacroFamily(name) || IsKeptForCompilers(name);
}

std::string Scope::Claim(std::string wanted, const Scope& other) {
  for (;; wanted += '_') {
    if (IsKeptForCompilers(wanted)) wanted.insert(0, "rpc");
    if (!NeedsEscape(wanted) && !Has(wanted) && !other.Has(wanted)) break;
  }
  Add(wanted);
  return wanted;
}

}  // namespace krpc::generator
