#include <gmock/gmock.h>
#include <krpc/status_server.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmath>
#include <csignal>

#include "support/fixture.h"

namespace krpc::test {
namespace {

using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

std::string Exchange(const StatusServer& status, const std::string& request) {
  const RawSocket socket = RawSocket::Connected(status.address());
  socket.Send(request);
  return socket.ReceiveUntilClosed();
}

std::string Get(const StatusServer& status, const std::string& path, const std::string& host = "localhost") {
  return Exchange(status, "GET " + path + " HTTP/1.1\r\nHost: " + host + "\r\n\r\n");
}

std::string BodyOf(const std::string& response) { return response.substr(response.find("\r\n\r\n") + 4); }

auto PageOf(StatusTable table) {
  return [table = std::move(table)] { return std::vector{table}; };
}

using StatusServerTest = RpcTest;

TEST_F(StatusServerTest, ItListensOnLoopbackUnlessToldOtherwise) {
  StatusServer status;
  EXPECT_EQ(status.url(), "");
  ASSERT_TRUE(Succeeded(status.Start()));
  EXPECT_EQ(status.url(), "http://127.0.0.1:" + std::to_string(status.address().port()) + "/");
  EXPECT_TRUE(Failed(status.Start(), StatusCode::kIllegalState));
  EXPECT_TRUE(Failed(StatusServer().Start(status.address()), StatusCode::kNetworkError, "already in use"));
  EXPECT_TRUE(Failed(StatusServer().Start("unix:@a"), StatusCode::kNotSupported, "Unix"));
}

TEST_F(StatusServerTest, ItRefusesToListenBeyondThisMachineUnlessAllowed) {
  for (const char* address : {"0.0.0.0:0", "[::]:0", "192.0.2.1:0", "[::ffff:192.0.2.1]:0"}) {
    EXPECT_TRUE(Failed(StatusServer().Start(address), StatusCode::kInvalidArgument, "allow_unauthenticated"))
        << address;
  }
  for (const char* address : {"127.0.0.2:0", "localhost:0"}) EXPECT_TRUE(Succeeded(StatusServer().Start(address)));
  // No machine has this address, so it gets as far as binding and is open to nobody.
  EXPECT_TRUE(Failed(StatusServer({.allow_unauthenticated = true}).Start("192.0.2.1:0"), StatusCode::kNetworkError,
                     "cannot listen"));
}

TEST_F(StatusServerTest, WithASecretPathNothingIsServedElsewhere) {
  StatusServer status({.secret_path = true});
  StatusServer other({.secret_path = true});
  ASSERT_TRUE(Succeeded(status.Start()));
  ASSERT_TRUE(Succeeded(other.Start()));
  const auto root_of = [](const std::string& url) { return url.substr(url.find('/', url.rfind(':'))); };
  const std::string root = root_of(status.url());
  for (const char* page : {"", "metrics", "rpcz"}) {
    EXPECT_THAT(Get(status, root + page), StartsWith("HTTP/1.1 200"));
    for (const std::string& wrong : {std::string("/"), root.substr(0, 20), root_of(other.url())}) {
      EXPECT_THAT(Get(status, wrong + page), testing::AllOf(StartsWith("HTTP/1.1 404"), Not(HasSubstr(root))));
    }
  }
}

TEST_F(StatusServerTest, TwoCannotShareANameAndPort) {
  StatusServer first;
  ASSERT_TRUE(Succeeded(first.Start("localhost:0")));
  for (const char* host : {"localhost", "127.0.0.1"}) {
    EXPECT_TRUE(Failed(StatusServer().Start({host, first.address().port()}), StatusCode::kNetworkError, "in use"));
  }
}

TEST_F(StatusServerTest, AForkedChildDoesNotKeepAStoppedServersPort) {
  std::optional<StatusServer> status(std::in_place);
  ASSERT_TRUE(Succeeded(status->Start()));
  const Address address = status->address();
  const pid_t child = fork();
  ASSERT_GE(child, 0);
  if (child == 0) {
    sleep(kPatience.count());  // Until it is killed.
    _exit(0);
  }
  status.reset();
  EXPECT_TRUE(Succeeded(StatusServer().Start(address)));
  kill(child, SIGKILL);
  waitpid(child, nullptr, 0);
}

TEST_F(StatusServerTest, APageIsServedBothWays) {
  StatusServer status({.title = "<shop>"});
  status.AddPage("stock", "What <is> left",
                 PageOf({"odd_<cells>",
                         {"text", "whole", "yes", "bytes", "time", "blank", "real", "list"},
                         {{"<b>\"\\\n\xff", -1234567, true, StatusCell::Bytes{1536}, 20ms, std::optional<int>(),
                           HUGE_VAL, StatusCell(StatusTable{.columns = {"n"}, .rows = {{UINT64_MAX}}})}},
                         "A & B"}));
  ASSERT_TRUE(Succeeded(status.Start()));

  const std::string json = R"({"odd_<cells>": [
  {"text": "<b>\"\\\n\\xff", "whole": -1234567, "yes": true, "bytes": 1536, "time": 0.02, "blank": null, )"
                           R"("real": null, "list": [{"n": 18446744073709551615}]}]}
)";
  EXPECT_EQ(BodyOf(Get(status, "/stock?format=json")), json);
  EXPECT_EQ(BodyOf(Exchange(status, "GET /stock HTTP/1.1\r\nHost: [::1]:1\r\nAccept: application/json\r\n\r\n")), json);

