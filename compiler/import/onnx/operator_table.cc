#include "compiler/import/onnx/operator_table.h"

namespace hone::onnx_import {

const OperatorTable& operator_table() {
  static const OperatorTable kTable = [] {
    OperatorTable table;
    for (const auto group : {elementwise_operators, generator_operators, index_operators, matrix_operators,
                             norm_operators, reduce_operators, shape_operators, window_operators}) {
      table.merge(group());
    }
    return table;
  }();
  return kTable;
}

}  // namespace hone::onnx_import
