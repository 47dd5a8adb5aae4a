// Forward declarations of the public classes. Include this instead of declaring them yourself.
#pragma once

namespace krpc {

class Address;
class CallHandle;
class Client;
class Clock;
class Executor;
class IoThreads;
class RemoteError;
class RemoteUser;
class Resolver;
class RpcContext;
class RpcController;
class Server;
class Service;
class Sidecar;
class Status;
struct CallOptions;
struct RequestId;
template <typename Response>
class PendingCall;
template <typename T>
class Result;

}  // namespace krpc
