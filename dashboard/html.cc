#include "dashboard/html.h"

#include "support/display.h"
#include "support/text.h"

namespace hone::dashboard {

Html::Html(const std::string& text) {
  for (const std::string& line : split(text, "\n")) {
    for (const char letter : printable(line)) {
      const bool is_markup = std::string_view("<>&\"'").find(letter) != std::string_view::npos;
      markup_ += is_markup ? "&#" + std::to_string(letter) + ";" : std::string(1, letter);
    }
    markup_ += '\n';
  }
  markup_.pop_back();
}

Html element(const char* tag, const Attributes& attributes, const Html& content) {
  Html html;
  html.markup_ = std::string("<") + tag;
  for (const auto& [name, value] : attributes)
    html.markup_ += std::string(" ") + name + "=\"" + Html(value).markup_ + "\"";
  html.markup_ += ">";
  if (tag != std::string_view("meta") && tag != std::string_view("link"))
    html.markup_ += content.markup_ + "</" + tag + ">";
  return html;
}

Html styled(const char* tag, const std::string& style, const Html& content) {
  return element(tag, style.empty() ? Attributes() : Attributes{{"class", style}}, content);
}

Html table(const std::vector<std::string>& headings, const std::vector<std::vector<Html>>& rows) {
  const auto line = [&](const char* tag, const auto& cells) {
    Html html;
    for (size_t column = 0; column < cells.size(); ++column)
      html += styled(tag, headings[column].ends_with(' ') ? "number" : "", cells[column]);
    return styled("tr", "", html);
  };
  Html body;
  for (const std::vector<Html>& row : rows) body += line("td", row);
  return styled("div", "scrolls",
                styled("table", "", styled("thead", "", line("th", headings)) + styled("tbody", "", body)));
}

}  // namespace hone::dashboard
