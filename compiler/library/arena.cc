// Greedy by size: the largest buffers are placed first, each in the lowest gap that is free for its whole
// lifetime. For example, A has 512 bytes and lives in steps 0..1, B has 256 in 1..2, and C has 128 in 2..3. A
// goes at offset 0 and B at 512, and C reuses offset 0.
#include "compiler/library/arena.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "runtime/kernel_abi.h"

namespace hone {
namespace {

struct Life {
  size_t buffer = 0;
  int64_t bytes = 0;
  int64_t first = -1;  // The first and last use. Time counts steps and blocks' endings, in program order.
  int64_t last = -1;
  int64_t offset = 0;
  bool starts_with_read = false;  // A loop-carried value that starts empty is read before any write.
};

std::vector<Life> lives_of(const Program& program) {
  std::vector<Life> lives(program.buffers.size());
  int64_t now = 0;
  const auto use = [&](int64_t number, bool reads) {
    const Buffer& buffer = program.buffers[number];
    Life& life = lives[number];
    if (buffer.storage != Storage::temporary && buffer.storage != Storage::pinned) return;
    if (life.first < 0) life = {static_cast<size_t>(number), hone_aligned(buffer.bytes), now, now, 0, reads};
    life.last = now;
  };
  std::vector<int64_t> starts;
  std::vector<Range> loops;  // Inner ones first.
  auto step = program.steps.begin();
  for (const Block& block : program.blocks) {
    const int64_t number = std::ssize(starts);
    starts.push_back(now);
    for (; step != program.steps.end() && step->block == number; ++step, ++now) {
      for (const Argument& argument : step->arguments)
        use(argument.buffer, &argument != &step->arguments.back());
    }
    if (block.read) use(*block.read, true);
    if (block.next->range.min <= number) loops.push_back({starts[block.next->range.min], now});
    ++now;
  }
  std::erase_if(lives, [](const Life& life) { return life.first < 0; });

  // A buffer that is live into or out of a loop must stay live through the whole loop.
  for (const Range& loop : loops) {
    for (Life& life : lives) {
      if (life.starts_with_read && life.first >= loop.min && life.first <= loop.max)
        life.first = loop.min - 1;
      if (life.first < loop.min && life.last >= loop.min) life.last = std::max(life.last, loop.max);
      if (life.last > loop.max && life.first <= loop.max) life.first = std::min(life.first, loop.min);
    }
  }
  return lives;
}

}  // namespace

Arena plan_arena(const Program& program) {
  std::vector<Life> lives = lives_of(program);
  std::ranges::sort(lives, {}, [](const Life& life) { return std::tuple(-life.bytes, life.buffer); });

  Arena arena{std::vector<int64_t>(program.buffers.size())};
  for (const Storage storage : {Storage::generator, Storage::state}) {
    for (size_t buffer = 0; buffer < program.buffers.size(); ++buffer) {
      if (program.buffers[buffer].storage != storage) continue;
      arena.offsets[buffer] = arena.state_bytes;
      arena.bytes = arena.state_bytes += hone_aligned(program.buffers[buffer].bytes);
    }
  }
  for (size_t buffer = 0; buffer < program.buffers.size(); ++buffer) {
    if (program.buffers[buffer].storage == Storage::cache)
      arena.offsets[buffer] =
          std::exchange(arena.bytes, arena.bytes + hone_aligned(program.buffers[buffer].bytes));
  }
  arena.lasting_bytes = arena.bytes;
  std::vector<Life> placed;  // By offset.
  for (Life& life : lives) {
    life.offset = arena.lasting_bytes;
    for (const Life& other : placed) {
      if (other.last < life.first || life.last < other.first) continue;
      if (life.offset + life.bytes <= other.offset) break;
      life.offset = std::max(life.offset, other.offset + other.bytes);
    }
    placed.insert(std::ranges::upper_bound(placed, life.offset, {}, &Life::offset), life);
    arena.offsets[life.buffer] = life.offset;
    arena.bytes = std::max(arena.bytes, life.offset + life.bytes);
  }
  return arena;
}

}  // namespace hone
