#include "compiler/schedules/gpu/fixup.h"

namespace hone::gpu {

Expr join_totals(Phase& phase, const WarpTile& tile, const Sharers& sharers, const Expr& slots,
                 const Expr& flag) {
  constexpr Type kWord{DType::int32};
  loop::Builder& b = phase.b;
  const Type type = tile.registers[0]->type;
  const int64_t count = std::ssize(tile.registers);
  // A thread reads only what the same thread of another block wrote, so accumulators are stored by register
  // and thread, and not by row and column.
  const auto place = [&](const Expr& slot, int64_t number) {
    return offset(slots, ((slot * count + number) * phase.grid.threads + phase.grid.thread()) * type.lanes,
                  size_of(type.dtype));
  };
  const Expr goes_on = b.declare(boolean(true), "goes_on");
  b.when(sharers.count > 1, [&] {
    const Expr own = b.let(sharers.slot(sharers.own), "slot");
    for (int64_t number = 0; number < count; ++number) b.store(place(own, number), tile.registers[number]);
    b.barrier();
    const Expr last = cast(kWord.dtype, sharers.count - 1);
    b.when(equal(phase.grid.thread(), 0), [&] {
      const Expr counter = offset(loop::counters_parameter(), sharers.counter, size_of(kWord.dtype));
      b.store(flag, b.let(gpu_operation(GpuOp::arrive, kWord, {counter, last})));
    });
    b.barrier();
    b.assign(goes_on, equal(load(kWord, flag, false), last));
    b.when(goes_on, [&] {
      for (const Expr& total : tile.registers) b.assign(total, integer(0, type));
      b.loop("sharer", 0, sharers.count, [&](const Expr& sharer) {
        const Expr slot = b.let(sharers.slot(sharer), "slot");
        for (int64_t number = 0; number < count; ++number)
          b.assign(tile.registers[number], tile.registers[number] + load(type, place(slot, number), false));
      });
    });
  });
  return goes_on;
}

}  // namespace hone::gpu
