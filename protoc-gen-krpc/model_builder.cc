#include "model_builder.h"

#include <google/protobuf/descriptor.pb.h>

#include <map>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "comments.h"
#include "cpp_names.h"
#include "protoc_names.h"
#include "rpc_options.h"

namespace krpc::generator {
namespace {

using google::protobuf::Descriptor;
using google::protobuf::FileDescriptor;
using google::protobuf::MethodDescriptor;
using google::protobuf::ServiceDescriptor;

// Kudu's built-in authorization method, with which a method opts out of its service's default.
constexpr std::string_view kAllowAll = "AuthorizeAllowAll";

template <typename Element>
Comment CommentOf(const Element& element) {
  Comment comment;
  if (google::protobuf::SourceLocation location; element.GetSourceLocation(&location)) {
    AppendParagraph(location.leading_comments, comment);
    AppendParagraph(location.trailing_comments, comment);
  }
  return comment;
}

// What NAME.pb.h and its imports declare in the namespace where the generated classes go.
Scope NamespaceScope(const FileDescriptor& file) {
  const std::string cpp_namespace = Namespace(file);
  Scope scope;
  for (const FileDescriptor* included : WithImports(file)) {
    for (Declaration& declared : Declarations(*included)) {
      if (declared.scope == cpp_namespace) scope.Add(std::move(declared.name));
    }
  }
  return scope;
}

// Names the methods and authorizers: first those that can keep their spelling, so that no escaped name takes it.
void NameUsersMembers(Service& service, Scope& members) {
  std::map<std::string, std::string> names;  // From the schema's spelling. Sorted, so the file's order does not count.
  for (const Method& method : service.methods) names[method.wire_name];
  for (const std::string& authorizer : service.authorizers) names[authorizer];
  for (auto& [spelling, name] : names) {
    if (!NeedsEscape(spelling) && !members.Has(spelling)) name = members.Claim(spelling);
  }
  for (auto& [spelling, name] : names) {
    if (name.empty()) name = members.Claim(spelling);
  }

  for (std::string& authorizer : service.authorizers) authorizer = names.at(authorizer);
  for (Method& method : service.methods) {
    method.name = names.at(method.wire_name);
    if (!method.authorizer.empty()) method.authorizer = names.at(method.authorizer);
  }
}

class ModelBuilder {
 public:
  ModelBuilder(const FileDescriptor& file, const PluginOptions& options, Diagnostics& diagnostics)
      : file_(file),
        options_(options),
        diagnostics_(diagnostics),
        rpc_options_(file, diagnostics),
        namespace_scope_(NamespaceScope(file)) {}

  File Build() && {
    model_.proto_name = file_.name();
    model_.stem = Stem(file_);
    model_.cpp_namespace = Namespace(file_);
    model_.export_macro = options_.dllexport_decl;
    model_.has_only_kudu_forms = options_.kudu_forms;
    std::vector<Scope> members;
    members.reserve(file_.service_count());
    for (int i = 0; i < file_.service_count(); ++i) {
      Service& service = model_.services.emplace_back(ReadService(*file_.service(i)));
      members.push_back(ChooseNames(std::string(file_.service(i)->name()), service));
    }
    for (int i = 0; i < file_.service_count(); ++i) {
      model_.services[i].unimplemented_class =
          namespace_scope_.Claim("Unimplemented" + std::string(file_.service(i)->name()), members[i]);
    }
    // Last, so that they take no name from the code that is shipped.
    for (int i = 0; i < file_.service_count(); ++i) NameMocks(model_.services[i], members[i]);
    return std::move(model_);
  }

 private:
  Service ReadService(const ServiceDescriptor& descriptor) {
    Service service;
    service.wire_name = descriptor.full_name();
    service.comment = CommentOf(descriptor);
    service.deprecated = descriptor.options().deprecated();
    service.message_base = "::google::protobuf::Message";
    model_.names_deprecated |= service.deprecated;

    const std::string default_authorizer = rpc_options_.DefaultAuthzMethod(descriptor).value_or("");
    if (!IsLite(file_)) service.descriptor_table = DescriptorTable(file_);
    std::set<std::string> authorizers;
    for (int i = 0; i < descriptor.method_count(); ++i) {
      const MethodDescriptor& method = *descriptor.method(i);
      if (options_.skip_streaming && (method.client_streaming() || method.server_streaming())) {
        service.skipped_streams.emplace_back(method.name());
        continue;
      }
      const Method& added = service.methods.emplace_back(ReadMethod(method, default_authorizer));
      if (!added.authorizer.empty()) authorizers.insert(added.authorizer);
      for (const FileDescriptor* home : {method.input_type()->file(), method.output_type()->file()}) {
        if (IsLite(*home)) service.message_base = "::google::protobuf::MessageLite";
        if (home == &file_) service.descriptor_table.clear();
      }
    }
    service.authorizers.assign(authorizers.begin(), authorizers.end());
    return service;
  }

