#pragma once

#include <gtest/gtest.h>
#include <krpc/client.h>
#include <krpc/server.h>

#include <memory>

// One service on a loopback port, and a client.
template <typename Implementation>
struct Served {
  Served() {
    server.AddService(std::make_shared<Implementation>());
    const krpc::Status started = server.Start("127.0.0.1:0");
    EXPECT_TRUE(started.ok()) << started;
  }

  krpc::Server server;
  krpc::Client client;
};
