// Converts between protobuf messages and the types that the rest of hone uses.
#pragma once

#include "proto/agents.pb.h"
#include "support/trial.h"

namespace hone {

// Raise this when a server and an agent of different releases could misunderstand each other.
inline constexpr int32_t kAgentProtocol = 3;

// Raise this when the client needs something that an older server lacks.
inline constexpr int32_t kClientProtocol = 3;

v1::Verdict to_message(const Verdict& verdict);

// Throws if the status is unknown or a cost is impossible.
Verdict from_message(const v1::Verdict& message);

}  // namespace hone
