#pragma once

#include <krpc/address.h>
#include <krpc/clock.h>
#include <krpc/status.h>
#include <microhttpd.h>

#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

#include "io/descriptor.h"
#include "io/listening_socket.h"

namespace krpc::internal {

// What is absent is empty.
struct HttpRequest {
  std::string_view path;
  std::string_view host;
  std::string_view accept;
  std::string_view format;  // The parameter of that name.
};

struct HttpResponse {
  unsigned status = MHD_HTTP_OK;
  std::string body{};
  std::string_view content_type = "text/plain; charset=utf-8";
};

// Answers GET and HEAD, on one thread. It drives libmicrohttpd itself, whose own time-out a peer could put off for ever
// by sending a byte now and then.
class HttpServer {
 public:
  using Handler = std::function<HttpResponse(const HttpRequest&)>;

  HttpServer(size_t max_connections, Duration timeout, Handler handler)
      : max_connections_(max_connections), timeout_(timeout), handler_(std::move(handler)) {}
  HttpServer(const HttpServer&) = delete;
  HttpServer& operator=(const HttpServer&) = delete;
  ~HttpServer();

  // Call it once.
  Status Start(const Address& address, bool loopback_only);

  const Address& address() const { return address_; }

 private:
  void Run();
  void Accept(int listener);
  HttpResponse Handle(const HttpRequest& request);
  // Gives the milliseconds until another is due, or -1.
  int EndOverdueConnections();

  static MHD_Result OnRequest(void* self, MHD_Connection* connection, const char* path, const char* method,
                              const char* version, const char* upload, size_t* upload_size, void** state);
  static void OnConnection(void* self, MHD_Connection* connection, void** state, MHD_ConnectionNotificationCode event);

  const size_t max_connections_;
  const Duration timeout_;
  const Handler handler_;
  Address address_;
  Doorbell stop_;
  std::vector<ListeningSocket> listeners_;
  MHD_Daemon* daemon_ = nullptr;
  std::thread thread_;

  // On the thread.
  std::map<MHD_Connection*, TimePoint> deadlines_;
};

}  // namespace krpc::internal