  const std::string html = Get(status, "/stock");
  for (const char* part : {"<h2>Odd &#60;cells&#62;</h2>", "A &#38; B", ">&#60;b&#62;&#34;\\\n\\xff<", ">-1,234,567<",
                           ">yes<", ">1.5 KiB<", ">20 ms<", "default-src 'none'", "nosniff"}) {
    EXPECT_THAT(html, HasSubstr(part));
  }
  const std::string index = Get(status, "/");
  EXPECT_THAT(index, HasSubstr("<a href=\"stock\">stock</a></dt><dd>What &#60;is&#62; left"));
  EXPECT_THAT(index + html, Not(HasSubstr("<shop>")));
}

TEST_F(StatusServerTest, EachAddressOfAListHasItsState) {
  const DeadPort dead;
  StartServer();
  StartClient(Address::List({dead.address(), server_->address()}));
  Sync();
  StatusServer status;
  status.AddClient(*client_);
  ASSERT_TRUE(Succeeded(status.Start()));
  const std::string rpcz = Get(status, "/rpcz?format=json");
  const std::string table = rpcz.substr(rpcz.find("outgoing_addresses"));
  for (const std::string& part : {dead.address().ToString(), server_->address().ToString()})
    EXPECT_THAT(table, HasSubstr(part));
  for (const char* part : {"\"set_aside\"", "Connection refused", "\"connected\""}) EXPECT_THAT(table, HasSubstr(part));
}

TEST_F(StatusServerTest, ServersAndClientsAreToldApartByName) {
  server_options_.collect_metrics = client_options_.collect_metrics = true;
  Start();
  const std::unique_ptr<Server> idle = NewServer();
  Sync();
  StatusServer status;
  status.AddServer(*server_, "front");
  status.AddServer(*idle, "back");
  status.AddClient(*client_);
  status.AddMetrics([](PrometheusWriter& out) { out.AddGauge("own", "Ours.", 7); });
  ASSERT_TRUE(Succeeded(status.Start()));

  const std::string metrics = Get(status, "/metrics");
  for (const char* line : {R"(krpc_server_calls_total{method="Ping",server="front",service="krpc.test.TestService"} 1)",
                           R"(krpc_server_calls_total{method="Ping",server="back",service="krpc.test.TestService"} 0)",
                           R"(krpc_client_calls_total{method="Ping",service="krpc.test.TestService"} 1)", "own 7"}) {
    EXPECT_THAT(metrics, HasSubstr("\n" + std::string(line) + "\n"));
  }
  const std::string rpcz = Get(status, "/rpcz?format=json");
  for (const char* part : {"\"front_methods\": [\n", "\"back_methods\": []", "\"outgoing_methods\": [\n"}) {
    EXPECT_THAT(rpcz, HasSubstr(part));
  }
}

TEST_F(StatusServerTest, ItAnswersOnlyToItsOwnNames) {
  StatusServer status({.host_names = {"db1.example"}});
  ASSERT_TRUE(Succeeded(status.Start()));
  for (const char* host : {"127.0.0.1:80", "LOCALHOST:1", "[::1]", "db1.example:8080", "db1.example."}) {
    EXPECT_THAT(Get(status, "/rpcz", host), StartsWith("HTTP/1.1 200")) << host;
  }
  for (const char* host : {"rebound.example", "localhost.example:80", "127.0.0.1.example", "[", "[]", ":80"}) {
    EXPECT_THAT(Get(status, "/metrics", host), StartsWith("HTTP/1.1 403")) << host;
  }
  EXPECT_THAT(Exchange(status, "GET /rpcz HTTP/1.0\r\n\r\n"), HasSubstr("host_names"));
}

TEST_F(StatusServerTest, ABadRequestOrPageGetsItsCause) {
  StatusServer status;
  status.AddPage("ragged", "", PageOf({"t", {"a", "b"}, {{1}}}));
  status.AddPage("throws", "", []() -> std::vector<StatusTable> { throw std::runtime_error("no luck"); });
  ASSERT_TRUE(Succeeded(status.Start()));
  const auto expect = [](const std::string& response, const std::string& code, const std::string& words) {
    EXPECT_THAT(response, StartsWith("HTTP/1.1 " + code));
    EXPECT_THAT(response, HasSubstr(words));
  };
  expect(Get(status, "/ragged"), "500", "1 cells for 2 columns");
  expect(Get(status, "/throws"), "500", "threw an exception");
  EXPECT_THAT(Get(status, "/throws"), Not(HasSubstr("no luck")));
  expect(Get(status, "/%3Cb%3E%ff"), "404", "text/plain");
  expect(Get(status, "/rpcz?format=xml"), "400", "html or json");
  expect(Exchange(status, "POST / HTTP/1.1\r\nHost: localhost\r\nContent-Length: 999999999\r\n\r\n"), "405", "GET");
  EXPECT_EQ(BodyOf(Exchange(status, "HEAD / HTTP/1.1\r\nHost: localhost\r\n\r\n")), "");
  EXPECT_THAT(Get(status, "/", std::string(40'000, 'a')), Not(HasSubstr(" 403 ")));
  expect(Get(status, "/"), "200", "ragged");
}

TEST_F(StatusServerTest, StartReportsAMistakeInSettingUp) {
  StartServer();
  const auto start_after = [](auto set_up) {
    StatusServer status;
    set_up(status);
    return status.Start();
  };
  EXPECT_TRUE(Failed(start_after([](auto& it) { it.AddPage("a/b", "", {}); }), StatusCode::kInvalidArgument, "a/b"));
  EXPECT_TRUE(Failed(start_after([](auto& it) { it.AddPage("rpcz", "", {}); }), StatusCode::kAlreadyPresent));
  const auto add_twice = [this](auto& it) {
    it.AddServer(*server_);
    it.AddServer(*server_);
  };
  EXPECT_TRUE(Failed(start_after(add_twice), StatusCode::kAlreadyPresent, "two servers"));
  EXPECT_TRUE(Failed(StatusServer({.max_connections = 0}).Start(), StatusCode::kInvalidArgument));
}

TEST_F(StatusServerTest, APeerThatNeverFinishesLosesItsPlace) {
  StatusServer status({.max_connections = 1, .request_timeout = 200ms});
  ASSERT_TRUE(Succeeded(status.Start()));
  // The second peer has as little time, and loses its place too if the server's thread loses its core.
  WaitUntil("the peer that waits is served", [&] {
    const RawSocket dripping = RawSocket::Connected(status.address());
    dripping.Send("GET / HTTP/1.1\r\nX: ");
    const RawSocket waiting = RawSocket::Connected(status.address());
    waiting.Send("GET / HTTP/1.1\r\nHost: localhost\r\n\r\n");
    WaitUntil("the server to hang up", [&] { return send(dripping.fd(), "x", 1, MSG_NOSIGNAL) < 0; });
    return waiting.ReceiveUntilClosed().starts_with("HTTP/1.1 200");
  });
}

TEST_F(StatusServerTest, APageLargerThanASocketHoldsArrivesWhole) {
  StatusServer status;
  // The index has a name four times, and need not escape it.
  const std::string name(kMoreThanSocketsHold / 4, 'x');
  status.AddPage(name, "", {});
  ASSERT_TRUE(Succeeded(status.Start()));
  const std::string index = Get(status, "/");
  EXPECT_GT(index.size(), kMoreThanSocketsHold);
  EXPECT_TRUE(index.ends_with("</html>\n"));
}

}  // namespace
}  // namespace krpc::test
