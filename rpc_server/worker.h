// A compile worker: the process in which a server imports and compiles, so that a crash there ends nothing
// else.
#pragma once

#include <string>

namespace google::protobuf {
class MessageLite;
}

namespace hone {

// Answers proto/worker.proto's requests on stdin until it closes.
void run_worker();

// The message after its length.
std::string frame(const google::protobuf::MessageLite& message);

}  // namespace hone
