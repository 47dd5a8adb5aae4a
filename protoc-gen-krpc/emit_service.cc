// NAME.service.h and NAME.service.cc.
#include <string>
#include <vector>

#include "emitters.h"
#include "source_writer.h"

namespace krpc::generator {
namespace {

void DeclareInterface(const Service& service, SourceWriter& out) {
  const std::string& name = service.interface_class;
  // Nothing here is [[deprecated]]: what is deprecated must still be served, and serving it would warn.
  out.OpenClass(service, name, " : public ::krpc::Service", /*deprecated=*/false);
  out.Line({"  ", name, "();"});
  out.Line({"  ~", name, "() override;"});
  out.Line();
  out.List({"  static constexpr const char* ", service.name_function, "() { return "}, {Quoted(service.wire_name)},
           "; }");

  if (!service.hidden_members.empty()) out.Line();
  for (const std::string& member : service.hidden_members) out.Line({"  using ::krpc::Service::", member, ";"});

  for (const Method& method : service.methods) {
    out.Line();
    out.Lines("  ", method.comment);
    if (method.deprecated) out.Line({method.comment.empty() ? "" : "  //\n", "  // This method is deprecated."});
    const Signature handler = HandlerSignature(method);
    out.List({"  virtual ", handler.result, " ", method.name, "("}, handler.parameters, ") = 0;");
  }
  out.NoteSkippedStreams(service);

  if (!service.authorizers.empty()) {
    out.Line();
    out.Line(
        {"  // Authorization. Each runs before the handlers that name it, and returns whether the call may pass."});
  }
  for (const std::string& authorizer : service.authorizers) {
    out.List({"  virtual bool ", authorizer, "("}, AuthorizerSignature(service).parameters, ") = 0;");
  }
  out.Line({"};"});
}

void DeclareUnimplemented(const Service& service, SourceWriter& out) {
  out.Line({"// Derive from this to begin with some of the methods. The others answer that they are not implemented."});
  out.Line({"class ", out.export_prefix(), service.unimplemented_class, " : public ", service.interface_class, " {"});
  out.Line({" public:"});
  for (const std::string& member : service.hidden_members) out.Line({"  using ::krpc::Service::", member, ";"});
  for (const Method& method : service.methods) {
    const Signature handler = HandlerSignature(method);
    out.List({"  ", handler.result, " ", method.name, "("}, handler.parameters, ") override;");
  }
  out.Line({"};"});
}

void DeclareService(const Service& service, SourceWriter& out) {
  DeclareInterface(service, out);
  out.Line();
  DeclareUnimplemented(service, out);
}

void DefineRow(const Service& service, const Method& method, SourceWriter& out) {
  const std::string& name = service.interface_class;
  std::vector<std::string> items = {name, method.request, method.response,
                                    "&" + name + "::" + method.name + ">(" + Quoted(method.wire_name)};
  if (method.is_streaming()) items.insert(items.end() - 1, StreamingKind(method));
  if (!method.authorizer.empty()) {
    items.push_back("&::krpc::internal::Authorize<" + name + ", " + service.message_base + ", &" + name +
                    "::" + method.authorizer + ">");
  } else if (method.track_result) {
    items.emplace_back("nullptr");
  }
  if (method.track_result) items.emplace_back("/*track_result=*/true");
  out.List({"    ::krpc::internal::", method.is_streaming() ? "StreamMethod<" : "Method<"}, items, "),");
}

void DefineInterface(const Service& service, SourceWriter& out) {
  const std::string& name = service.interface_class;
  if (!service.methods.empty()) {
    out.Line({"static constexpr ::krpc::internal::MethodSpec ", service.method_table, "[] = {"});
    for (const Method& method : service.methods) DefineRow(service, method, out);
    out.Line({"};"});
    out.Line();
  }
  out.List({name, "::", name, "() : ::krpc::Service("},
           {service.name_function + "()", service.methods.empty() ? "{}" : service.method_table},
           service.descriptor_table.empty() ? ") {}" : ") {");
  if (!service.descriptor_table.empty()) {
    out.Line({"#ifdef GOOGLE_PROTOBUF_GENERATED_MESSAGE_REFLECTION_H__  // Not with --cpp_out=lite."});
    out.Line({"  // Keeps the linker from dropping the schema, which reflection serves."});
    out.Line({"  [[maybe_unused]] const void* volatile schema = &", service.descriptor_table, ";"});
    out.Line({"#endif"});
    out.Line({"}"});
  }
  out.Line();
  out.Line({name, "::~", name, "() = default;"});
}

void DefineService(const Service& service, SourceWriter& out) {
  DefineInterface(service, out);
  for (const Method& method : service.methods) {
    Signature handler = HandlerSignature(method);
    for (int unused = 0; unused < 2; ++unused) handler.parameters[unused].resize(handler.parameters[unused].rfind(' '));
    out.Line();
    out.List({handler.result, " ", service.unimplemented_class, "::", method.name, "("}, handler.parameters, ") {");
    out.Line({method.is_streaming() ? "  return ::krpc::internal::EndAsUnimplemented(context);"
                                    : "  ::krpc::internal::RespondUnimplemented(context);"});
    out.Line({"}"});
  }
}

}  // namespace

std::string EmitServiceHeader(const File& file) {
  return SourceWriter::Header(file, {"krpc/service.h"}, {".pb.h"}, DeclareService);
}

std::string EmitServiceSource(const File& file) { return SourceWriter::Source(file, ".service.h", DefineService); }

}  // namespace krpc::generator
