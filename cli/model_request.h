// Turns a command line's model flags into a request to a server.
#pragma once

#include "cli/flags.h"
#include "rpc_server/client/client.h"

namespace hone::cli {

// Reads and hashes the model's files. The device and the target are left out.
v1::ModelRequest request_for(const ModelFlags& model, const std::string& name);

// Uploads the model, and returns a request to build one library for all the `variants`.
v1::BuildRequest upload_for_build(Client& client, const ModelFlags& model,
                                  const std::vector<Wishes>& variants, const std::string& name);

}  // namespace hone::cli
