#include "compiler/schedules/gemm/padding.h"

namespace hone {

Expr add_zeros(loop::Builder& b, int64_t& local_bytes, const Expr& count, Type vector) {
  const int64_t bytes = size_of(vector.dtype);
  Expr zeros = offset(loop::local_parameter(), reserve(local_bytes, count * bytes), 1);
  b.loop("zero", 0, ceil_div(count, vector.lanes),
         [&](const Expr& k) { b.store(offset(zeros, k * vector.lanes, bytes), integer(0, vector)); });
  return zeros;
}

Expr pixel_or_zeros(const Task& task, const Memory& data, Indices indices, const Expr& zeros) {
  const TensorType& type = task.inputs[0].type;
  Expr inside = boolean(true);
  for (size_t axis = 2; axis < indices.size(); ++axis) {
    indices[axis] = indices[axis] - std::get<op::Conv>(task.anchor).window.pads_before[axis - 2];
    inside = inside && indices[axis] >= 0 && indices[axis] < type.shape[axis];
  }
  return select(inside, offset(data.address, position_of(data.layout, indices), size_of(type.dtype)), zeros);
}

}  // namespace hone
