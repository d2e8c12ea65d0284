#include "compiler/schedules/gemm/microkernel.h"

#include <algorithm>

namespace hone {
namespace {

// A pair takes two operands from the longer side, and its two sums.
constexpr int64_t kRegistersOfAPair = 4;

}  // namespace

Type Instruction::of_a() const {
  return word ? Type{DType::int32, static_cast<int>(rows_together() * rows_together())} : Type{element};
}

bool Instruction::fits(int64_t rows, int64_t vectors) const {
  const int64_t shorter = std::min(rows, vectors);
  return rows * vectors + (pairs > 0 ? 2 * shorter + kRegistersOfAPair : shorter + 1) <= registers;
}

bool Instruction::mixes(int64_t rows, int64_t vectors) const {
  return rows * vectors + 3 * std::min(rows, vectors) + kRegistersOfAPair <= registers;
}

Lookahead bytes_from(const Expr& first, int64_t bytes) {
  return [=](const Expr& step, int64_t count) {
    std::vector<Expr> lines;
    for (int64_t line = 0; line < bytes * count; line += kFetchedBytes)
      lines.push_back(offset(first, step * bytes + line, 1));
    return lines;
  };
}

Steps Steps::part(const Expr& first, const Expr& size) const {
  Steps own{size, unroll, [=, this](int64_t row, const Expr& step) { return a(row, first + step); },
            [=, this](int64_t vector, const Expr& step) { return b(vector, first + step); }};
  for (const Lookahead& lines : ahead) {
    if (lines)
      own.ahead.emplace_back([=](const Expr& step, int64_t steps) { return lines(first + step, steps); });
  }
  return own;
}

RegisterTile::RegisterTile(loop::Builder& b, const Instruction& instruction, int64_t rows, int64_t vectors)
    : b_(b), instruction_(instruction), rows_(rows), vectors_(vectors), accumulators_(rows * vectors) {
  for (Expr& accumulator : accumulators_)
    accumulator = b_.declare(integer(0, instruction.accumulator), "sum");
}

void RegisterTile::fetch(const Steps& steps, const Expr& step, int64_t count) {
  for (const Lookahead& ahead : steps.ahead) {
    for (const Expr& line : ahead ? ahead(step, count) : std::vector<Expr>()) b_.prefetch(line, 2);
  }
}

void RegisterTile::multiply(const Steps& steps) {
  b_.unrolled("k", steps.count, steps.unroll, [&](const Expr& step, int64_t in_group) {
    if (in_group == 0) fetch(steps, step, steps.unroll);
    add_steps(steps, {}, step);
  });
}

void RegisterTile::multiply_in_pairs(const Steps& steps) {
  const int64_t six = instruction_.steps_together();
  const bool mixes = instruction_.mixes(rows_, vectors_);
  b_.unrolled("k", steps.count / six, steps.unroll, [&](const Expr& group, int64_t in_pass) {
    const Expr k = group * six;
    if (in_pass == 0) fetch(steps, k, six * steps.unroll);
    for (const auto& [pair, single] : {std::pair(0, 2), std::pair(4, 3)}) {
      if (pair == 0 || instruction_.pairs == 2) {
        add_steps(steps, {k + pair, k + pair + 1}, mixes ? k + single : Expr());
        if (!mixes) add_steps(steps, {}, k + single);
      } else {
        for (int64_t step = single; step < six; ++step) add_steps(steps, {}, k + step);
      }
    }
  });
}

// The shorter side stays in registers while the longer one passes through.
void RegisterTile::add_steps(const Steps& steps, const std::vector<Expr>& pair, const Expr& single) {
  const bool keeps_b = vectors_ <= rows_;
  const auto read = [&](bool is_b, int64_t position, const Expr& step) {
    return b_.let(is_b ? steps.b(position, step)
                       : broadcast(steps.a(position, step), instruction_.accumulator.lanes));
  };
  std::vector<Expr> all = pair;
  if (single.defined()) all.push_back(single);
  std::vector<std::vector<Expr>> kept(std::min(rows_, vectors_));
  for (const Expr& step : all) {
    for (int64_t i = 0; i < std::ssize(kept); ++i) kept[i].push_back(read(keeps_b, i, step));
  }
  for (int64_t j = 0; j < std::max(rows_, vectors_); ++j) {
    const auto sum = [&](int64_t i) -> const Expr& { return keeps_b ? at(j, i) : at(i, j); };
    const Expr passing = single.defined() ? read(!keeps_b, j, single) : Expr();
    for (int64_t i = 0; single.defined() && i < std::ssize(kept); ++i) {
      const auto [a, b] = keeps_b ? std::pair(passing, kept[i].back()) : std::pair(kept[i].back(), passing);
      b_.assign(sum(i), instruction_.word ? dot(*instruction_.word, sum(i), a, b)
                                          : fma(passing, kept[i].back(), sum(i)));
    }
    if (pair.empty()) continue;
    const Expr first = read(!keeps_b, j, pair[0]);
    const Expr second = read(!keeps_b, j, pair[1]);
    for (int64_t i = 0; i < std::ssize(kept); ++i)
      b_.assign(sum(i), b_.let(fma(first + kept[i][1], second + kept[i][0], sum(i))));
  }
}

void RegisterTile::for_each(const std::function<void(int64_t, int64_t)>& body) const {
  for (int64_t cell = 0; cell < rows_ * vectors_; ++cell) body(cell / vectors_, cell % vectors_);
}

void RegisterTile::update(const std::function<Expr(int64_t, int64_t)>& value) {
  for_each([&](int64_t row, int64_t vector) { b_.assign(at(row, vector), value(row, vector)); });
}

Expr RegisterTile::address_of(const Expr& address, int64_t width, int64_t row, int64_t vector,
                              DType dtype) const {
  return offset(address, row * width * instruction_.rows_together() + vector * instruction_.accumulator.lanes,
                size_of(dtype));
}

Expr RegisterTile::stored(const Expr& address, int64_t width, int64_t row, int64_t vector) const {
  const Type type = instruction_.accumulator;
  return load(type, address_of(address, width, row, vector, type.dtype), false);
}

void RegisterTile::reload(const Expr& address, int64_t width) {
  update([&](int64_t row, int64_t vector) { return stored(address, width, row, vector); });
}

void RegisterTile::update_stored(const Expr& address, int64_t width,
                                 const std::function<Expr(int64_t, int64_t, const Expr&)>& value) {
  for_each([&](int64_t row, int64_t vector) {
    b_.store(address_of(address, width, row, vector, instruction_.accumulator.dtype),
             value(row, vector, stored(address, width, row, vector)));
  });
}

void RegisterTile::store(const Expr& address, int64_t width) {
  for_each([&](int64_t row, int64_t vector) {
    b_.store(address_of(address, width, row, vector, instruction_.accumulator.dtype), at(row, vector));
  });
}

void RegisterTile::store_rows(const Expr& address, int64_t width) {
  if (instruction_.rows_together() == 1) return store(address, width);
  const Type type = instruction_.accumulator;
  for_each([&](int64_t pair, int64_t vector) {
    const int64_t lower = vector % 2;
    b_.store(offset(address, (2 * pair + lower) * width + vector / 2 * type.lanes, size_of(type.dtype)),
             shuffle(at(pair, vector - lower), at(pair, vector - lower + 1),
                     {2 * lower, 2 * lower + 1, 2 * lower + 4, 2 * lower + 5}));
  });
}

void RegisterTile::add_to_wide(const Expr& address, int64_t width, const Expr& continues) {
  const Type wide{DType::float64, instruction_.accumulator.lanes};
  const auto place = [&](int64_t row, int64_t vector) {
    return address_of(address, width, row, vector, wide.dtype);
  };
  b_.when(!continues, [&] {
    for_each([&](int64_t row, int64_t vector) { b_.store(place(row, vector), real(0, wide)); });
  });
  update([&](int64_t row, int64_t vector) {
    const Expr sum = b_.let(load(wide, place(row, vector), false) + cast(wide.dtype, at(row, vector)));
    b_.store(place(row, vector), sum);
    return cast(instruction_.accumulator.dtype, sum);
  });
}

}  // namespace hone
