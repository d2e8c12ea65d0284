#include "compiler/library/package.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cctype>
#include <set>

#include "compiler/expr/extents.h"
#include "support/version.h"

namespace hone {

// The files in templates/, and python/hone/_library.py, embedded by this folder's CMakeLists.txt.
std::string_view cmake_template();
std::string_view gpu_template();
std::string_view header_template();
std::string_view pkg_config_template();
std::string_view python_binding();
std::string_view python_template();

namespace {

std::string macro_case(std::string text) {
  for (char& letter : text) {
    const auto code = static_cast<unsigned char>(letter);
    letter = code < 128 && std::isalnum(code) != 0 ? static_cast<char>(std::toupper(code)) : '_';
  }
  return text;
}

// Writes the macros that name indices, ranks and sizes. Names that would be the same macro are told apart by
// their index.
class Constants {
 public:
  explicit Constants(const std::string& library) : prefix_(macro_case(library)) {}

  void add_ports(const std::string& kind, const std::vector<ProgramPort>& ports,
                 const std::vector<Expr>& found_dims) {
    text_ += "\n";
    define("NUM_" + kind + "S", std::ssize(ports));
    std::vector<int64_t> bytes;
    for (const ProgramPort& port : ports)
      bytes.push_back(range_over_sizes(element_count(port.bound(found_dims))).max * size_of(port.type.dtype));
    text_ += fmt::format("#define {}_BYTES_OF_{}S {{{}}} /* The most at any size */\n", prefix_, kind,
                         fmt::join(bytes, ", "));
    for (int64_t index = 0; index < std::ssize(ports); ++index) {
      const std::string name = claim(kind, ports[index].name, index);
      define(name, index, to_string(ports[index].type));
      define("RANK_OF_" + name, std::ssize(ports[index].type.shape));
      if (const std::optional<Quantization>& quantization = ports[index].quantization) {
        text_ += fmt::format("#define {}_SCALE_OF_{} {:.9e}f\n", prefix_, name, quantization->scale);
        text_ += fmt::format("#define {}_ZERO_POINT_OF_{} ({})\n", prefix_, name, quantization->zero_point);
      }
    }
  }

  void add_dims(const std::vector<Expr>& dims) {
    text_ += "\n";
    define("NUM_DIMS", std::ssize(dims));
    for (const Expr& dim : dims) {
      define(claim("DIM", dim->name, dim->integer), dim->integer,
             fmt::format("{}..{}", dim->range.min, dim->range.max));
    }
  }

  void add_context(const Context& context) { define("CONTEXT", context.capacity(), "Positions"); }

  const std::string& text() const { return text_; }

 private:
  std::string claim(const std::string& kind, const std::string& name, int64_t index) {
    std::string macro = kind + "_" + macro_case(name);
    while (!taken_.insert(macro).second) macro += fmt::format("_{}", index);
    return macro;
  }

  void define(const std::string& name, int64_t value, std::string remark = {}) {
    for (size_t i = 0; i < remark.size(); ++i) {
      const bool joins_a_star = remark[i] == '/' && (remark[i + 1] == '*' || (i > 0 && remark[i - 1] == '*'));
      if (joins_a_star || remark[i] < ' ' || remark[i] == '?') remark[i] = '_';
    }
    text_ += fmt::format("#define {}_{} {}{}\n", prefix_, name, value,
                         remark.empty() ? "" : " /* " + remark + " */");
  }

  std::string prefix_;
  std::set<std::string> taken_;
  std::string text_;
};

// Replaces each @KEY@.
std::string fill(std::string_view text, const std::map<std::string_view, std::string>& values) {
  std::string filled;
  for (size_t at = text.find('@'); at != std::string_view::npos; at = text.find('@')) {
    const size_t end = text.find('@', at + 1);
    filled.append(text.substr(0, at)).append(values.at(text.substr(at + 1, end - at - 1)));
    text.remove_prefix(end + 1);
  }
  return filled.append(text);
}

}  // namespace

std::map<std::string, std::string> package_files(const Program& program, const std::string& name,
                                                 const Target& target) {
  Constants constants(name);
  constants.add_ports("INPUT", program.inputs, {});
  constants.add_ports("OUTPUT", program.outputs, program.found_dims);
  constants.add_dims(program.dims);
  if (program.context) constants.add_context(*program.context);
  const std::map<std::string_view, std::string> values{
      {"NAME", name},
      {"MACRO", macro_case(name)},
      {"VERSION", version()},
      {"BINDING", std::string(python_binding())},
      {"CONSTANTS", constants.text()},
      {"GPU", target.is_gpu() ? fill(gpu_template(), {{"NAME", name}}) : ""}};
  return {{name + ".h", fill(header_template(), values)},
          {name + "Config.cmake", fill(cmake_template(), values)},
          {name + ".pc", fill(pkg_config_template(), values)},
          {name + ".py", fill(python_template(), values)}};
}

}  // namespace hone
