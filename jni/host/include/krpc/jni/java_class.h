#pragma once

#include <krpc/export.h>
#include <krpc/jni/method.h>
#include <krpc/result.h>

#include <functional>
#include <initializer_list>
#include <memory>
#include <string_view>
#include <utility>

namespace krpc::jni {
// Not part of the API.
namespace internal {
struct Vm;
class Reference;

// One call from Java to C++.
class KRPC_EXPORT NativeCall {
 public:
  virtual Status ReadRequest(Message* request) = 0;
  virtual Status WriteResponse(const Message& response) = 0;

 protected:
  ~NativeCall() = default;
};
using NativeHandler = std::function<Status(NativeCall&)>;
}  // namespace internal

// Keeps a Java object alive. Cheap to copy. Any thread may use it.
class KRPC_EXPORT JavaObject {
 public:
  // Fills in each Method of `table` with the instance method of its name. If any is missing, the error names them all
  // and none is bound.
  Status Bind(std::initializer_list<MethodEntry> table) const;

 private:
  friend class JavaClass;
  explicit JavaObject(std::shared_ptr<const internal::Reference> object) : object_(std::move(object)) {}

  std::shared_ptr<const internal::Reference> object_;
};

// A loaded class, from Jvm::FindClass. Cheap to copy. Any thread may use it.
class KRPC_EXPORT JavaClass {
 public:
  // Fills in each Method of `table` with the static method of its name. If any is missing, the error names them all and
  // none is bound.
  Status Bind(std::initializer_list<MethodEntry> table) const;

  // Runs the constructor that takes nothing, or the one that takes a byte[].
  Result<JavaObject> New() const { return Construct(nullptr); }
  Result<JavaObject> New(const google::protobuf::MessageLite& argument) const { return Construct(&argument); }

  // Makes `handler` the body of `static native byte[] name(byte[])`. It runs on the Java threads that call it, several
  // at once, and may block or call Java. It is kept until another replaces it, so it should own what it uses. A process
  // can have 128 such methods.
  //
  // A failure, or a C++ exception, is thrown in Java: as what the class's
  // `static Throwable krpcException(String code, String message)` returns, or without that as a RuntimeException.
  template <typename Request, typename Response>
  Status RegisterNative(std::string_view name, std::function<Result<Response>(const Request&)> handler) const {
    if (!handler) return Status::InvalidArgument("a native method needs a handler");
    return Register(name, [handler = std::move(handler)](internal::NativeCall& call) {
      Request request;
      KRPC_RETURN_IF_ERROR(call.ReadRequest(&request));
      const Result<Response> response = handler(request);
      return response.ok() ? call.WriteResponse(*response) : response.status();
    });
  }

 private:
  friend class Jvm;
  explicit JavaClass(std::shared_ptr<const internal::Reference> type) : class_(std::move(type)) {}

  Result<JavaObject> Construct(const internal::Message* argument) const;
  Status Register(std::string_view name, internal::NativeHandler handler) const;

  std::shared_ptr<const internal::Reference> class_;
};

}  // namespace krpc::jni
