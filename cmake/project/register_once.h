// Compiled ahead of the .pb.cc of each schema that KRPC installs. KRPC_MESSAGES_HEADER names its header, and
// KRPC_DESCRIPTOR_TABLE its table.
//
// Each shared library or plugin that links one of KRPC's static libraries gets a copy of its messages. All copies
// register with the one libprotobuf, which aborts on the second. protobuf has no switch for that, so this reaches into
// its internals: a copy that finds the very same file registered uses that one. A different file still aborts.
#pragma once
#pragma GCC system_header

#include <google/protobuf/descriptor.h>
#include <google/protobuf/descriptor.pb.h>
#include <google/protobuf/extension_set.h>
#include <google/protobuf/generated_message_reflection.h>

#include <bit>
#include <type_traits>

#include KRPC_MESSAGES_HEADER

namespace krpc::register_once {
namespace {

namespace pb = google::protobuf;

// Generated code registers at priority 102, and any file that imports this one may be the first to do it.
[[gnu::constructor(101)]] void AdoptRegisteredFile() {
  const pb::internal::DescriptorTable& table = KRPC_DESCRIPTOR_TABLE;
  if (table.is_initialized) return;
  const pb::FileDescriptor* file = pb::DescriptorPool::internal_generated_pool()->FindFileByName(table.filename);
  if (file == nullptr) return;
  pb::FileDescriptorProto registered;
  file->CopyTo(&registered);
  pb::FileDescriptorProto own;
  table.is_initialized =
      own.ParseFromArray(table.descriptor, table.size) && own.SerializeAsString() == registered.SerializeAsString();
}

// Whether another copy of this very file has registered its extension of that number.
bool HasExtension(const pb::MessageLite* extendee, int number) {
  pb::internal::ExtensionInfo info;
  if (!pb::internal::GeneratedExtensionFinder(extendee).Find(number, &info)) return false;
  const pb::DescriptorPool& pool = *pb::DescriptorPool::generated_pool();
  const pb::FieldDescriptor* extension =
      pool.FindExtensionByNumber(pool.FindMessageTypeByName(extendee->GetTypeName()), number);
  return extension != nullptr && extension->file()->name() == KRPC_DESCRIPTOR_TABLE.filename;
}

template <typename Traits>
struct UnregisteredTraits : Traits {
  template <typename Extendee, typename... Arguments>
  static void Register(Arguments... /*arguments*/) {}
};

// Older releases register an extension in the constructor of its identifier. Newer ones make that a constant.
template <typename Identifier>
struct Extension;

template <typename Extendee, typename Traits, pb::internal::FieldType type, bool is_packed>
struct Extension<pb::internal::ExtensionIdentifier<Extendee, Traits, type, is_packed>> {
  using Identifier = pb::internal::ExtensionIdentifier<Extendee, Traits, type, is_packed>;
  using Unregistered = pb::internal::ExtensionIdentifier<Extendee, UnregisteredTraits<Traits>, type, is_packed>;

  template <typename... Arguments>
  static constexpr Identifier Make(int number, const Arguments&... arguments) {
    if (std::is_constant_evaluated() || !HasExtension(&Extendee::default_instance(), number)) {
      return Identifier(number, arguments...);
    }
    return std::bit_cast<Identifier>(Unregistered(number, arguments...));
  }
};

}  // namespace
}  // namespace krpc::register_once

// The definitions of the extensions in KRPC's schemas.
#define KRPC_DEFINE_EXTENSION(name, ...) name = ::krpc::register_once::Extension<decltype(name)>::Make(__VA_ARGS__)
#define track_rpc_result(...) KRPC_DEFINE_EXTENSION(track_rpc_result, __VA_ARGS__)
#define authz_method(...) KRPC_DEFINE_EXTENSION(authz_method, __VA_ARGS__)
#define default_authz_method(...) KRPC_DEFINE_EXTENSION(default_authz_method, __VA_ARGS__)
#define REDACT(...) KRPC_DEFINE_EXTENSION(REDACT, __VA_ARGS__)

// Newer releases register them with `ExtensionSet::RegisterExtension(...)`, as an operand of a comma.
#define RegisterExtension(extendee, number, ...)             \
  RegisterExtension,                                         \
      (::krpc::register_once::HasExtension(extendee, number) \
           ? void()                                          \
           : ::google::protobuf::internal::ExtensionSet::RegisterExtension(extendee, number, __VA_ARGS__))
