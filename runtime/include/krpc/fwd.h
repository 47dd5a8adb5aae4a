// Forward declarations of the main classes. Include this instead of declaring them yourself.
#pragma once

namespace krpc {

class Address;
class Authenticator;
class CallHandle;
class Client;
class Clock;
class Executor;
class IoThreads;
class RemoteError;
class RemoteUser;
class RequestTracker;
class Resolver;
class RpcContext;
class RpcController;
class Server;
class Service;
class Sidecar;
class Status;
class Timer;
struct CallOptions;
struct Certificate;
struct ClientOptions;
struct ClientStats;
struct Codec;
struct ProxyOptions;
struct RequestId;
struct ServerOptions;
struct ServerStats;
struct ServiceOptions;
template <typename Response>
class PendingCall;
template <typename Message>
class Reader;
template <typename T>
class Result;
template <typename T = void>
class Task;
template <typename Message>
class Writer;

}  // namespace krpc
