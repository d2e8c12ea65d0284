// The contents of one object file: functions, and constant data that may point at them and at other data.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "compiler/loop/function.h"
#include "support/target.h"

namespace hone::codegen {

// The address of a function, table or text in the unit, or of its weights. An empty name is the null pointer.
struct Symbol {
  std::string name;
};

inline constexpr const char* kWeights = "weights";
inline constexpr const char* kWeightsSection = ".lrodata";

// One field of a struct in runtime/.
using Field = std::variant<int64_t, double, Symbol>;

// Which build of runtime/ is linked into a unit. Each has the C interface, with a session that runs the
// kernels itself, calls the DSP, or launches them on a GPU.
enum class Runtime : uint8_t { none, session, dsp_stub, gpu };

struct Unit {
  std::map<std::string, loop::Function> functions;
  std::map<std::string, Target> targets;  // By name, for functions whose target is not the unit's.
  std::map<std::string, std::vector<Field>> tables;
  std::map<std::string, std::string> texts;  // Each gets a final NUL.

  // The size of the page-aligned symbol kWeights, which is filled after linking: see link.h.
  std::optional<int64_t> weight_bytes;

  Runtime runtime = Runtime::none;

  // Maps internal names to exported names. All other symbols are hidden.
  std::map<std::string, std::string> exports;

  Symbol add_table(const std::string& name, std::vector<Field> fields);

  // Moves in the functions, tables and texts of `other`, a unit for `target`, and puts `prefix` before their
  // names. kWeights is not renamed, so the two units share their weights.
  void absorb(Unit other, const std::string& prefix, const Target& target);
};

}  // namespace hone::codegen
