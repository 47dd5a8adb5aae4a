// Hosts Greeter.java. Its arguments are the jars.
#include <krpc/jni/jvm.h>

#include <iostream>

#include "greeter.pb.h"

using example::Text;
using example::UserId;

krpc::Result<Text> LookUpName(const UserId& user) {
  if (user.id() != 1) return krpc::Status::NotFound("no user " + std::to_string(user.id()));
  Text name;
  name.set_text("Ada");
  return name;
}

krpc::Status Run(const std::vector<std::string>& jars) {
  const auto jvm = krpc::jni::Jvm::Start({.class_path = jars, .jvm_args = "-Xmx256m"});
  KRPC_RETURN_IF_ERROR(jvm.status());
  const auto type = jvm->FindClass("example.Greeter");
  KRPC_RETURN_IF_ERROR(type.status());

  // From Java to C++.
  KRPC_RETURN_IF_ERROR((type->RegisterNative<UserId, Text>("lookUpName", LookUpName)));

  // From C++ to Java.
  example::GreeterConfig config;
  config.set_greeting("Hello");
  const auto greeter = type->New(config);
  KRPC_RETURN_IF_ERROR(greeter.status());
  krpc::jni::Method<UserId, Text> greet;
  KRPC_RETURN_IF_ERROR(greeter->Bind({{"greet", &greet}}));

  for (const int id : {1, 2, 0}) {
    UserId user;
    user.set_id(id);
    const krpc::Result<Text> reply = greet(user);
    std::cout << (reply.ok() ? reply->text() : reply.status().ToString()) << '\n';
  }
  return krpc::Status::OK();
}

int main(int argc, char** argv) {
  const krpc::Status status = Run({argv + 1, argv + argc});
  if (!status.ok()) std::cerr << status << '\n';
  return status.ok() ? 0 : 1;
}
