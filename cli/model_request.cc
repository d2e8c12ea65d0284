#include "cli/model_request.h"

namespace hone::cli {

v1::ModelRequest request_for(const ModelFlags& model, const std::string& name) {
  v1::ModelRequest request;
  request.set_options(canonical_json(model.options));
  request.set_threads(static_cast<int32_t>(model.threads.value_or(0)));
  request.set_name(library_name(name, model.path));
  add_model_files(model.path, request);
  return request;
}

v1::BuildRequest upload_for_build(Client& client, const ModelFlags& model,
                                  const std::vector<Wishes>& variants, const std::string& name) {
  v1::BuildRequest request;
  *request.mutable_model() = request_for(model, name);
  request.mutable_model()->set_device(variants[0].device);
  request.mutable_model()->set_target(variants[0].target);
  for (const Wishes& wishes : std::span(variants).subspan(1)) {
    v1::BuildRequest::Variant& other = *request.add_others();
    other.set_device(wishes.device);
    other.set_target(wishes.target);
  }
  client.upload(request.model(), std::filesystem::path(model.path).parent_path());
  return request;
}

}  // namespace hone::cli
