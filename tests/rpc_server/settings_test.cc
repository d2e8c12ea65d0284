#include "rpc_server/planning/settings.h"

#include "proto/address.h"
#include "tests/kit/errors.h"

namespace hone::test {
namespace {

const std::vector<db::Device> kDevices{{"old", "", "x86-64-v3", 4}, {"new", "", "x86-64-v4", 8}};

TEST(Settings, ADeviceSuppliesTargetAndThreads) {
  EXPECT_EQ(choose_setting({"new"}, kDevices).threads, 8);
  EXPECT_EQ(choose_setting({"new", "x86-64-v3", 1}, kDevices).target, "x86-64-v3");
  EXPECT_EQ(choose_setting({"", "x86-64-v4"}, kDevices).device, "new");
}

TEST(Settings, WhatFitsNoneOrSeveralListsThem) {
  EXPECT_THAT([] { choose_setting({}, kDevices); }, is_refused("old (x86-64-v3) and new (x86-64-v4)"));
  EXPECT_THAT([] { choose_setting({"other"}, kDevices); }, is_refused("no device has the key 'other'"));
  EXPECT_THAT([] { choose_setting({"old", "x86-64-v4"}, kDevices); }, is_refused("cannot run"));
  EXPECT_THAT([] { choose_setting({}, {}); }, is_refused("there are no devices"));
}

TEST(Settings, NamesAreCIdentifiers) {
  EXPECT_EQ(library_name("", "folder/res-net.v2.onnx"), "res_net_v2");
  EXPECT_EQ(library_name("", "3d.onnx"), "model_3d");
  EXPECT_THAT([] { library_name("../x", "m.onnx"); }, is_refused("C identifier"));
}

TEST(Address, LoopbackIsToldFromTheRest) {
  for (const char* address : {"127.0.0.1:0", "127.8.0.1:65535", "localhost:1", "[::1]:80", "unix:socket"})
    EXPECT_TRUE(parse_address(address, "--listen").is_loopback()) << address;
  for (const char* address : {"0.0.0.0:1", "[::]:1", "127.0.0.1.invalid:1"})
    EXPECT_FALSE(parse_address(address, "--listen").is_loopback()) << address;
  for (const char* address :
       {"localhost", ":1", "[]:1", "localhost:", "localhost:65536", "https://localhost:1"})
    EXPECT_THAT([&] { parse_address(address, "--listen"); }, is_refused("HOST:PORT"));
}

}  // namespace
}  // namespace hone::test
