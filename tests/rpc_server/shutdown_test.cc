#include <grpc/grpc.h>
#include <gtest/gtest.h>

#include "proto/channel.h"

namespace hone::test {
namespace {

// Shutting gRPC down can take 10 s, which `hone tune --time` does not have.
TEST(Grpc, OutlivesItsLastChannel) {
  open_channel({"unix:nowhere"});
  EXPECT_TRUE(grpc_is_initialized());
}

}  // namespace
}  // namespace hone::test
