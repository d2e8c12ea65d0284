#include "cli/output.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <cstdio>
#include <nlohmann/json.hpp>

namespace hone::cli {
namespace {

bool is_continuation(char byte) { return (static_cast<unsigned char>(byte) & 0xc0U) == 0x80; }

// The bytes in the first character of `text`, or 0 if it is a control character or is not UTF-8.
size_t printable_prefix(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text[0]);
  if (lead < 0x80) return lead >= 0x20 && lead != 0x7f ? 1 : 0;
  if (lead < 0xc2 || lead > 0xf4) return 0;
  const size_t length = 2 + static_cast<size_t>(lead >= 0xe0) + static_cast<size_t>(lead >= 0xf0);
  if (text.size() < length || !std::ranges::all_of(text.substr(1, length - 1), is_continuation)) return 0;
  const bool is_c1_control = lead == 0xc2 && static_cast<unsigned char>(text[1]) < 0xa0;
  return is_c1_control ? 0 : length;
}

size_t width_of(const std::string& text) {
  return text.size() - static_cast<size_t>(std::ranges::count_if(text, is_continuation));
}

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

void write_line(std::FILE* stream, std::string line) {
  line += '\n';
  std::fwrite(line.data(), 1, line.size(), stream);
}

}  // namespace

JsonText to_json(const Cell& cell) {
  if (const auto* json = std::get_if<JsonText>(&cell)) return *json;
  nlohmann::json value;
  if (const auto* integer = std::get_if<int64_t>(&cell)) value = *integer;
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
  std::vector<Cell> objects;
  for (const std::vector<Cell>& row : table.rows) {
    Record record;
    for (size_t column = 0; column < row.size(); ++column) {
      record.emplace_back(table.columns[column], row[column]);
    }
    objects.emplace_back(to_json(record));
  }
  return to_json(objects);
}

std::string printable(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    const size_t length = printable_prefix(text);
    if (length == 0) result += fmt::format("\\x{:02x}", static_cast<unsigned char>(text[0]));
    result += text.substr(0, length);
    text.remove_prefix(std::max<size_t>(length, 1));
  }
  return result;
}

std::vector<std::string> format_table(const Table& table) {
  std::vector<std::string> lines(table.rows.size() + 1);
  for (size_t column = 0; column < table.columns.size(); ++column) {
    std::vector<std::string> texts{printable(table.columns[column])};
    for (const std::vector<Cell>& row : table.rows) texts.push_back(text_of(row[column]));
    const bool to_right = std::all_of(texts.begin() + 1, texts.end(), looks_numeric);
    const size_t width = width_of(std::ranges::max(texts, {}, width_of));
    for (size_t line = 0; line < lines.size(); ++line) {
      const std::string gap(width - width_of(texts[line]), ' ');
      lines[line] += (column == 0 ? "" : "  ") + (to_right ? gap + texts[line] : texts[line] + gap);
    }
  }
  for (std::string& line : lines) line.erase(line.find_last_not_of(' ') + 1);
  return lines;
}

std::string format_cost(double cost, std::string_view unit) {
  if (unit != "ns") return fmt::format("{:.0f} {}", cost, unit);
  if (cost < 1e3) return fmt::format("{:.0f} ns", cost);
  if (cost < 1e6) return fmt::format("{:.2f} us", cost / 1e3);
  if (cost < 1e9) return fmt::format("{:.2f} ms", cost / 1e6);
  return fmt::format("{:.2f} s", cost / 1e9);
}

void print_json(const JsonText& value) { write_line(stdout, value.text); }

void print_json(const Record& record) { print_json(to_json(record)); }

void print_table(const Table& table, bool json) {
  if (json) {
    print_json(to_json(table));
    return;
  }
  for (const std::string& line : format_table(table)) write_line(stdout, line);
}

void print_line(std::string_view text) { write_line(stdout, printable(text)); }

void print_note(std::string_view text) {
  std::string lines;
  for (size_t end = text.find('\n'); end != std::string_view::npos; end = text.find('\n')) {
    lines += printable(text.substr(0, end)) + '\n';
    text.remove_prefix(end + 1);
  }
  write_line(stderr, lines + printable(text));
}

}  // namespace hone::cli
