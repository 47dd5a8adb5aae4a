// NAME.proxy.h and NAME.proxy.cc.
#include <string>
#include <vector>

#include "emitters.h"
#include "source_writer.h"

namespace krpc::generator {
namespace {

// One of the ways to call a method.
struct CallForm {
  std::string result;
  std::string name;
  std::vector<std::string> parameters;
  bool last_has_default;
  std::string channel_function;
  std::vector<std::string> arguments;
};

// The method's name, with the reason why a retry policy may repeat it, if there is one.
std::string MethodRef(const Method& method) {
  std::string name = Quoted(method.wire_name);
  if (!method.track_result && !method.idempotent) return name;
  return "{" + name + ", ::krpc::internal::Repeatable::" + (method.track_result ? "kTracked" : "kIdempotent") + "}";
}

// Opening a stream does not wait, so it has one form.
CallForm StreamForm(const Method& method) {
  const std::string both = "<" + method.request + ", " + method.response + ">";
  CallForm form{.result = (method.streams_responses ? "::krpc::Duplex" : "::krpc::Upload") + both,
                .name = method.name,
                .parameters = {"const ::krpc::CallOptions& options"},
                .last_has_default = true,
                .channel_function = {},
                .arguments = {Quoted(method.wire_name), StreamingKind(method), method.request + "::default_instance()",
                              "options"}};
  if (!method.streams_requests) {
    form.result = "::krpc::Reader<" + method.response + ">";
    form.parameters.insert(form.parameters.begin(), "const " + method.request + "& request");
    form.arguments[2] = "request";
  }
  form.channel_function = "Open<" + form.result + ">";
  return form;
}

std::vector<CallForm> CallForms(const Method& method, const File& file) {
  if (method.is_streaming()) return {StreamForm(method)};
  const std::string wire_name = MethodRef(method);
  const std::string of_response = "<" + method.response + ">";
  const std::string request = "const " + method.request + "& request";
  const std::string response = method.response + "* response";
  const std::string options = "const ::krpc::CallOptions& options";
  const std::string controller = "::krpc::RpcController* controller";
  std::vector<CallForm> forms = {
      {.result = "::krpc::Result" + of_response,
       .name = method.name,
       .parameters = {request, options},
       .last_has_default = true,
       .channel_function = "Call" + of_response,
       .arguments = {wire_name, "request", "options"}},
      {.result = "::krpc::PendingCall" + of_response,
       .name = method.async_name,
       .parameters = {request, options},
       .last_has_default = true,
       .channel_function = "CallAsync" + of_response,
       .arguments = {wire_name, "request", "options"}},
      {.result = "::krpc::Status",
       .name = method.name,
       .parameters = {request, response, controller},
       .last_has_default = false,
       .channel_function = "Call",
       .arguments = {wire_name, "request", "response", "controller"}},
      {.result = "void",
       .name = method.async_name,
       .parameters = {request, response, controller, "::krpc::ResponseCallback callback"},
       .last_has_default = false,
       .channel_function = "CallAsync",
       .arguments = {wire_name, "request", "response", "controller", "::std::move(callback)"}},
  };
  if (file.has_only_kudu_forms) {
    std::erase_if(forms, [&](const CallForm& form) { return form.parameters.back() == options; });
  }
  return forms;
}

std::vector<std::string> ConstructorParameters() {
  return {"::krpc::Client& client", "const ::krpc::Address& address", "const ::krpc::ProxyOptions& options"};
}

void DeclareProxy(const Service& service, SourceWriter& out) {
  out.OpenClass(service, service.proxy_class, "", service.deprecated);
  out.List({"  ", service.proxy_class, "("}, ConstructorParameters(), " = ::krpc::internal::DefaultProxyOptions());");
  for (const Method& method : service.methods) {
    out.Line();
    out.Lines("  ", method.comment);
    for (const CallForm& form : CallForms(method, out.file())) {
      out.List({"  ", Deprecated(method.deprecated), form.result, " ", form.name, "("}, form.parameters,
               form.last_has_default ? " = {}) const;" : ") const;");
    }
  }
  out.NoteSkippedStreams(service);
  out.Line();
  out.Line({" private:"});
  out.Line({"  ::krpc::internal::Channel ", service.channel_member, ";"});
  out.Line({"};"});
}

void DefineProxy(const Service& service, SourceWriter& out) {
  const std::string& name = service.proxy_class;
  out.List({name, "::", name, "("}, ConstructorParameters(), ")");
  out.List({"    : ", service.channel_member, "("}, {"client", "address", "options", Quoted(service.wire_name)},
           ") {}");
  for (const Method& method : service.methods) {
    for (const CallForm& form : CallForms(method, out.file())) {
      out.Line();
      out.List({form.result, " ", name, "::", form.name, "("}, form.parameters, ") const {");
      out.List({form.result == "void" ? "  " : "  return ", service.channel_member, ".", form.channel_function, "("},
               form.arguments, ");");
      out.Line({"}"});
    }
  }
}

}  // namespace

std::string EmitProxyHeader(const File& file) {
  return SourceWriter::Header(file, {"krpc/proxy.h"}, {".pb.h"}, DeclareProxy);
}

std::string EmitProxySource(const File& file) { return SourceWriter::Source(file, ".proxy.h", DefineProxy); }

}  // namespace krpc::generator
