// Inside this folder: HTML in which strings are always escaped. Only `element` makes tags.
#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace hone::dashboard {

using Attributes = std::vector<std::pair<const char*, std::string>>;

class Html {
 public:
  Html() = default;
  // NOLINTBEGIN(*-explicit-*): escaping is what happens unasked.
  Html(const std::string& text);
  Html(const char* text) : Html(std::string(text)) {}
  // NOLINTEND(*-explicit-*)

  Html& operator+=(const Html& more) {
    markup_ += more.markup_;
    return *this;
  }
  friend Html operator+(Html first, const Html& second) { return first += second; }
  friend Html element(const char* tag, const Attributes& attributes, const Html& content);

  const std::string& markup() const { return markup_; }

 private:
  std::string markup_;
};

Html element(const char* tag, const Attributes& attributes, const Html& content = {});
// An element whose CSS class is `style`, or that has no class if `style` is empty.
Html styled(const char* tag, const std::string& style, const Html& content);

// A heading that ends in a space marks its column as numeric.
Html table(const std::vector<std::string>& headings, const std::vector<std::vector<Html>>& rows);

}  // namespace hone::dashboard
