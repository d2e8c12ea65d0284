// Inside this folder: turns each parsed PTX statement into an Effect, a closure that executes it.
#pragma once

#include <optional>

#include "gpu_emulator/syntax.h"
#include "gpu_emulator/warp.h"

namespace hone::ptx {

// A PTX type, such as "s32", "f16x2" or "pred". `kind` is its first letter, except that bf16 is 'h' and pred
// is 'b'. Only mma reads tf32 and bf16.
struct Format {
  char kind = 'b';
  int bits = 32;
  bool is_pair = false;

  bool is_signed() const { return kind == 's'; }
  // Discards the undefined bits above the type's width, by sign or zero extension.
  uint64_t clean(uint64_t value) const {
    const uint64_t high = value << (64 - bits);
    return is_signed() ? static_cast<int64_t>(high) >> (64 - bits) : high >> (64 - bits);
  }
  double to_real(uint64_t value) const;
  uint64_t from_real(double value) const;
};

class Decoder {
 public:
  // `symbols` has the addresses of the module's arrays.
  static Entry decode(const EntryText& text, const std::map<std::string, uint64_t>& symbols);

  const std::string& name() const { return statement_->words[0]; }
  const std::vector<Operand>& operands() const { return statement_->operands; }
  const std::vector<Format>& formats() const { return formats_; }
  Format format() const { return formats_.at(0); }

  // Consumes the modifier, and returns whether the instruction has it. A modifier that nothing consumes is an
  // error, so none is ignored by mistake.
  bool take(const std::string& modifier);

  Slot slot(const std::string& word);
  Slot slot(size_t operand) { return slot(operands().at(operand).at(0)); }
  std::vector<Slot> slots(size_t operand);

  // Sets operand 0 to `function` of the next three operands, in each lane. For a pair type such as f16x2,
  // each half is computed separately.
  template <typename Function>
  Effect lanewise(Function function) {
    if (!format().is_pair) return over_lanes(function);
    return over_halves(function);
  }

  template <typename Function>
  Effect over_lanes(const Function& function) {
    const auto source = [&](size_t operand) { return operand < operands().size() ? slot(operand) : kSink; };
    return [=, to = slot(0), a = source(1), b = source(2), c = source(3)](Warp& warp, Mask mask) {
      const Register& x = warp[a];
      const Register& y = warp[b];
      const Register& z = warp[c];
      Register result;
      for (int lane = 0; lane < kLanes; ++lane) result[lane] = function(x[lane], y[lane], z[lane]);
      assign(warp[to], result, mask);
    };
  }

 private:
  explicit Decoder(const std::map<std::string, uint64_t>& symbols) : symbols_(symbols) {}

  Effect over_halves(const std::function<uint64_t(uint64_t, uint64_t, uint64_t)>& function);
  Instruction instruction(const Statement& statement, const EntryText& text);

  const std::map<std::string, uint64_t>& symbols_;
  Entry entry_;
  std::map<std::string, Slot> slots_{{"_", kSink}, {"%tid.x", kThread}, {"%ctaid.x", kBlock}};
  const Statement* statement_ = nullptr;
  std::vector<Format> formats_;
  std::vector<std::string> modifiers_;  // The modifiers that `take` has not consumed yet.
};

// Each returns an empty Effect for an instruction that is not of its kind.
Effect decode_conversion(Decoder& d);  // Moves and comparisons too.
Effect decode_float(Decoder& d);
Effect decode_integer(Decoder& d);
Effect decode_memory(Decoder& d);
Effect decode_warp_wide(Decoder& d);

// Adds to `counts` the bank conflicts of a shared-memory access of `bytes` at each lane's address.
void count_bank_conflicts(const Register& addresses, Mask mask, size_t bytes, Counts& counts);

}  // namespace hone::ptx
