#include "cli/output.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <cstdio>
#include <functional>
#include <nlohmann/json.hpp>

#include "support/text.h"

namespace hone::cli {
namespace {

std::string text_of(const Cell& cell) {
  if (const auto* integer = std::get_if<int64_t>(&cell)) return std::to_string(*integer);
  if (const auto* real = std::get_if<double>(&cell)) return fmt::format("{:.10g}", *real);
  if (const auto* text = std::get_if<std::string>(&cell)) return printable(*text);
  if (const auto* json = std::get_if<JsonText>(&cell)) return printable(json->text);
  return "-";
}

// Plain numbers, and those with a unit such as "4.21 ms".
bool looks_numeric(const std::string& text) {
  const size_t end = text.find_first_not_of("0123456789.-");
  return !text.empty() && end != 0 && (end == std::string::npos || text[end] == ' ' || text[end] == '%');
}

std::string csv_cell(const Cell& cell) {
  if (std::holds_alternative<std::monostate>(cell)) return "";
  if (const auto* real = std::get_if<double>(&cell)) return fmt::format("{}", *real);
  std::string text = text_of(cell);
  if (std::holds_alternative<int64_t>(cell)) return text;
  const size_t first = text.find_first_not_of(' ');
  if (first != std::string::npos && std::string_view("=+-@").find(text[first]) != std::string_view::npos)
    text.insert(0, "'");
  if (!text.empty() && text.find_first_of("\",;") == std::string::npos) return text;
  return '"' + replace_all(text, "\"", "\"\"") + '"';
}

// A fast path that bypasses the JSON library, because large query results are mostly printable ASCII. For any
// other text it appends nothing, and returns false.
bool append_plain_string(std::string_view text, std::string& json) {
  const size_t start = json.size();
  json.resize(start + 2 * text.size() + 2);
  char* end = json.data() + start;
  *end++ = '"';
  for (const char letter : text) {
    if (letter < ' ' || letter > '~') {
      json.resize(start);
      return false;
    }
    if (letter == '"' || letter == '\\') *end++ = '\\';
    *end++ = letter;
  }
  *end++ = '"';
  json.resize(end - json.data());
  return true;
}

// `take` gets the text in pieces.
void write_json(const Table& table, const std::function<void(const std::string&)>& take) {
  constexpr size_t kPieceBytes = 64 << 10;
  std::vector<std::string> keys;
  for (const std::string& column : table.columns)
    keys.push_back((keys.empty() ? "{" : ", ") + to_json(Cell(column)).text + ": ");
  std::string json = "[";
  for (const std::vector<Cell>& row : table.rows) {
    if (&row != table.rows.data()) json += ", ";
    for (size_t column = 0; column < row.size(); ++column) {
      json += keys[column];
      const auto* text = std::get_if<std::string>(&row[column]);
      if (text == nullptr || !append_plain_string(*text, json)) json += to_json(row[column]).text;
    }
    json += '}';
    if (json.size() < kPieceBytes) continue;
    take(json);
    json.clear();
  }
  take(json += ']');
}

void write_line(std::FILE* stream, std::string line) {
  line += '\n';
  std::fwrite(line.data(), 1, line.size(), stream);
}

}  // namespace

JsonText to_json(const Cell& cell) {
  if (const auto* json = std::get_if<JsonText>(&cell)) return *json;
  if (const auto* integer = std::get_if<int64_t>(&cell)) return {std::to_string(*integer)};
  nlohmann::json value;
  if (const auto* real = std::get_if<double>(&cell)) value = *real;
  if (const auto* text = std::get_if<std::string>(&cell)) value = *text;
  return {value.dump(-1, ' ', /*ensure_ascii=*/true, nlohmann::json::error_handler_t::replace)};
}

JsonText to_json(const std::vector<Cell>& array) {
  std::string text;
  for (const Cell& cell : array) text += (text.empty() ? "" : ", ") + to_json(cell).text;
  return {"[" + text + "]"};
}

JsonText to_json(const Record& record) {
  std::string text;
  for (const auto& [name, cell] : record) {
    text += (text.empty() ? "" : ", ") + to_json(Cell(name)).text + ": " + to_json(cell).text;
  }
  return {"{" + text + "}"};
}

JsonText to_json(const Table& table) {
  JsonText json;
  write_json(table, [&](const std::string& text) { json.text += text; });
  return json;
}

std::vector<std::string> format_table(const Table& table) {
  std::vector<std::string> lines(table.rows.size() + 1);
  for (size_t column = 0; column < table.columns.size(); ++column) {
    std::vector<std::string> texts{printable(table.columns[column])};
    for (const std::vector<Cell>& row : table.rows) texts.push_back(text_of(row[column]));
    const bool to_right = std::all_of(texts.begin() + 1, texts.end(), looks_numeric);
    std::vector<size_t> widths(texts.size());
    std::ranges::transform(texts, widths.begin(), width_of);
    const size_t widest = std::ranges::max(widths);
    for (size_t line = 0; line < lines.size(); ++line) {
      const size_t gap = widest - widths[line];
      lines[line].append(to_right ? gap : 0, ' ').append(texts[line]);
      if (column + 1 < table.columns.size()) lines[line].append(to_right ? 0 : gap, ' ').append("  ");
    }
  }
  for (std::string& line : lines) line.erase(line.find_last_not_of(' ') + 1);
  return lines;
}

void print_json(const JsonText& value) { write_line(stdout, value.text); }

void print_json(const Record& record) { print_json(to_json(record)); }

void print_table(const Table& table, bool json) {
  if (json) {
    write_json(table, [](const std::string& text) { std::fwrite(text.data(), 1, text.size(), stdout); });
    return write_line(stdout, "");
  }
  for (const std::string& line : format_table(table)) write_line(stdout, line);
}

void print_csv(const Table& table) {
  const auto print_row = [](const auto& cells) {
    std::string line;
    for (const auto& cell : cells) line += csv_cell(cell) + ",";
    write_line(stdout, line.substr(0, line.size() - 1) + "\r");
  };
  print_row(table.columns);
  for (const std::vector<Cell>& row : table.rows) print_row(row);
}

void print_line(std::string_view text) { write_line(stdout, printable(text)); }

void print_note(std::string_view text) {
  std::string lines;
  for (size_t end = text.find('\n'); end != std::string_view::npos; end = text.find('\n')) {
    lines += printable(text.substr(0, end)) + '\n';
    text.remove_prefix(end + 1);
    if (!text.starts_with("  ")) lines += "  ";
  }
  write_line(stderr, lines + printable(text));
}

}  // namespace hone::cli
