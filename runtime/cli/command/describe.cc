// `krpc list` and `krpc describe`.
#include <algorithm>
#include <iostream>
#include <string>

#include "base/text.h"
#include "base/utf8.h"
#include "blank_message.h"
#include "commands.h"
#include "near_name.h"
#include "schema.h"

namespace krpc::cli {
namespace {

template <typename Element>
void PrintDeclaration(const Element& element) {
  google::protobuf::DebugStringOptions options;
  options.include_comments = true;
  std::cout << internal::ReadableText("// " + std::string(element.full_name()) + "\n" +
                                      element.DebugStringWithOptions(options));
}

void PrintMethod(const google::protobuf::MethodDescriptor& method) {
  PrintDeclaration(method);
  std::cout << '\n';
  PrintDeclaration(*method.input_type());
  if (method.output_type() == method.input_type()) return;
  std::cout << '\n';
  PrintDeclaration(*method.output_type());
}

void PrintServices(const Schema& schema) {
  const char* separator = "";
  for (const std::string& name : schema.service_names()) {
    std::cout << std::exchange(separator, "\n");
    if (const auto service = schema.FindService(name); service.ok()) {
      PrintDeclaration(**service);
    } else {
      std::cout << "// " << internal::ReadableText(service.status().message()) << '\n';
    }
  }
}

std::string SymbolOf(const std::string& name) {
  std::string symbol = WithoutLeadingMark(name);
  std::ranges::replace(symbol, '/', '.');
  return symbol;
}

}  // namespace

Status List(Client& client, const Target& target, const std::string& service) {
  const Result<Schema> schema = Schema::Load(target, client);
  KRPC_RETURN_IF_ERROR(schema.status());
  if (service.empty()) {
    for (const std::string& name : schema->service_names()) std::cout << internal::ReadableText(name) << '\n';
    return Status::OK();
  }
  const Result<const google::protobuf::ServiceDescriptor*> found = schema->FindService(service);
  KRPC_RETURN_IF_ERROR(found.status());
  for (int i = 0; i < (*found)->method_count(); ++i) std::cout << PathOf(*(*found)->method(i)) << '\n';
  return Status::OK();
}

Status Describe(Client& client, const Target& target, const std::string& name) {
  const Result<Schema> schema = Schema::Load(target, client);
  KRPC_RETURN_IF_ERROR(schema.status());
  const std::string symbol = SymbolOf(name);
  const google::protobuf::DescriptorPool& pool = schema->pool();
  if (symbol.empty()) {
    PrintServices(*schema);
  } else if (const auto* service = pool.FindServiceByName(symbol)) {
    PrintDeclaration(*service);
  } else if (const auto* method = pool.FindMethodByName(symbol)) {
    PrintMethod(*method);
  } else if (const auto* message = pool.FindMessageTypeByName(symbol)) {
    PrintDeclaration(*message);
  } else if (const auto* enumeration = pool.FindEnumTypeByName(symbol)) {
    PrintDeclaration(*enumeration);
  } else if (std::ranges::binary_search(schema->service_names(), symbol)) {
    return schema->FindService(symbol).status();
  } else {
    return Status::InvalidArgument("there is no service, method, message or enum " + internal::Quoted(name) +
                                   DidYouMean(symbol, schema->AllNames()));
  }
  return Status::OK();
}

Status PrintBlankRequest(Client& client, const Target& target, const std::string& name, Format format) {
  Result<Schema> schema = Schema::Load(target, client);
  KRPC_RETURN_IF_ERROR(schema.status());
  const std::string symbol = SymbolOf(name);
  if (symbol.empty() || std::ranges::binary_search(schema->service_names(), symbol)) {
    return Status::InvalidArgument("--request needs a method, as package.Service/Method, or a message");
  }
  const google::protobuf::Descriptor* type = schema->pool().FindMessageTypeByName(symbol);
  if (type == nullptr) {
    const Result<const google::protobuf::MethodDescriptor*> method = schema->FindMethod(name);
    KRPC_RETURN_IF_ERROR(method.status());
    type = (*method)->input_type();
  }
  const Result<std::string> text = BlankMessageText(*type, format, *schema);
  if (text.ok()) std::cout << internal::ReadableText(*text);
  return text.status();
}

}  // namespace krpc::cli
