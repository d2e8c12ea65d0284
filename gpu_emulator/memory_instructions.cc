// Loads, stores, asynchronous copies and the one atomic instruction.
#include <algorithm>
#include <cstring>

#include "gpu_emulator/decoder.h"
#include "support/error.h"

namespace hone::ptx {
namespace {

constexpr uint64_t kSectorBytes = 32;
constexpr size_t kBanks = 32;

void count_sectors(const Register& addresses, Mask mask, size_t bytes, Counts& counts) {
  Register sectors;
  auto* end = sectors.data();
  for_each_lane(mask, [&](int lane) {
    const uint64_t sector = addresses[lane] / kSectorBytes;
    if (end == sectors.data() || (end[-1] != sector && std::find(sectors.data(), end, sector) == end))
      *end++ = sector;
  });
  counts.requested_bytes += std::popcount(mask) * static_cast<int64_t>(bytes);
  counts.moved_bytes += (end - sectors.data()) * static_cast<int64_t>(kSectorBytes);
}

struct Address {
  Address(Decoder& d, size_t operand, bool in_shared, size_t access_bytes)
      : base(d.slot(operand)),
        offset(d.operands()[operand].size() > 1 ? bits_of_number(d.operands()[operand][1]) : 0),
        is_shared(in_shared),
        bytes(access_bytes) {}

  // Returns each lane's address. Checks their alignment, and adds the access to the warp's counts.
  Register of(Warp& warp, Mask mask) const {
    Register addresses = warp[base];
    for (uint64_t& address : addresses) address = (address + offset) & (is_shared ? UINT32_MAX : UINT64_MAX);
    for_each_lane(mask, [&](int lane) {
      if ((addresses[lane] & (bytes - 1)) != 0) throw failure("its address is misaligned");
    });
    (is_shared ? count_bank_conflicts : count_sectors)(addresses, mask, bytes, *warp.counts);
    return addresses;
  }

