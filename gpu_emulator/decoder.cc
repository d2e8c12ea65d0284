#include "gpu_emulator/decoder.h"

#include <algorithm>
#include <cctype>

#include "support/error.h"
#include "support/small_float.h"

namespace hone::ptx {
namespace {

bool is_digit(char letter) { return std::isdigit(static_cast<unsigned char>(letter)) != 0; }

std::optional<Format> format_named(const std::string& word) {
  if (word == "pred") return Format{'b', 1};
  if (word == "bf16") return Format{'h', 16};
  if (word == "tf32") return Format{'t', 32};
  if (word.size() < 2 || std::string_view("bsuf").find(word[0]) == std::string_view::npos ||
      !is_digit(word[1]))
    return {};
  return Format{word[0], std::stoi(word.substr(1)), word.ends_with("x2")};
}

}  // namespace

double Format::to_real(uint64_t value) const {
  if (bits == 16) return from_float16(static_cast<uint16_t>(value));
  return bits == 32 ? std::bit_cast<float>(static_cast<uint32_t>(value)) : std::bit_cast<double>(value);
}

uint64_t Format::from_real(double value) const {
  if (bits == 16) return to_float16(value);
  return bits == 32 ? std::bit_cast<uint32_t>(static_cast<float>(value)) : std::bit_cast<uint64_t>(value);
}

bool Decoder::take(const std::string& modifier) { return std::erase(modifiers_, modifier) > 0; }

Slot Decoder::slot(const std::string& word) {
  const auto [found, is_new] = slots_.try_emplace(word, entry_.slots);
  if (!is_new) return found->second;
  if (word[0] == '%' && word.find('.') != std::string::npos)
    throw failure("the register " + word + " is unknown");
  if (is_digit(word[0]) || word[0] == '-') entry_.constants.emplace_back(entry_.slots, bits_of_number(word));
  if (symbols_.contains(word)) entry_.constants.emplace_back(entry_.slots, symbols_.at(word));
  return entry_.slots++;
}

std::vector<Slot> Decoder::slots(size_t operand) {
  std::vector<Slot> all;
  for (const std::string& word : operands().at(operand)) all.push_back(slot(word));
  return all;
}

Effect Decoder::over_halves(const std::function<uint64_t(uint64_t, uint64_t, uint64_t)>& function) {
  return over_lanes([=](uint64_t a, uint64_t b, uint64_t c) {
    return (function(a, b, c) & 0xffff) | function(a >> 16, b >> 16, c >> 16) << 16;
  });
}

Instruction Decoder::instruction(const Statement& statement, const EntryText& text) {
  statement_ = &statement;
  formats_.clear();
  modifiers_.clear();
  for (const std::string& word : std::span(statement.words).subspan(1)) {
    if (const std::optional<Format> format = format_named(word)) {
      formats_.push_back(*format);
    } else {
      modifiers_.push_back(word);
    }
  }
  Instruction it{.is_negated = statement.guard.starts_with('!'), .text = statement.text};
  if (!statement.guard.empty()) it.guard = slot(statement.guard.substr(it.is_negated ? 1 : 0));
  if (name() == "bra") {
    take("uni");
    it.flow = Flow::branch;
    it.target = text.labels.at(operands().at(0).at(0));
  } else if (name() == "ret" || name() == "exit") {
    it.flow = Flow::exit;
  } else if (name() == "bar" && take("sync")) {
    it.flow = Flow::barrier;
  } else if (it.effect = decode_warp_wide(*this); it.effect) {
    it.flow = Flow::together;
  } else {
    for (const auto kind : {decode_memory, decode_conversion, decode_float, decode_integer}) {
      if (!it.effect) it.effect = kind(*this);
    }
  }
  if (!modifiers_.empty() || (it.flow == Flow::onward && !it.effect))
    throw failure("the emulator does not know `" + statement.text + "`");
  return it;
}

Entry Decoder::decode(const EntryText& text, const std::map<std::string, uint64_t>& symbols) {
  Decoder decoder(symbols);
  Entry& entry = decoder.entry_;
  entry.most_threads = text.most_threads;
  for (const std::string& name : text.parameters) entry.parameters.push_back(decoder.slot(name));
  for (const Statement& statement : text.statements)
    entry.instructions.push_back(decoder.instruction(statement, text));
  entry.instructions.push_back({Flow::exit});
  return std::move(entry);
}

}  // namespace hone::ptx
