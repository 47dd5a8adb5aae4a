// What a system's program gives to the harness, which has the command line and does the measuring.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "harness/lane.h"

namespace krpc_bench {

inline constexpr const char* kLoopback = "127.0.0.1";

// The command line. A server and its client are given the same load and settings.
struct Config : Load {
  // One thread keeps all the calls in flight. Otherwise each has a blocking caller.
  bool async = false;

  // The calls are spread over this many connections, or over more if that is the system's way.
  int connections = 1;

  // If set, the name of a Unix socket in the abstract namespace, which takes the place of the port.
  std::string unix_name;

  // Encrypt, with these PEM files. The certificate is its own authority.
  bool tls = false;
  std::string certificate_file;
  std::string key_file;

  // The value of each of the program's settings.
  std::map<std::string, std::string> settings;

  // For the client.
  uint16_t port = 0;
};

// A flag of one program's own. The first choice is the default.
struct Setting {
  std::string name;
  std::vector<std::string> choices;
  std::string help;
};

// Announces the port that a server listens on, and ends the process when its time is up.
using Listening = std::function<void(uint16_t port)>;

struct Program {
  std::vector<Setting> settings;

  // Starts a server on a free loopback port, and calls `listening`.
  void (*serve)(const Config& config, const Listening& listening);

  // Makes calls on each lane until its Begin gives false, and returns when they have all ended.
  void (*call)(const Config& config, std::span<Lane> lanes);

  bool has_tls = false;

  // For a program that is built elsewhere: the ways to run this load that are worth trying, each as a string of flags.
  // None means that the system cannot run it. Null means one way, with no flags.
  std::vector<std::string> (*setups)(const Config& config) = nullptr;

  bool has_streams = false;
};

int Main(int argc, char** argv, const Program& program);

// Divides the lanes evenly among `threads` threads, and waits for them. An exception fails the process.
void RunOnThreads(std::span<Lane> lanes, size_t threads, const std::function<void(std::span<Lane>)>& body);

// Gives a thread to each lane that has a blocking caller, and with --async one to all the others. Waits for them.
void RunCallers(const Config& config, std::span<Lane> lanes, const std::function<void(Lane&)>& blocking,
                const std::function<void(std::span<Lane>)>& async);

// For --async with a rate: begins each lane's call when it is due, and has `start` send it. Waits for the last reply.
void Pace(std::span<Lane> lanes, const std::function<void(Lane&)>& start);

}  // namespace krpc_bench