  Slot base;
  uint64_t offset;
  bool is_shared;
  size_t bytes;
};

Effect load(Decoder& d, bool is_shared) {
  const Format f = d.format();
  const std::vector<Slot> to = d.slots(0);
  const size_t width = f.bits / 8;
  return [=, from = Address(d, 1, is_shared, width * to.size())](Warp& warp, Mask mask) {
    const Register addresses = from.of(warp, mask);
    for_each_lane(mask, [&](int lane) {
      const std::byte* next = is_shared
                                  ? warp.shared->read(addresses[lane], from.bytes, warp.first_thread + lane)
                                  : warp.global->at(addresses[lane], from.bytes);
      for (const Slot slot : to) {
        uint64_t bits = 0;
        if (width == 4) std::memcpy(&bits, next, 4);
        if (width != 4) std::memcpy(&bits, next, width);
        warp[slot][lane] = f.clean(bits);
        next += width;
      }
    });
  };
}

Effect store(Decoder& d, bool is_shared) {
  const std::vector<Slot> from = d.slots(1);
  const size_t width = d.format().bits / 8;
  return [=, to = Address(d, 0, is_shared, width * from.size())](Warp& warp, Mask mask) {
    const Register addresses = to.of(warp, mask);
    for_each_lane(mask, [&](int lane) {
      std::byte* first = is_shared ? warp.shared->write(addresses[lane], to.bytes, warp.first_thread + lane)
                                   : warp.global->at(addresses[lane], to.bytes);
      for (size_t k = 0; k < from.size(); ++k) std::memcpy(first + k * width, &warp[from[k]][lane], width);
    });
  };
}

// Local memory: LLVM takes some vectors apart on a thread's stack, whose addresses start at 0. These are the
// only loads and stores that may name no state space.
Effect use_stack(Decoder& d) {
  constexpr size_t kStackBytes = 1024;
  d.take("local");
  const bool loads = d.name() == "ld";
  const Format f = d.format();
  const size_t width = f.bits / 8;
  return [=, values = d.slots(loads ? 0 : 1), place = Address(d, loads ? 1 : 0, false, width)](Warp& warp,
                                                                                               Mask mask) {
    warp.stacks.resize(kLanes * kStackBytes);
    for_each_lane(mask, [&](int lane) {
      const uint64_t start = warp[place.base][lane] + place.offset;
      if (start > kStackBytes - width * values.size()) throw failure("it reaches outside its stack");
      std::byte* next = &warp.stacks[lane * kStackBytes + start];
      for (const Slot slot : values) {
        uint64_t& value = warp[slot][lane];
        if (loads) std::memcpy(&value, next, width);
        if (loads) value = f.clean(value);
        if (!loads) std::memcpy(next, &value, width);
        next += width;
      }
    });
  };
}

// A cp.async may complete at any moment until it is awaited. So it counts as a write both when it starts and
// when it is awaited, and its destination holds NaN in between.
Effect start_copy(Decoder& d) {
  const size_t bytes = bits_of_number(d.operands().at(2).at(0));
  if (bytes > sizeof(Copy::contents) || !d.take("shared") || !d.take("global") ||
      !(d.take("cg") || d.take("ca")))
    return {};
  return [bytes, to = Address(d, 0, true, bytes), from = Address(d, 1, false, bytes),
          size = d.slot(d.operands().size() - 1)](Warp& warp, Mask mask) {
    Mask reading = 0;
    for_each_lane(mask,
                  [&](int lane) { reading |= static_cast<uint32_t>(warp[size][lane]) > 0 ? 1U << lane : 0; });
    const Register targets = to.of(warp, mask);
    const Register sources = from.of(warp, reading);
    for_each_lane(mask, [&](int lane) {
      Copy copy{
          static_cast<uint32_t>(targets[lane]), bytes, {}, warp.first_thread + lane, warp.committed[lane]};
      const size_t taken = std::min<uint32_t>(warp[size][lane], bytes);
      if (taken > 0) std::memcpy(copy.contents.data(), warp.global->at(sources[lane], taken), taken);
      std::memset(warp.shared->write(copy.to, bytes, copy.thread), 0xff, bytes);
      warp.copies.push_back(copy);
    });
  };
}

Effect await_copies(int64_t groups_left) {
  return [=](Warp& warp, Mask mask) {
    std::erase_if(warp.copies, [&](const Copy& copy) {
      const int lane = copy.thread % kLanes;
      if ((mask >> lane & 1) == 0 || copy.group >= warp.committed[lane] - groups_left) return false;
      std::memcpy(warp.shared->write(copy.to, copy.bytes, copy.thread), copy.contents.data(), copy.bytes);
      return true;
    });
  };
}

// `atom.inc`: adds 1 to the word, or sets it to 0 if it has reached the limit.
Effect increment(Decoder& d) {
  if (!d.take("acq_rel") || !d.take("gpu") || !d.take("global") || !d.take("inc") || d.format().bits != 32)
    return {};
  return [to = d.slot(0), place = Address(d, 1, false, 4), limit = d.slot(2)](Warp& warp, Mask mask) {
    const Register addresses = place.of(warp, mask);
    for_each_lane(mask, [&](int lane) {
      uint32_t old = 0;
      std::memcpy(&old, warp.global->at(addresses[lane], 4), 4);
      const uint32_t next = old >= static_cast<uint32_t>(warp[limit][lane]) ? 0 : old + 1;
      std::memcpy(warp.global->at(addresses[lane], 4), &next, 4);
      warp[to][lane] = old;
    });
  };
}

Effect asynchronous(Decoder& d) {
  if (d.take("commit_group"))
    return [](Warp& warp, Mask mask) { for_each_lane(mask, [&](int lane) { ++warp.committed[lane]; }); };
  if (d.take("wait_group"))
    return await_copies(static_cast<int64_t>(bits_of_number(d.operands().at(0).at(0))));
  return start_copy(d);
}

}  // namespace

// The banks serve 128 bytes in a pass, so 8-byte and 16-byte accesses are served by half and quarter warps.
void count_bank_conflicts(const Register& addresses, Mask mask, size_t bytes, Counts& counts) {
  const size_t unit = std::max<size_t>(bytes, 4);
  const size_t together = kBanks * 4 / unit;
  const int shift = std::countr_zero(unit);
  for (size_t first = 0; first < kLanes; first += together) {
    std::array<uint8_t, kBanks> passes{};
    uint8_t most = 1;
    for (size_t lane = first; lane < first + together; ++lane) {
      const uint64_t cell = addresses[lane] >> shift;
      uint8_t& count = passes[cell & (together - 1)];
      bool is_new = (mask >> lane & 1) != 0;
      for (size_t other = lane; is_new && count > 0 && other-- > first;)
        is_new = (mask >> other & 1) == 0 || addresses[other] >> shift != cell;
      if (is_new) most = std::max(most, ++count);
    }
    counts.bank_conflicts += most - 1;
  }
}

Effect decode_memory(Decoder& d) {
  if (d.name() == "cp" && d.take("async")) return asynchronous(d);
  if (d.name() == "atom") return increment(d);
  if (d.name() == "cvta" && d.take("local"))
    return d.over_lanes([](uint64_t a, uint64_t, uint64_t) { return a; });
  if (d.name() != "ld" && d.name() != "st") return {};
  if (d.take("param")) {
    const Operand& place = d.operands().at(1);
    return d.over_lanes([f = d.format(), low = place.size() > 1 ? 8 * bits_of_number(place[1]) : 0](
                            uint64_t a, uint64_t, uint64_t) { return f.clean(a >> low); });
  }
  for (const char* modifier : {"nc", "v2", "v4"}) d.take(modifier);
  const bool is_shared = d.take("shared");
  if (!is_shared && !d.take("global")) return use_stack(d);
  return d.name() == "ld" ? load(d, is_shared) : store(d, is_shared);
}

}  // namespace hone::ptx
