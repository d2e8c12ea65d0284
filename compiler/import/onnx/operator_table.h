// The ONNX operators that hone imports, each with the function that reduces it to core operators.
#pragma once

#include <functional>
#include <map>
#include <string>

#include "compiler/import/onnx/call.h"

namespace hone::onnx_import {

inline constexpr int64_t kOldestOpset = 7;
inline constexpr int64_t kNewestOpset = 29;

using OperatorTable = std::map<std::string, std::function<Outputs(const Call&)>>;

const OperatorTable& operator_table();

// Each group is defined in the .cc file of the same name.
OperatorTable attention_operators();
OperatorTable block_weight_operators();
OperatorTable control_operators();
OperatorTable conv_operators();
OperatorTable decoder_operators();
OperatorTable einsum_operators();
OperatorTable elementwise_operators();
OperatorTable fused_operators();
OperatorTable fused_attention_operators();
OperatorTable generator_operators();
OperatorTable index_operators();
OperatorTable loss_operators();
OperatorTable matrix_operators();
OperatorTable norm_operators();
OperatorTable order_operators();
OperatorTable packing_operators();
OperatorTable pool_operators();
OperatorTable quantized_operators();
OperatorTable random_operators();
OperatorTable recurrent_operators();
OperatorTable reduce_operators();
OperatorTable resize_operators();
OperatorTable sampling_operators();
OperatorTable scatter_operators();
OperatorTable selection_operators();
OperatorTable sequence_operators();
OperatorTable shape_operators();
OperatorTable signal_operators();
OperatorTable stream_operators();
OperatorTable suppression_operators();

}  // namespace hone::onnx_import
