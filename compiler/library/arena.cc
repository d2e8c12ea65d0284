// The largest buffers go first, each into the lowest gap that is free for all of its life.
#include "compiler/library/arena.h"

#include <algorithm>
#include <tuple>

#include "runtime/kernel_abi.h"

namespace hone {
namespace {

struct Life {
  size_t buffer = 0;
  int64_t bytes = 0;
  int64_t first = -1;  // Steps.
  int64_t last = -1;
  int64_t offset = 0;
};

std::vector<Life> lives_of(const Program& program) {
  std::vector<Life> lives(program.buffers.size());
  for (int64_t step = 0; step < std::ssize(program.steps); ++step) {
    for (const Argument& argument : program.steps[step].arguments) {
      const Buffer& buffer = program.buffers[argument.buffer];
      Life& life = lives[argument.buffer];
      if (buffer.storage != Storage::temporary) continue;
      if (life.first < 0) life = {static_cast<size_t>(argument.buffer), hone_aligned(buffer.bytes), step};
      life.last = step;
    }
  }
  std::erase_if(lives, [](const Life& life) { return life.first < 0; });
  return lives;
}

}  // namespace

Arena plan_arena(const Program& program) {
  std::vector<Life> lives = lives_of(program);
  std::ranges::sort(lives, {}, [](const Life& life) { return std::tuple(-life.bytes, life.buffer); });

  Arena arena{std::vector<int64_t>(program.buffers.size())};
  std::vector<Life> placed;  // By offset.
  for (Life& life : lives) {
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
