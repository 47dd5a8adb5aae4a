// Setting a status server up, and routing its requests.
#include <krpc/client.h>
#include <krpc/server.h>
#include <krpc/status_server.h>
#include <strings.h>
#include <sys/random.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <map>
#include <mutex>
#include <set>
#include <utility>

#include "base/text.h"
#include "http_server.h"
#include "io/host_header.h"
#include "render.h"
#include "rpcz.h"

namespace krpc {
namespace internal {
namespace {

constexpr std::string_view kHtmlType = "text/html; charset=utf-8";

bool IsPageName(std::string_view name) {
  return !name.empty() && name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") == std::string_view::npos;
}

std::string WithoutFinalDot(std::string name) {
  if (name.ends_with('.')) name.pop_back();
  return name;
}

Result<std::string> RandomRoot() {
  std::array<unsigned char, 32> bytes{};
  if (getrandom(bytes.data(), bytes.size(), 0) != std::ssize(bytes)) return SystemError("cannot make a secret", errno);
  std::string root = "/";
  for (const unsigned char byte : bytes) root += "0123456789abcdef"[byte % 16];
  return root + "/";
}

// Its time does not show how much of a guess was right.
bool StartsWithSecret(std::string_view text, std::string_view secret) {
  if (text.size() < secret.size()) return false;
  int difference = 0;
  for (size_t i = 0; i < secret.size(); ++i) difference |= text[i] ^ secret[i];
  return difference == 0;
}

Status CheckRows(const StatusTable& table) {
  for (const std::vector<StatusCell>& row : table.rows) {
    if (row.size() != table.columns.size()) {
      return Status::InvalidArgument("a row of " + Quoted(table.name) + " has " + std::to_string(row.size()) +
                                     " cells for " + std::to_string(table.columns.size()) + " columns");
    }
    for (const StatusCell& cell : row) {
      const auto* const lines = std::get_if<std::shared_ptr<const StatusTable>>(&CellContents::Of(cell));
      if (lines != nullptr) KRPC_RETURN_IF_ERROR(CheckRows(**lines));
    }
  }
  return {};
}

Status CheckTables(const std::vector<StatusTable>& tables) {
  std::set<std::string_view> names;
  for (const StatusTable& table : tables) {
    if (!names.insert(table.name).second) return Status::InvalidArgument("two tables are named " + Quoted(table.name));
    KRPC_RETURN_IF_ERROR(CheckRows(table));
  }
  return {};
}

}  // namespace

class StatusSite {
 public:
  using Tables = std::function<std::vector<StatusTable>()>;
  using Metrics = std::function<void(PrometheusWriter&)>;

  explicit StatusSite(StatusServerOptions options) : options_(std::move(options)), banner_{options_.title, {}} {
    options_.host_names.emplace_back("localhost");
    banner_.links.push_back({"metrics", "Counters, gauges and histograms, for Prometheus"});
    banner_.links.push_back({"rpcz", "Methods, calls in flight, slow calls with their traces, and connections"});
    pages_["rpcz"];
  }

  // `kind` is "server" or "client".
  template <typename Subject>
  void Watch(const std::string& kind, const Subject& subject, const std::string& name) {
    const std::lock_guard lock(mutex_);
    if (!watched_.emplace(kind, name).second) {
      return NoteMistake(Status::AlreadyPresent("two " + kind + "s have the name " + Quoted(name)));
    }
    PrometheusWriter::Labels labels;
    if (!name.empty()) labels.emplace_back(kind, name);
    metrics_.emplace_back([&subject, labels](PrometheusWriter& out) { out.Add(subject.GetStats(0), labels); });
    pages_["rpcz"].emplace_back([&subject, name, max_listed = options_.max_listed] {
      std::vector<StatusTable> tables = RpczTables(subject.GetStats(max_listed));
      for (StatusTable& table : tables) table.name.insert(0, name.empty() ? name : name + "_");
      return tables;
    });
  }

  void AddMetrics(Metrics write) {
    const std::lock_guard lock(mutex_);
    metrics_.push_back(std::move(write));
  }

  void AddPage(const std::string& name, std::string description, Tables tables) {
    const std::lock_guard lock(mutex_);
    if (!IsPageName(name)) {
      return NoteMistake(
          Status::InvalidArgument("a page's name has small letters, digits and underscores, unlike " + Quoted(name)));
    }
    if (name == "metrics" || pages_.contains(name)) {
      return NoteMistake(Status::AlreadyPresent("there is already a page " + name));
    }
    banner_.links.push_back({name, std::move(description)});
    pages_[name].push_back(std::move(tables));
  }

