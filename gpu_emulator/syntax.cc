#include "gpu_emulator/syntax.h"

#include <algorithm>
#include <cctype>
#include <cstring>

#include "support/error.h"
#include "support/text.h"

namespace hone::ptx {
namespace {

bool is_mark(char letter) { return std::strchr(",;:{}[]()+|=@", letter) != nullptr; }
bool is_blank(char letter) { return std::isspace(static_cast<unsigned char>(letter)) != 0; }

class Parser {
 public:
  explicit Parser(std::string_view text) : rest_(text) { skip_blanks(); }

  ModuleText run() {
    while (!rest_.empty()) {
      const std::string word = next();
      if (word == ".entry") entry();
      if (word == ".shared" || word == ".global") array(word == ".shared");
    }
    return std::move(module_);
  }

 private:
  void skip_blanks() {
    while (!rest_.empty() && (is_blank(rest_[0]) || rest_.starts_with("//")))
      rest_.remove_prefix(is_blank(rest_[0]) ? 1 : std::min(rest_.find('\n'), rest_.size()));
  }

  std::string next() {
    if (rest_.empty()) throw failure("the PTX ends too soon");
    size_t length = 1;
    while (!is_mark(rest_[0]) && length < rest_.size() && !is_mark(rest_[length]) && !is_blank(rest_[length]))
      ++length;
    std::string word(rest_.substr(0, length));
    rest_.remove_prefix(length);
    skip_blanks();
    return word;
  }

  bool accept(char mark) { return rest_.starts_with(mark) && !next().empty(); }

  // The words up to `end`, without the marks between them.
  std::vector<std::string> words_until(char end) {
    std::vector<std::string> words;
    while (!accept(end)) {
      if (std::string word = next(); !is_mark(word[0])) words.push_back(std::move(word));
    }
    return words;
  }

  // .align 4 .b8 name[3] = {1, 2, 3};
  void array(bool is_shared) {
    const std::vector<std::string> head = words_until('[');
    if (is_shared) module_.shared_array = head.at(3);
    if (is_shared) return;
    const size_t width = std::stoul(head.at(2).substr(2)) / 8;
    const size_t count = bits_of_number(words_until(']').at(0));
    std::string& bytes = module_.globals[head.at(3)];
    for (const std::string& number : words_until(';')) {
      const uint64_t bits = bits_of_number(number);
      bytes.append(reinterpret_cast<const char*>(&bits), std::min(width, sizeof(bits)));
    }
    bytes.resize(count * width);
  }

  void entry() {
    EntryText& entry = module_.entries.emplace_back(EntryText{next()});
    for (const std::string& word : words_until(')')) {
      if (word.starts_with(entry.name)) entry.parameters.push_back(word);
    }
    const std::vector<std::string> bounds = words_until('{');
    if (const auto most = std::ranges::find(bounds, ".maxntid"); bounds.end() - most > 1)
      entry.most_threads = std::stoll(most[1]);
    for (int depth = 1; depth > 0;) {
      if (accept('{')) {
        ++depth;
      } else if (accept('}')) {
        --depth;
      } else {
        statement(entry);
      }
    }
  }

  void statement(EntryText& entry) {
    Statement it{std::string(rest_.substr(0, rest_.find(';')))};
    if (accept('@')) it.guard = next();
    const std::string name = next();
    if (accept(':')) {
      entry.labels[name] = entry.statements.size();
      return;
    }
    if (name[0] == '.') {
      words_until(';');
      return;
    }
    it.words = split(name, ".");
    while (!accept(';')) {
      if (accept('|')) {
        it.operands.at(0).push_back(next());
      } else if (!accept(',')) {
        it.operands.push_back(accept('{')   ? words_until('}')
                              : accept('[') ? words_until(']')
                                            : Operand{next()});
      }
    }
    entry.statements.push_back(std::move(it));
  }

  std::string_view rest_;
  ModuleText module_;
};

}  // namespace

ModuleText parse(std::string_view text) { return Parser(text).run(); }

uint64_t bits_of_number(const std::string& word) {
  const bool is_hex = word.size() > 2 && word[0] == '0' && std::strchr("xXfFdD", word[1]) != nullptr;
  return is_hex ? std::stoull(word.substr(2), nullptr, 16) : std::stoull(word);
}

}  // namespace hone::ptx
