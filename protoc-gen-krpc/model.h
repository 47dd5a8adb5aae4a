// What the emitters know of a .proto file. Every name in it is final and valid, and every comment is safe to print.
#pragma once

#include <string>
#include <vector>

namespace krpc::generator {

// Whole lines, each starting with "//".
using Comment = std::vector<std::string>;

struct Method {
  bool is_streaming() const { return streams_requests || streams_responses; }

  std::string wire_name;
  std::string name;
  std::string async_name;  // Empty for a stream.
  std::string request;     // Fully qualified.
  std::string response;    // Fully qualified.
  std::string authorizer;  // One of the service's `authorizers`, or empty.
  Comment comment;
  bool streams_requests = false;
  bool streams_responses = false;
  bool track_result = false;
  bool idempotent = false;
  bool deprecated = false;
};

struct Service {
  std::string wire_name;  // With the package.
  std::string interface_class;
  std::string proxy_class;
  std::string unimplemented_class;
  std::string method_table;    // A constant in NAME.service.cc.
  std::string name_function;   // The interface's static_service_name.
  std::string channel_member;  // The proxy's channel_.
  std::string message_base;    // What authorizers take: Message or MessageLite, fully qualified.
  // protoc's table of the file, if reflection needs it and no method has a message from that file. Else empty.
  std::string descriptor_table;
  std::string mock_interface_class;
  std::string mock_proxy_class;
  std::string mock_proxy_function;  // The mock proxy's proxy(), proxy_ and client_.
  std::string mock_proxy_member;
  std::string mock_client_member;
  std::vector<Method> methods;
  std::vector<std::string> authorizers;
  std::vector<std::string> hidden_members;   // Members of krpc::Service that a method of the same name would hide.
  std::vector<std::string> skipped_streams;  // Wire names.
  Comment comment;
  bool deprecated = false;
};

struct File {
  std::string proto_name;     // "shop/cart.proto"
  std::string stem;           // "shop/cart"
  std::string cpp_namespace;  // "shop::v1", or empty.
  std::string export_macro;
  std::vector<Service> services;
  bool has_only_kudu_forms = false;  // See PluginOptions.
  bool names_deprecated = false;     // Whether the generated code itself mentions something deprecated.
};

}  // namespace krpc::generator
