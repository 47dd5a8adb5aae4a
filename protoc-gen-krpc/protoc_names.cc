#include "protoc_names.h"

#include <google/protobuf/compiler/cpp/names.h>
#include <google/protobuf/descriptor.pb.h>

#include <algorithm>
#include <cstddef>
#include <locale>
#include <set>
#include <sstream>
#include <string_view>
#include <utility>

#include "cpp_names.h"
#include "diagnostics.h"

namespace krpc::generator {
namespace {

namespace cpp = google::protobuf::compiler::cpp;
using google::protobuf::Descriptor;
using google::protobuf::EnumDescriptor;
using google::protobuf::FileDescriptor;
using Kind = Declaration::Kind;

// libprotoc 3.21 spells the well-known types' namespace as a macro that is undefined outside its own headers.
std::string WithoutNamespaceMacro(std::string name) {
  constexpr std::string_view kMacro = "::PROTOBUF_NAMESPACE_ID";
  if (name.starts_with(kMacro)) name.replace(0, kMacro.size(), "::google::protobuf");
  return name;
}

std::string Join(const std::string& scope, const std::string& name) {
  return scope.empty() ? name : scope + "::" + name;
}

// libprotoc 3.21 installs no usable header for some names, so this asks it about a made-up message instead.
std::string ProbeName(const std::string& package, const std::string& message) {
  google::protobuf::FileDescriptorProto probe;
  probe.set_name("probe.proto");
  probe.set_package(package);
  probe.add_message_type()->set_name(message);
  google::protobuf::DescriptorPool pool;
  return QualifiedName(*pool.BuildFile(probe)->message_type(0));
}

std::string LastPart(const std::string& qualified) { return qualified.substr(qualified.rfind(':') + 1); }

class DeclarationLister {
 public:
  explicit DeclarationLister(const FileDescriptor& file) : file_(file), namespace_(Namespace(file)) {}

  std::vector<Declaration> List() && {
    AddNamespaces();
    for (int i = 0; i < file_.message_type_count(); ++i) AddMessage(file_.message_type(i));
    for (int i = 0; i < file_.enum_type_count(); ++i) AddEnum(file_.enum_type(i));
    for (int i = 0; i < file_.extension_count(); ++i) {
      Add(Kind::kExtension, "extension", file_.extension(i), LastPart(cpp::QualifiedExtensionName(file_.extension(i))));
    }
    for (int i = 0; i < file_.service_count() && file_.options().cc_generic_services(); ++i) {
      const std::string name(file_.service(i)->name());
      Add(Kind::kService, "generic service", file_.service(i), name);
      Add(Kind::kService, "generic service", file_.service(i), name + "_Stub");
    }
    return std::move(list_);
  }

 private:
  template <typename Element>
  void Add(Kind kind, const std::string& noun, const Element* element, std::string name,
           const Descriptor* owner = nullptr) {
    list_.push_back({kind, owner == nullptr ? namespace_ : Join(namespace_, cpp::ClassName(owner)), std::move(name),
                     owner != nullptr, noun + " " + std::string(element->full_name()), Position(file_, element)});
  }

  // A nested type is also a member of its parent, under its short name.
  template <typename Type>
  void AddAlias(const std::string& noun, const Type* type) {
    if (type->containing_type() == nullptr) return;
    // NOLINTNEXTLINE(performance-unnecessary-copy-initialization): later releases of protobuf give a string_view.
    const std::string name(type->name());
    Add(Kind::kAlias, noun, type, NeedsEscape(name) ? LastPart(ProbeName("", name)) : name, type->containing_type());
  }

  void AddNamespaces() {
    const std::string description = "package " + std::string(file_.package());
    const std::string position =
        Position(file_, std::vector<int>{google::protobuf::FileDescriptorProto::kPackageFieldNumber});
    std::string scope;
    for (size_t start = 0; start < namespace_.size();) {
      const size_t end = std::min(namespace_.find("::", start), namespace_.size());
      list_.push_back({Kind::kNamespace, scope, namespace_.substr(start, end - start), false, description, position});
      scope = namespace_.substr(0, end);
      start = end + 2;
    }
  }

  void AddMessage(const Descriptor* message) {  // NOLINT(misc-no-recursion): protoc limits the nesting.
    if (message->options().map_entry()) return;
    AddAlias("message", message);
    Add(Kind::kMessage, "message", message, cpp::ClassName(message));
    list_.back().uses_std = message->field_count() > 0 || message->extension_range_count() > 0 ||
                            file_.options().optimize_for() == google::protobuf::FileOptions::LITE_RUNTIME;
    for (int i = 0; i < message->field_count(); ++i) {
      Add(Kind::kField, "field", message->field(i), cpp::FieldName(message->field(i)), message);
    }
    for (int i = 0; i < message->nested_type_count(); ++i) AddMessage(message->nested_type(i));
    for (int i = 0; i < message->enum_type_count(); ++i) AddEnum(message->enum_type(i));
  }

  void AddEnum(const EnumDescriptor* enumeration) {
    const std::string name = cpp::ClassName(enumeration);
    const Descriptor* owner = enumeration->containing_type();
    AddAlias("enum", enumeration);
    Add(Kind::kEnum, "enum", enumeration, name);
    list_.back().uses_std = true;
    for (int i = 0; i < enumeration->value_count(); ++i) {
      const auto* value = enumeration->value(i);
      Add(Kind::kEnumValue, "enum value", value, cpp::EnumValueName(value), owner);
      if (owner != nullptr) Add(Kind::kEnumValue, "enum value", value, name + "_" + cpp::EnumValueName(value));
    }
  }

  const FileDescriptor& file_;
  std::string namespace_;
  std::vector<Declaration> list_;
};

}  // namespace

std::string Stem(const FileDescriptor& file) { return cpp::StripProto(std::string(file.name())); }

std::string Namespace(const FileDescriptor& file) {
  if (file.package().empty()) return {};
  const std::string name = ProbeName(std::string(file.package()), "Probe");
  return name.substr(2, name.rfind("::") - 2);
}

std::string QualifiedName(const Descriptor& message) {
  return WithoutNamespaceMacro(cpp::QualifiedClassName(&message));
}

// libprotoc does not export its function for this.
std::string DescriptorTable(const FileDescriptor& file) {
  std::ostringstream name;
  name << "::descriptor_table_" << std::hex;
  for (const char c : file.name()) {
    if (std::isalnum(c, std::locale::classic())) {
      name << c;
    } else {
      name << '_' << int{static_cast<unsigned char>(c)};
    }
  }
  return name.str();
}

std::vector<Declaration> Declarations(const FileDescriptor& file) { return DeclarationLister(file).List(); }

std::vector<const FileDescriptor*> WithImports(const FileDescriptor& file) {
  std::vector<const FileDescriptor*> files;
  std::set<const FileDescriptor*> seen = {&file};
  std::vector<std::pair<const FileDescriptor*, int>> open = {{&file, 0}};  // Each with its next import.
  while (!open.empty()) {
    auto& [current, next] = open.back();
    if (next == current->dependency_count()) {
      files.push_back(current);
      open.pop_back();
    } else if (const FileDescriptor* import = current->dependency(next++); seen.insert(import).second) {
      open.emplace_back(import, 0);
    }
  }
  return files;
}

}  // namespace krpc::generator