  Status Start(const Address& address) {
    if (http_ != nullptr) return Status::IllegalState("the status server has started already");
    KRPC_RETURN_IF_ERROR(first_mistake_);
    if (options_.max_connections == 0 || options_.max_connections > 65'536 ||
        options_.request_timeout <= Duration::zero()) {
      return Status::InvalidArgument("max_connections must be from 1 to 65536, and request_timeout positive");
    }
    if (!address.host().empty()) options_.host_names.push_back(address.host());
    if (options_.secret_path) {
      const Result<std::string> root = RandomRoot();
      KRPC_RETURN_IF_ERROR(root.status());
      root_ = *root;
    }
    auto http = std::make_unique<HttpServer>(options_.max_connections, options_.request_timeout,
                                             [this](const HttpRequest& request) { return Answer(request); });
    KRPC_RETURN_IF_ERROR(http->Start(address, /*loopback_only=*/!options_.allow_unauthenticated));
    http_ = std::move(http);
    return {};
  }

  Address address() const { return http_ != nullptr ? http_->address() : Address(); }
  std::string url() const { return http_ != nullptr ? "http://" + address().ToString() + root_ : ""; }

 private:
  void NoteMistake(const Status& mistake) {
    if (first_mistake_.ok()) first_mistake_ = mistake;
  }

  bool IsOurName(const std::string& host) const {
    const auto matches = [&host](const std::string& name) {
      return strcasecmp(WithoutFinalDot(name).c_str(), WithoutFinalDot(host).c_str()) == 0;
    };
    return IsNumericHost(host) || std::ranges::any_of(options_.host_names, matches);
  }

  HttpResponse Answer(const HttpRequest& request) {
    if (const std::string host = HostOf(request.host); !IsOurName(host)) {
      return {MHD_HTTP_FORBIDDEN, "This server does not answer to the name " + Quoted(host) +
                                      ". Use its address, or add the name to StatusServerOptions::host_names.\n"};
    }
    if (!StartsWithSecret(request.path, root_)) {
      return {MHD_HTTP_NOT_FOUND, "There is no such page. Use the whole address that the server gave.\n"};
    }
    const std::string_view name = request.path.substr(root_.size());
    const std::lock_guard lock(mutex_);
    if (name.empty()) return {.body = IndexAsHtml(banner_), .content_type = kHtmlType};
    if (name == "metrics") {
      PrometheusWriter out;
      for (const Metrics& write : metrics_) write(out);
      return {.body = out.Text(), .content_type = PrometheusWriter::kContentType};
    }
    const auto page = pages_.find(name);
    if (page == pages_.end()) {
      return {MHD_HTTP_NOT_FOUND, "There is no page " + Quoted(request.path) + ". The index is at " + root_ + ".\n"};
    }
    return AnswerWithPage(request, page->first, page->second);
  }

  HttpResponse AnswerWithPage(const HttpRequest& request, const std::string& name, const std::vector<Tables>& parts) {
    std::string_view format = request.format;
    if (format.empty()) format = request.accept.starts_with("application/json") ? "json" : "html";
    if (format != "json" && format != "html") {
      return {MHD_HTTP_BAD_REQUEST, "The format is html or json, not " + Quoted(format) + ".\n"};
    }
    std::vector<StatusTable> tables;
    for (const Tables& part : parts) std::ranges::move(part(), std::back_inserter(tables));
    if (const Status checked = CheckTables(tables); !checked.ok()) {
      return {MHD_HTTP_INTERNAL_SERVER_ERROR, "The page is malformed: " + checked.message() + ".\n"};
    }
    if (format == "json") return {.body = PageAsJson(tables), .content_type = "application/json"};
    return {.body = PageAsHtml(banner_, name, tables), .content_type = kHtmlType};
  }

  StatusServerOptions options_;  // Fixed once it has started.
  std::string root_ = "/";       // Likewise.

  std::mutex mutex_;  // Guards what follows, so that an addition which comes too late does no harm.
  Status first_mistake_;
  Banner banner_;
  std::set<std::pair<std::string, std::string>> watched_;
  std::vector<Metrics> metrics_;
  std::map<std::string, std::vector<Tables>, std::less<>> pages_;

  std::unique_ptr<HttpServer> http_;  // Last, so that its thread ends first.
};

}  // namespace internal

StatusServer::StatusServer(StatusServerOptions options)
    : site_(std::make_unique<internal::StatusSite>(std::move(options))) {}

StatusServer::~StatusServer() = default;

void StatusServer::AddServer(const Server& server, const std::string& name) { site_->Watch("server", server, name); }

void StatusServer::AddClient(const Client& client, const std::string& name) { site_->Watch("client", client, name); }

void StatusServer::AddMetrics(std::function<void(PrometheusWriter&)> write) { site_->AddMetrics(std::move(write)); }

void StatusServer::AddPage(const std::string& name, std::string description,
                           std::function<std::vector<StatusTable>()> tables) {
  site_->AddPage(name, std::move(description), std::move(tables));
}

Status StatusServer::Start(const Address& address) { return site_->Start(address); }

Address StatusServer::address() const { return site_->address(); }

std::string StatusServer::url() const { return site_->url(); }

}  // namespace krpc
