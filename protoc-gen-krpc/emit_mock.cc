// NAME.mock.h.
#include <algorithm>
#include <string>
#include <vector>

#include "emitters.h"
#include "source_writer.h"

namespace krpc::generator {
namespace {

void MockHandler(const std::string& name, const Signature& signature, SourceWriter& out) {
  out.List({"  MOCK_METHOD(", signature.result, ", ", name, ", ("}, signature.parameters, "), (override));");
}

void DefineMockInterface(const Service& service, SourceWriter& out) {
  const std::string& name = service.mock_interface_class;
  out.Line({"// For a real server. By default its handlers fail their calls, and its authorization lets all pass."});
  out.Line({"class ", name, " : public ", service.interface_class, " {"});
  out.Line({" public:"});
  out.Line({"  ", name, "() {"});
  for (const Method& method : service.methods) {
    out.Line({"    ON_CALL(*this, ", method.name, ").WillByDefault(",
              method.is_streaming() ? "::krpc::internal::FailMockedStream()" : "&::krpc::internal::FailMockedCall",
              ");"});
  }
  for (const std::string& authorizer : service.authorizers) {
    out.Line({"    ON_CALL(*this, ", authorizer, ").WillByDefault(::testing::Return(true));"});
  }
  out.Line({"  }"});
  out.Line();
  for (const std::string& member : service.hidden_members) out.Line({"  using ::krpc::Service::", member, ";"});
  for (const Method& method : service.methods) MockHandler(method.name, HandlerSignature(method), out);
  for (const std::string& authorizer : service.authorizers) MockHandler(authorizer, AuthorizerSignature(service), out);
  out.Line({"};"});
}

void DefineMockProxy(const Service& service, SourceWriter& out) {
  const std::string& name = service.mock_proxy_class;
  out.Line({"// Gets the calls made through ", service.mock_proxy_function,
            "() and its copies, in every form, on the caller's thread."});
  out.Line({"class ", name, " {"});
  out.Line({" public:"});
  out.Line({"  // Deadlines follow the clock of `io_threads`, and callbacks run there."});
  out.Line({"  explicit ", name, "(::std::shared_ptr<::krpc::IoThreads> io_threads = nullptr)"});
  out.Line({"      : ", service.mock_client_member, "(::std::move(io_threads), [",
            service.methods.empty() ? "" : "this",
            "](auto method, auto* request, auto& options) -> ::krpc::internal::UntypedAnswer {"});
  if (std::ranges::all_of(service.methods, &Method::streams_requests)) {
    out.Line({"          (void)method, (void)request, (void)options;"});
  }
  for (const Method& method : service.methods) {
    std::vector<std::string> arguments = {"static_cast<const " + method.request + "&>(*request)", "options"};
    if (method.streams_requests) arguments = {"options"};
    out.List({"          if (method == ", Quoted(method.wire_name), ") return this->", method.name, "("}, arguments,
             ");");
  }
  out.Line({"          return {};"});
  out.Line({"        }) {}"});
  out.Line();
  out.Line(
      {"  ", service.proxy_class, "& ", service.mock_proxy_function, "() { return ", service.mock_proxy_member, "; }"});
  out.Line();
  for (const Method& method : service.methods) {
    const std::string result = method.is_streaming()
                                   ? "(::krpc::MockStream<" + method.request + ", " + method.response + ">)"
                                   : "::krpc::MockAnswer<" + method.response + ">";
    const std::string options = "const ::krpc::CallOptions& options)";
    std::vector<std::string> items = {result, method.name, "(const " + method.request + "& request", options};
    if (method.streams_requests) items = {result, method.name, "(" + options};
    out.List({"  MOCK_METHOD("}, items, ");");
  }
  out.Line();
  out.Line({" private:"});
  out.Line({"  ::krpc::internal::MockClient ", service.mock_client_member, ";"});
  out.Line(
      {"  ", service.proxy_class, " ", service.mock_proxy_member, "{", service.mock_client_member, ", \"mock:1\"};"});
  out.Line({"};"});
}

void DefineMocks(const Service& service, SourceWriter& out) {
  DefineMockInterface(service, out);
  out.Line();
  DefineMockProxy(service, out);
}

}  // namespace

std::string EmitMockHeader(const File& file) {
  return SourceWriter::Header(file, {"gmock/gmock.h", "krpc/mock.h"}, {".proxy.h", ".service.h"}, DefineMocks);
}

}  // namespace krpc::generator
