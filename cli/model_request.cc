#include "cli/model_request.h"

#include "rpc_server/client.h"

namespace hone::cli {

v1::ModelRequest request_for(const ModelFlags& model, const std::string& name) {
  v1::ModelRequest request;
  request.set_options(canonical_json(model.options));
  // "host" means the user's machine, not the server's.
  if (!model.target.empty()) request.set_target(parse_target(model.target).name);
  request.set_threads(static_cast<int32_t>(model.threads.value_or(0)));
  request.set_name(library_name(name, model.path));
  add_model_files(model.path, request);
  return request;
}

}  // namespace hone::cli
