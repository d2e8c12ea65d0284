// What becomes one object file: functions, and constant data that may point at them and at other data.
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

// What of runtime/ a unit gets: the C interface, with a session that runs the kernels, one that calls the
// DSP, or one that launches them on a GPU.
enum class Runtime : uint8_t { none, session, dsp_stub, gpu };

struct Unit {
  std::map<std::string, loop::Function> functions;
  std::map<std::string, Target> targets;  // Of the functions that are not for the unit's own.
  std::map<std::string, std::vector<Field>> tables;
  std::map<std::string, std::string> texts;  // Each gets a final NUL.

  // Room for the symbol kWeights, aligned to a page. It is filled after linking: see link.h.
  std::optional<int64_t> weight_bytes;

  Runtime runtime = Runtime::none;

  // The only symbols that other code sees, each with the name that it sees.
  std::map<std::string, std::string> exports;

  Symbol add_table(const std::string& name, std::vector<Field> fields);

  // Takes the functions, tables and texts of a unit for `target`, each with the prefix before its name. The
  // two share their weights.
  void absorb(Unit other, const std::string& prefix, const Target& target);
};

}  // namespace hone::codegen
