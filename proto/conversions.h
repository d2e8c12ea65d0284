// Between messages and the values that the rest of hone uses.
#pragma once

#include "proto/agents.pb.h"
#include "support/trial.h"

namespace hone {

// Rises when a server and an agent of different releases could misunderstand each other.
inline constexpr int32_t kAgentProtocol = 3;

// Rises when a client comes to need what an older server lacks.
inline constexpr int32_t kClientProtocol = 3;

v1::Verdict to_message(const Verdict& verdict);

// Throws if no measurement could give it.
Verdict from_message(const v1::Verdict& message);

}  // namespace hone
