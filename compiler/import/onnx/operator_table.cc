#include "compiler/import/onnx/operator_table.h"

namespace hone::onnx_import {

const OperatorTable& operator_table() {
  static const OperatorTable kTable = [] {
    OperatorTable table;
    for (const auto group : {attention_operators,   block_weight_operators, control_operators,
                             conv_operators,        decoder_operators,      einsum_operators,
                             elementwise_operators, fused_operators,        fused_attention_operators,
                             generator_operators,   index_operators,        loss_operators,
                             matrix_operators,      norm_operators,         order_operators,
                             packing_operators,     pool_operators,         quantized_operators,
                             random_operators,      recurrent_operators,    reduce_operators,
                             resize_operators,      sampling_operators,     scatter_operators,
                             selection_operators,   sequence_operators,     shape_operators,
                             signal_operators,      stream_operators,       suppression_operators}) {
      table.merge(group());
    }
    return table;
  }();
  return kTable;
}

}  // namespace hone::onnx_import
