#include "compiler/codegen/unit.h"

#include "support/error.h"

namespace hone::codegen {

Symbol Unit::add_table(const std::string& name, std::vector<Field> fields) {
  if (fields.empty()) return {};
  ensure(tables.emplace(name, std::move(fields)).second, "each table has its own name");
  return {name};
}

void Unit::absorb(Unit other, const std::string& prefix, const Target& target) {
  for (auto& [name, function] : other.functions) {
    functions[prefix + name] = std::move(function);
    targets[prefix + name] = other.targets.try_emplace(name, target).first->second;
  }
  for (auto& [name, text] : other.texts) texts[prefix + name] = std::move(text);
  for (auto& [name, fields] : other.tables) {
    for (Field& field : fields) {
      auto* symbol = std::get_if<Symbol>(&field);
      if (symbol != nullptr && !symbol->name.empty() && symbol->name != kWeights)
        symbol->name.insert(0, prefix);
    }
    add_table(prefix + name, std::move(fields));
  }
}

}  // namespace hone::codegen
