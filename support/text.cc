#include "support/text.h"

#include <algorithm>
#include <cctype>
#include <cmath>

namespace hone {
namespace {

// The edit distance, ignoring case: insertions, deletions, substitutions and swaps of adjacent letters.
size_t edits_between(std::string_view a, std::string_view b) {
  const auto same = [&](size_t i, size_t j) {
    return std::tolower(static_cast<unsigned char>(a[i - 1])) ==
           std::tolower(static_cast<unsigned char>(b[j - 1]));
  };
  std::vector<std::vector<size_t>> edits(a.size() + 1, std::vector<size_t>(b.size() + 1));
  for (size_t i = 0; i <= a.size(); ++i) {
    for (size_t j = 0; j <= b.size(); ++j) {
      size_t& least = edits[i][j] = i + j;
      if (i > 0 && j > 0)
        least =
            std::min({edits[i - 1][j] + 1, edits[i][j - 1] + 1, edits[i - 1][j - 1] + (same(i, j) ? 0 : 1)});
      if (i > 1 && j > 1 && same(i, j - 1) && same(i - 1, j))
        least = std::min(least, edits[i - 2][j - 2] + 1);
    }
  }
  return edits[a.size()][b.size()];
}

}  // namespace

std::string suggestion_for(std::string_view word, const std::vector<std::string>& choices) {
  constexpr size_t kLongest = 200;
  constexpr size_t kLeastOfAPart = 4;
  if (word.size() > kLongest) return "";
  const size_t most = 1 + word.size() / 4;
  const std::string* nearest = nullptr;
  // Among equally near choices, prefer one that contains the word.
  std::pair least{most, 2};
  for (const std::string& choice : choices) {
    const bool is_part = word.size() >= kLeastOfAPart && choice.find(word) != std::string::npos;
    const size_t edits = std::min(edits_between(word, std::string_view(choice).substr(0, kLongest)),
                                  is_part ? most : SIZE_MAX);
    const std::pair distance{edits, is_part ? 0 : 1};
    if (distance < least) nearest = &choice;
    least = std::min(least, distance);
  }
  return nearest != nullptr ? " (did you mean " + *nearest + "?)" : "";
}

std::string replace_all(std::string_view text, std::string_view from, std::string_view to) {
  std::string result;
  for (size_t at = text.find(from); at != std::string_view::npos; at = text.find(from)) {
    result.append(text.substr(0, at)).append(to);
    text.remove_prefix(at + from.size());
  }
  return result.append(text);
}

std::vector<std::string> split(std::string_view text, std::string_view separator) {
  std::vector<std::string> pieces;
  for (size_t at = text.find(separator); at != std::string_view::npos; at = text.find(separator)) {
    pieces.emplace_back(text.substr(0, at));
    text.remove_prefix(at + separator.size());
  }
  pieces.emplace_back(text);
  return pieces;
}

std::string list_in_words(const std::vector<std::string>& items, size_t most) {
  std::string text;
  for (size_t i = 0; i < std::min(items.size(), most); ++i) {
    text += (i == 0 ? "" : i + 1 == items.size() ? " and " : ", ") + items[i];
  }
  return items.size() > most ? text + " and " + std::to_string(items.size() - most) + " more" : text;
}

std::string to_hex(std::string_view bytes) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string text;
  for (const unsigned char byte : bytes) text += {kDigits[byte >> 4], kDigits[byte & 15]};
  return text;
}

std::string counted(int64_t count, std::string_view noun) {
  return std::to_string(count) + " " + std::string(noun) + (count == 1 ? "" : "s");
}

std::string format_bytes(int64_t bytes) {
  auto size = static_cast<double>(bytes);
  const char* unit = "bytes";
  for (const char* larger : {"KB", "MB", "GB", "TB"}) {
    if (size < 1024) break;
    size /= 1024;
    unit = larger;
  }
  const int64_t tenths = std::llround(size * 10);
  return std::to_string(tenths / 10) + (tenths % 10 == 0 ? "" : "." + std::to_string(tenths % 10)) + " " +
         unit;
}

bool is_plain_word(std::string_view word) {
  constexpr const char* kLetters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_.+@";
  return !word.empty() && word.size() <= 100 && word[0] != '.' &&
         word.find_first_not_of(kLetters) == std::string::npos;
}

std::string shell_word(const std::string& text) {
  constexpr const char* kPlain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_=,./:@+-";
  if (!text.empty() && text.find_first_not_of(kPlain) == std::string::npos) return text;
  return "'" + replace_all(text, "'", "'\\''") + "'";
}

}  // namespace hone
