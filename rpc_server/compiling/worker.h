// A compile worker: the process in which a server imports and compiles, so that a crash there ends nothing
// else.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "compiler/library/compilation.h"
#include "proto/worker.pb.h"
#include "support/error.h"

namespace hone {

// Answers one request. `compilation` holds the model that the worker has loaded, if any.
worker::Reply compile(const worker::Request& request, std::optional<Compilation>& compilation);

// Answers proto/worker.proto's requests on stdin until it closes.
void run_worker(const std::function<decltype(compile)>& answer);

// Serialises the message, with its length in front as four bytes.
std::string frame(const google::protobuf::MessageLite& message);
// The answer of a worker that cannot go on, as after an error inside LLVM.
std::string last_frame(const Error& error);

}  // namespace hone
