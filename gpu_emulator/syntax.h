// Inside this folder: a parser for the PTX that LLVM writes for hone's kernels. It leaves validation to
// ptxas.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace hone::ptx {

// One register, number or name; or several in braces; or an address as its base and its offset.
using Operand = std::vector<std::string>;

struct Statement {
  std::string text;
  std::string guard;               // "%p1", "!%p1" or empty.
  std::vector<std::string> words;  // "ld", "global", "v4", "b32".
  std::vector<Operand> operands;
};

struct EntryText {
  std::string name;
  std::vector<std::string> parameters;
  int64_t most_threads = 1024;
  std::vector<Statement> statements;
  std::map<std::string, size_t> labels;
};

struct ModuleText {
  std::string shared_array;
  std::map<std::string, std::string> globals;  // Each global array's initial bytes, by name.
  std::vector<EntryText> entries;
};

ModuleText parse(std::string_view text);

// The bits of "-12", "0x1fU", "0f3F800000" or "0d...".
uint64_t bits_of_number(const std::string& word);

}  // namespace hone::ptx
