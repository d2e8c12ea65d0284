#include "compiler/import/onnx/heads.h"

#include "compiler/expr/rewrite.h"
#include "support/error.h"

namespace hone::onnx_import {

Value split_heads(const Value& x, int64_t heads) {
  const std::optional<Expr> size = heads > 0 ? divide_exactly(x.extent(2), heads) : std::nullopt;
  if (!size)
    throw bad_input("cannot split " + to_string(x.type()) + " into " + std::to_string(heads) + " heads");
  return reshape(x, {x.extent(0), x.extent(1), heads, *size});
}

Value join_heads(const Value& x) {
  return reshape(move_axis(x, 1, 2), {x.extent(0), x.extent(2), x.extent(1) * x.extent(3)});
}

Value rotate(const Value& x, const Value& cosines, const Value& sines, bool interleaved) {
  const Expr pairs = cosines.extent(-1);
  if (!(pairs * 2 <= x.extent(3)).is(1)) throw bad_input("it would turn more elements than a head has");
  const auto table = [&](const Value& rows) {
    return add_node(op::Broadcast{{x.extent(0), x.extent(1), pairs}}, {cast(rows, x.dtype())});
  };
  return compute("rotate", x.writer(), {x, table(cosines), table(sines)}, [&](Definition& d) {
    d.add(map_stage(x.shape(), [&](const Indices& i) {
      const Expr zero = integer(0, {x.dtype()});
      const auto angle = [&](int64_t tensor, const Expr& place) {
        return read_or(d, tensor, {i[0], i[1], place}, zero);
      };
      const auto other = [&](const Expr& step) {
        return read_or(d, 0, {i[0], i[1], i[2], i[3] + step}, zero);
      };
      const Expr apart = interleaved ? 1 : pairs;
      const Expr first = interleaved ? i[3] / 2 : i[3];
      const Expr second = interleaved ? first : i[3] - pairs;
      const Expr own = d.at(0, i);
      const Expr rotated = select(interleaved ? i[3] % 2 < 1 : i[3] < pairs,
                                  own * angle(1, first) - other(apart) * angle(2, first),
                                  own * angle(1, second) + other(-apart) * angle(2, second));
      return select(i[3] < pairs * 2, rotated, own);
    }));
  });
}

}  // namespace hone::onnx_import
