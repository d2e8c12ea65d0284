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

// A `word` may become a file's name. A `cost` is above zero, and an `amount` may be zero. Those from
// `schedule` on are JSON text in the log, and plain JSON in a line.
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
  std::string name;  // Its column's too.
  Form form = Form::text;
  bool may_be_null = false;
  const char* if_absent = nullptr;  // For a field that earlier files lack.
};

struct LineType {
  std::string name;
  std::string table;
  std::vector<Field> fields;
};

// Each comes after those that it refers to.
std::span<const LineType> line_types();

// "id, model, ..."
std::string columns_of(const LineType& type);

}  // namespace hone::db
