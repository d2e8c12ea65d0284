// What commands print: JSON for programs, and tables for people.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "support/display.h"

namespace hone::cli {

// A value that is already JSON.
struct JsonText {
  std::string text;
};

using Cell = std::variant<std::monostate, int64_t, double, std::string, JsonText>;
using Record = std::vector<std::pair<std::string, Cell>>;

inline Cell or_null(const std::string& text) { return text.empty() ? Cell() : Cell(text); }
inline Cell json_or_null(const std::string& json) { return json.empty() ? Cell() : Cell(JsonText{json}); }

struct Table {
  std::vector<std::string> columns;
  std::vector<std::vector<Cell>> rows;
};

JsonText to_json(const Cell& cell);
JsonText to_json(const std::vector<Cell>& array);
JsonText to_json(const Record& record);
JsonText to_json(const Table& table);  // An array with an object for each row.

// A heading and a line for each row, aligned, with numbers to the right. Cells are made printable.
std::vector<std::string> format_table(const Table& table);

// These write to stdout.
void print_json(const JsonText& value);
void print_json(const Record& record);
void print_table(const Table& table, bool json);
// Follows RFC 4180. Text that a spreadsheet would take for a formula gets an apostrophe in front.
void print_csv(const Table& table);

// Writes a line to stdout, with control characters escaped.
void print_line(std::string_view text);

// Writes to stderr. Lines after the first are indented, so that a name with a newline cannot forge a message.
void print_note(std::string_view text);

}  // namespace hone::cli
