// Cutting and joining text.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace hone {

// Always one more piece than there are separators.
std::vector<std::string> split(std::string_view text, std::string_view separator);

std::string replace_all(std::string_view text, std::string_view from, std::string_view to);

// " (did you mean X?)" with the choice that is nearest to a mistyped word, or nothing if none is near.
std::string suggestion_for(std::string_view word, const std::vector<std::string>& choices);

// "a, b and c", or with more than `most` items, "a, b and 5 more".
std::string list_in_words(const std::vector<std::string>& items, size_t most = 8);

// "1 trial" or "2 trials", for a noun whose plural adds an s.
std::string counted(int64_t count, std::string_view noun);

// Two lowercase digits for each byte.
std::string to_hex(std::string_view bytes);

// "512 bytes", "1.5 MB" or "16 GB", in powers of 1,024.
std::string format_bytes(int64_t bytes);

// Whether the word is safe in a file name and in a table's cell. kPlainWord states the rule.
bool is_plain_word(std::string_view word);
inline constexpr const char* kPlainWord = "1 to 100 letters, digits and -_.+@, with no dot first";

// The text as one shell argument, quoted only if it has to be.
std::string shell_word(const std::string& text);

}  // namespace hone
