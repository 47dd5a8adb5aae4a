// The C++ names that protoc's --cpp_out gives to a schema, as libprotoc reports them.
#pragma once

#include <google/protobuf/descriptor.h>

#include <string>
#include <vector>

namespace krpc::generator {

// "shop/cart" for "shop/cart.proto".
std::string Stem(const google::protobuf::FileDescriptor& file);

// "shop::v1", or empty.
std::string Namespace(const google::protobuf::FileDescriptor& file);

// "::shop::v1::Cart_Item".
std::string QualifiedName(const google::protobuf::Descriptor& message);

// "::descriptor_table_shop_2fcart_2eproto", which NAME.pb.cc defines unless it is lite.
std::string DescriptorTable(const google::protobuf::FileDescriptor& file);

// A name that NAME.pb.h declares.
struct Declaration {
  enum class Kind { kNamespace, kMessage, kEnum, kAlias, kEnumValue, kField, kExtension, kService };

  Kind kind;
  std::string scope;  // The namespace or class that holds it, as in "shop::v1" or "shop::v1::Cart".
  std::string name;
  bool is_member;           // Whether `scope` is a class.
  std::string description;  // "message shop.v1.Cart"
  std::string position;
  bool uses_std = false;  // Whether protoc's code for it spells "std::" with no "::" before.
};
std::vector<Declaration> Declarations(const google::protobuf::FileDescriptor& file);

// The files whose headers NAME.pb.h brings in, each after its imports, so `file` comes last.
std::vector<const google::protobuf::FileDescriptor*> WithImports(const google::protobuf::FileDescriptor& file);

}  // namespace krpc::generator
