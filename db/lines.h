// Inside this folder: the log as JSON Lines. After a header, each line is one row of one table.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace hone::db {

// The header is {"type": "hone_log", "format": kLinesFormat}.
inline constexpr const char* kHeaderType = "hone_log";
inline constexpr int64_t kLinesFormat = 1;

// A field's type. A `word` is safe as a file name. A `cost` is positive, and an `amount` may also be zero.
// The forms from `schedule` on are stored as JSON text in the log, and appear as nested JSON in a line.
enum class Form : uint8_t {
  text,
  word,
  target,
  time,
  integer,
  cost,
  amount,
  schedule,
  space,
  traits,
  object,
  names
};

struct Field {
  std::string name;  // Also the name of its column.
  Form form = Form::text;
  bool may_be_null = false;
  const char* if_absent = nullptr;  // The default, for a field that older exports lack.
};

struct LineType {
  std::string name;
  std::string table;
  std::vector<Field> fields;
};

// In dependency order: each type comes after the types that it refers to.
std::span<const LineType> line_types();

// "id, model, ..."
std::string columns_of(const LineType& type);

}  // namespace hone::db
