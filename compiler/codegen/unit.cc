#include "compiler/codegen/unit.h"

#include "support/error.h"

namespace hone::codegen {

Symbol Unit::add_table(const std::string& name, std::vector<Field> fields) {
  if (fields.empty()) return {};
  ensure(tables.emplace(name, std::move(fields)).second, "each table has its own name");
  return {name};
}

}  // namespace hone::codegen
