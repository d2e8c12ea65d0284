// What commands print: JSON for programs, and tables for people.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

namespace hone::cli {

// A value that is already JSON.
struct JsonText {
  std::string text;
};

using Cell = std::variant<std::monostate, int64_t, double, std::string, JsonText>;
using Record = std::vector<std::pair<std::string, Cell>>;

inline Cell or_null(const std::string& text) { return text.empty() ? Cell() : Cell(text); }

struct Table {
  std::vector<std::string> columns;
  std::vector<std::vector<Cell>> rows;
};

JsonText to_json(const Cell& cell);
JsonText to_json(const std::vector<Cell>& array);
JsonText to_json(const Record& record);
JsonText to_json(const Table& table);  // An array with an object for each row.

// The text with control characters and broken UTF-8 escaped, so that a name from a model cannot drive
// the terminal.
std::string printable(std::string_view text);

// A heading and a line for each row, aligned, with numbers to the right. Cells are made printable.
std::vector<std::string> format_table(const Table& table);

// "4.21 ms" for the unit "ns"; "6901 packets" for others.
std::string format_cost(double cost, std::string_view unit);

// These write to stdout.
void print_json(const JsonText& value);
void print_json(const Record& record);
void print_table(const Table& table, bool json);
void print_line(std::string_view text);

// Writes to stderr. The text may have several lines.
void print_note(std::string_view text);

}  // namespace hone::cli
