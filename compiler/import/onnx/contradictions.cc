#include "compiler/import/onnx/contradictions.h"

#include <fmt/format.h>

#include <algorithm>

namespace hone::onnx_import {
namespace {

void check_padding(const Call& c) {
  const std::string rule = c.has("auto_pad") ? c.get<std::string>("auto_pad") : "";
  const bool pads = std::ranges::any_of(c.integers("pads", {}), [](int64_t pad) { return pad != 0; });
  if (pads && !rule.empty() && rule != "NOTSET")
    throw bad_input("it has both pads and the auto_pad " + rule + ", and may have only one");
}

void check_hidden_size(const Call& c) {
  if (c.has("hidden_size") && !c[2].extent(-1).is(c.get<int64_t>("hidden_size"))) {
    throw bad_input(fmt::format("its hidden_size {} does not suit the weights {}",
                                c.get<int64_t>("hidden_size"), to_string(c[2].type())));
  }
}

void check_parts(const Call& c) {
  if (c.integer("num_outputs", c.output_count()) != c.output_count()) {
    throw bad_input(fmt::format("its num_outputs is {}, and it has {} outputs", c.get<int64_t>("num_outputs"),
                                c.output_count()));
  }
}

void check_one_value(const Operation& constant) {
  const auto is_value = [](const auto& attribute) { return !attribute.first.starts_with("__"); };
  if (std::ranges::count_if(constant.attributes, is_value) > 1) throw bad_input("it has more than one value");
}

}  // namespace

void check_no_contradiction(const Operation& operation, const Call& c) {
  check_padding(c);
  check_hidden_size(c);
  check_parts(c);
  if (operation.type == "Constant") check_one_value(operation);
}

}  // namespace hone::onnx_import
