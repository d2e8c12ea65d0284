#include "compiler/schedules/gpu/panel.h"

namespace hone::gpu {
namespace {

// Shared memory serves the chunks of eight threads at once.
constexpr int64_t kTogether = 8;

// Permutes the strips to avoid bank conflicts. If a strip has fewer than eight chunks, eight consecutive
// threads cover several strips, which are chosen `chunks` apart: with two chunks, strips 0, 2, 4 and 6. If
// the pitch is an odd number of chunks, no two of the threads then share a bank.
Expr spread_over_banks(const Expr& strip, int64_t chunks) {
  if (chunks >= kTogether) return strip;
  const int64_t sharing = kTogether / chunks;
  return strip / kTogether * kTogether + strip % sharing * chunks + strip % kTogether / sharing;
}

Expr read_chunk(Phase& phase, const Factor& factor, const Panel& panel, const PanelOrigin& origin,
                const Expr& strip, const Expr& chunk) {
  const auto width = static_cast<int>(kVectorBytes / size_of(panel.dtype));
  const Lanes lanes(width, (panel.is_along_k ? origin.first_k : origin.first_line) + chunk * width, width);
  // Bounds tests and clamps are written so that, wherever possible, they are uniform across the lanes.
  const auto is_whole = [&](const Expr& extent) { return (extent % width).is(0); };
  const Expr k = panel.is_along_k ? lanes.index() : origin.first_k + strip;
  const Expr inside = panel.is_along_k && is_whole(factor.depth) ? lanes.first / width < factor.depth / width
                                                                 : k < factor.depth;
  const Expr line = panel.is_along_k         ? clamped(origin.first_line + strip, factor.lines)
                    : is_whole(factor.lines) ? whole_vector(lanes.first / width, width, factor.lines).index()
                                             : clamped(lanes.index(), factor.lines);
  const Expr value =
      phase.vectorizer.value(factor.read(origin.wanted && inside, origin.batch, line, k), lanes);
  return panel.dtype == DType::uint8 ? value : cast(panel.dtype, value);
}

// If `value` is an aligned, contiguous load that an asynchronous copy can replace, the copy's predicate.
std::optional<Expr> condition_of_copy(const Expr& value) {
  const std::vector<Expr>& args = value->args;
  if (value->op != Op::load || args[0]->type.lanes > 1) return {};
  if (args[0]->op == Op::offset && !(args[0]->args[1] * args[0]->integer % kVectorBytes).is(0)) return {};
  if (args.size() == 1) return boolean(true);
  if (args[1]->op != Op::broadcast || args[2] != integer(0, value->type)) return {};
  return args[1]->args[0];
}

int64_t turns_to_fill(const Phase& phase, const Panel& panel) {
  return ceil_div(panel.strips * panel.chunks, phase.grid.threads)->integer;
}

// Starts to copy the chunk that this thread handles in iteration `turn`. If the chunk goes through registers,
// the returned block emits its store to shared memory. Otherwise the block does nothing.
loop::Builder::Block start_chunk(Phase& phase, const Factor& factor, const Panel& panel,
                                 const PanelOrigin& origin, const Expr& start, const Expr& turn) {
  loop::Builder& b = phase.b;
  const int64_t count = panel.strips * panel.chunks;
  const Expr is_needed = phase.grid.thread() < count;
  const Expr number = turn * phase.grid.threads + phase.grid.thread() % count;
  const Expr strip = spread_over_banks(number / panel.chunks, panel.chunks);
  const Expr value = read_chunk(phase, factor, panel, origin, strip, number % panel.chunks);
  const Expr to = panel.at(start, strip, number % panel.chunks * kVectorBytes);
  const std::optional<Expr> condition = condition_of_copy(value);
  if (condition && has_async_copies(phase.vectorizer.target())) {
    b.when(is_needed, [&] { b.start_copy(to, value->args[0], *condition); });
    return [] {};
  }
  // A type conversion would stall on its load, so it is deferred along with the store.
  const Expr held = value->op == Op::cast ? cast(panel.dtype, b.let(value->args[0])) : b.let(value);
  return [&b, to, held, is_needed] { b.store(to, held, is_needed); };
}

}  // namespace

Panel::Panel(const Factor& factor, Numbers numbers, int64_t lines, int64_t depth_bytes)
    : dtype(staged_dtype(numbers)),
      is_along_k(factor.is_along_k),
      is_rounded(factor.is_rounded),
      strips(is_along_k ? lines : depth_bytes / size_of(dtype)),
      chunks((is_along_k ? depth_bytes : lines * size_of(dtype)) / kVectorBytes),
      // A tf32 fragment across k is eight words from each of four strips.
      pitch((chunks + (numbers == Numbers::tf32 && !is_along_k ? 2 : 1)) * kVectorBytes) {}

loop::Builder::Block start_filling(Phase& phase, const Factor& factor, const Panel& panel,
                                   const PanelOrigin& origin, const Expr& start) {
  if (origin.wanted.is(0)) return [] {};
  std::vector<loop::Builder::Block> stores;
  for (int64_t turn = 0; turn < turns_to_fill(phase, panel); ++turn)
    stores.push_back(start_chunk(phase, factor, panel, origin, start, turn));
  return [stores] {
    for (const loop::Builder::Block& store : stores) store();
  };
}

void fill(Phase& phase, const Factor& factor, const Panel& panel, const PanelOrigin& origin,
          const Expr& start) {
  constexpr int64_t kTurnsTogether = 4;
  if (origin.wanted.is(0)) return;
  const int64_t together = std::min(turns_to_fill(phase, panel), kTurnsTogether);
  phase.b.loop("turns", 0, turns_to_fill(phase, panel) / together, [&](const Expr& turns) {
    std::vector<loop::Builder::Block> stores;
    for (int64_t turn = 0; turn < together; ++turn)
      stores.push_back(start_chunk(phase, factor, panel, origin, start, turns * together + turn));
    for (const loop::Builder::Block& store : stores) store();
  });
}

}  // namespace hone::gpu
