// Runs a launch's blocks one by one, and each block's warps in turn from barrier to barrier. A GPU promises
// no order of blocks, so the odd ones go first, to expose code that relies on one.
//
// Divergence is handled with "strands": sets of a warp's lanes that are at the same instruction. The strand
// with the lowest program counter runs, and strands that reach the same instruction merge. For example:
//
//   0: @p bra 2    lanes 0-7 branch, and wait at 2
//   1: add         lanes 8-31 run, because 1 < 2
//   2: bar.sync    the strands merge, and all 32 lanes arrive
//
// A strand waits at an instruction that needs the whole warp. It is an error if no strand can run.
#include <algorithm>
#include <numeric>

#include "gpu_emulator/warp.h"
#include "support/error.h"

namespace hone::ptx {
namespace {

using Strands = std::map<size_t, Mask>;  // Each strand's lanes, by the index of its next instruction.

Mask guarded(const Instruction& it, Warp& warp, Mask mask) {
  if (it.guard == kSink) return mask;
  const Register& guard = warp[it.guard];
  Mask set = 0;
  for (int lane = 0; lane < kLanes; ++lane) set |= static_cast<Mask>(guard[lane] & 1) << lane;
  return mask & (it.is_negated ? ~set : set);
}

bool needs_whole_warp(const Instruction& it) { return it.flow == Flow::together || it.flow == Flow::barrier; }

// Runs the strand until it branches, ends, meets another or must wait. Returns true if it passed a barrier.
bool run_strand(const Entry& entry, Warp& warp, Strands& strands, size_t& next) {
  const Mask mask = strands.extract(next).mapped();
  const auto ahead = strands.upper_bound(next);
  const size_t end = ahead == strands.end() ? SIZE_MAX : ahead->first;
  const auto go_on = [&](size_t at, Mask lanes) {
    if (lanes != 0) strands[at] |= lanes;
  };
  for (; next != end; ++next) {
    const Instruction& it = entry.instructions[next];
    if (needs_whole_warp(it) && mask != ~Mask{0}) break;
    ++warp.counts->instructions;
    const Mask active = guarded(it, warp, mask);
    if (it.effect) {
      it.effect(warp, active);
      continue;
    }
    if (it.flow == Flow::branch) go_on(it.target, active);
    go_on(next + 1, it.flow == Flow::barrier ? mask : mask & ~active);
    return it.flow == Flow::barrier;
  }
  go_on(next, mask);
  return false;
}

// Runs the warp until it ends or has passed a barrier.
void run_warp(const Entry& entry, Warp& warp, Strands& strands) {
  size_t next = 0;
  try {
    while (!strands.empty()) {
      const auto ready = std::ranges::find_if(strands, [&](const auto& strand) {
        return strand.second == ~Mask{0} || !needs_whole_warp(entry.instructions[strand.first]);
      });
      next = (ready == strands.end() ? strands.begin() : ready)->first;
      if (ready == strands.end()) throw failure("only part of a warp comes to it");
      if (run_strand(entry, warp, strands, next)) return;
    }
  } catch (const Error& error) {
    throw error.within("`" + entry.instructions[next].text + "`");
  }
}

void run_block(const Entry& entry, std::vector<Warp>& warps, SharedMemory& shared) {
  std::vector<Strands> strands(warps.size(), {{0, ~Mask{0}}});
  while (!strands[0].empty()) {
    for (size_t i = 0; i < warps.size(); ++i) run_warp(entry, warps[i], strands[i]);
    if (std::ranges::count(strands, strands[0]) != std::ssize(strands))
      throw failure("only part of a block comes to a barrier");
    shared.pass_barrier();
  }
}

}  // namespace

void run(const Launch& launch, GlobalMemory& memory, Counts& counts) {
  const Entry& entry = *launch.entry;
  if (launch.threads < 1 || launch.threads % kLanes != 0 || launch.threads > entry.most_threads)
    throw failure("it cannot have " + std::to_string(launch.threads) + " threads in a block");
  SharedMemory shared;
  std::vector<Warp> warps;
  for (int first = 0; first < launch.threads; first += kLanes) {
    Warp& warp = warps.emplace_back(
        Warp{std::vector<Register>(entry.slots), first, {}, {}, &memory, &shared, &counts});
    std::iota(warp[kThread].begin(), warp[kThread].end(), first);
    for (const auto& [slot, bits] : entry.constants) warp[slot].fill(bits);
    for (size_t i = 0; i < entry.parameters.size(); ++i) warp[entry.parameters[i]].fill(launch.parameters[i]);
  }
  for (int64_t turn = 0; turn < launch.blocks; ++turn) {
    const int64_t block = turn < launch.blocks / 2 ? 2 * turn + 1 : 2 * (turn - launch.blocks / 2);
    shared.reset(launch.shared_bytes);
    for (Warp& warp : warps) {
      warp[kBlock].fill(block);
      warp.copies.clear();
    }
    run_block(entry, warps, shared);
  }
}

}  // namespace hone::ptx
