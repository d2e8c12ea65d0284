#include "gpu_emulator/module.h"

#include <cstring>

#include "gpu_emulator/decoder.h"
#include "support/error.h"

namespace hone::ptx {

Module::Module(std::string_view text, GlobalMemory& memory) : memory_(memory) {
  try {
    const ModuleText parsed = parse(text);
    symbols_[parsed.shared_array] = 0;
    for (const auto& [name, bytes] : parsed.globals) {
      const uint64_t address = symbols_[name] = memory.allocate(bytes.size());
      std::memcpy(memory.at(address, bytes.size()), bytes.data(), bytes.size());
    }
    for (const EntryText& entry : parsed.entries)
      entries_[entry.name] = std::make_unique<Entry>(Decoder::decode(entry, symbols_));
  } catch (const std::logic_error&) {
    throw failure("the PTX is malformed");
  }
}

Module::~Module() {
  for (const auto& symbol : symbols_) memory_.release(symbol.second);
}

const Entry* Module::find(const std::string& name) const {
  return entries_.contains(name) ? entries_.at(name).get() : nullptr;
}

size_t parameter_count(const Entry& entry) { return entry.parameters.size(); }

}  // namespace hone::ptx