  Method ReadMethod(const MethodDescriptor& descriptor, const std::string& default_authorizer) {
    Method method;
    method.wire_name = descriptor.name();
    method.request = MessageClass(*descriptor.input_type(), descriptor);
    method.response = MessageClass(*descriptor.output_type(), descriptor);
    method.authorizer = rpc_options_.AuthzMethod(descriptor).value_or(default_authorizer);
    if (method.authorizer == kAllowAll) method.authorizer.clear();
    method.comment = CommentOf(descriptor);
    method.track_result = rpc_options_.TrackRpcResult(descriptor);
    method.streams_requests = descriptor.client_streaming();
    method.streams_responses = descriptor.server_streaming();
    if (method.track_result && method.is_streaming()) {
      diagnostics_.Refuse(Position(file_, &descriptor),
                          "rpc " + std::string(descriptor.full_name()) + " is streaming, so it has no result to track",
                          "remove track_rpc_result");
    }
    method.idempotent =
        descriptor.options().idempotency_level() != google::protobuf::MethodOptions::IDEMPOTENCY_UNKNOWN;
    method.deprecated = descriptor.options().deprecated();
    return method;
  }

  std::string MessageClass(const Descriptor& message, const MethodDescriptor& user) {
    if (message.options().map_entry()) {
      diagnostics_.Refuse(Position(file_, &user),
                          "rpc " + std::string(user.full_name()) + " uses " + std::string(message.full_name()) +
                              ", a map's entry, which has no public C++ class",
                          "declare a message with a key and a value");
    }
    model_.names_deprecated |= message.options().deprecated();
    return QualifiedName(message);
  }

  static bool IsLite(const FileDescriptor& file) {
    return file.options().optimize_for() == google::protobuf::FileOptions::LITE_RUNTIME;
  }

  // The user's names come first; ours give way to them. The interface and the proxy share one scope, so that a method
  // has the same name in both.
  Scope ChooseNames(const std::string& service_name, Service& service) {
    Scope members;
    members.Add(options_.dllexport_decl);
    NameUsersMembers(service, members);
    for (const char* inherited : {"Shutdown", "SupportsFeature", "service_name"}) {
      if (members.Has(inherited)) service.hidden_members.emplace_back(inherited);
    }
    for (Method& method : service.methods) {
      if (!method.is_streaming()) method.async_name = members.Claim(method.wire_name + "Async");
    }
    service.name_function = members.Claim("static_service_name");
    service.channel_member = members.Claim("channel_");
    service.interface_class = namespace_scope_.Claim(service_name + "If", members);
    service.proxy_class = namespace_scope_.Claim(service_name + "Proxy", members);
    service.method_table = namespace_scope_.Claim("k" + service_name + "Methods", members);
    return members;
  }

  void NameMocks(Service& service, Scope& members) {
    members.Add(service.proxy_class);
    service.mock_proxy_function = members.Claim("proxy");
    service.mock_proxy_member = members.Claim("proxy_");
    service.mock_client_member = members.Claim("client_");
    service.mock_interface_class = namespace_scope_.Claim("Mock" + service.interface_class, members);
    service.mock_proxy_class = namespace_scope_.Claim("Mock" + service.proxy_class, members);
  }

  const FileDescriptor& file_;
  const PluginOptions& options_;
  Diagnostics& diagnostics_;
  RpcOptions rpc_options_;
  Scope namespace_scope_;
  File model_;
};

}  // namespace

File BuildModel(const FileDescriptor& file, const PluginOptions& options, Diagnostics& diagnostics) {
  return ModelBuilder(file, options, diagnostics).Build();
}

}  // namespace krpc::generator
