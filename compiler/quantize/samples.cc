#include "compiler/quantize/samples.h"

#include <fmt/format.h>
#include <zip.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "support/error.h"
#include "support/files.h"
#include "support/npy.h"
#include "support/text.h"

namespace hone::quantize {
namespace {

// Each .npy file in it, by its stem.
std::map<std::string, std::string> unzip(const std::string& bytes) {
  zip_source_t* source = zip_source_buffer_create(bytes.data(), bytes.size(), 0, nullptr);
  const std::unique_ptr<zip_t, void (*)(zip_t*)> archive(zip_open_from_source(source, ZIP_RDONLY, nullptr),
                                                         zip_discard);
  if (!archive) zip_source_free(source);
  if (!archive || bytes.empty())
    throw bad_input("it is not a .npz file, as numpy.savez writes, or it is cut short");
  std::map<std::string, std::string> files;
  for (zip_int64_t index = 0; index < zip_get_num_entries(archive.get(), 0); ++index) {
    const char* stored = zip_get_name(archive.get(), index, 0);
    const std::string name = stored != nullptr ? stored : "";
    if (!name.ends_with(".npy")) continue;
    const std::unique_ptr<zip_file_t, int (*)(zip_file_t*)> file(zip_fopen_index(archive.get(), index, 0),
                                                                 zip_fclose);
    std::string& contents = files[name.substr(0, name.size() - 4)];
    std::array<char, 1 << 16> piece{};
    for (zip_int64_t count = 1; count != 0; contents.append(piece.data(), count)) {
      count = file ? zip_fread(file.get(), piece.data(), piece.size()) : -1;
      if (count < 0) throw bad_input("its " + name + " is damaged");
    }
  }
  return files;
}

void check_shape(const Tensor& all, const onnx_import::Declaration& input) {
  const std::vector<int64_t>& shape = all.shape();
  if (shape.empty() || all.size() == 0) throw bad_input("it holds no samples");
  const DeclaredShape wanted = input.shape.value_or(DeclaredShape(shape.size() - 1));
  bool fits = wanted.size() + 1 == shape.size();
  std::string text = "SAMPLES";
  for (size_t axis = 0; axis < wanted.size(); ++axis) {
    fits = fits && (wanted[axis].value < 0 || wanted[axis].value == shape[axis + 1]);
    text += wanted[axis].value >= 0 ? "x" + std::to_string(wanted[axis].value) : "x?";
  }
  if (!fits)
    throw bad_input(
        fmt::format("its shape is {}, and must be {}: the input's, with the samples on a new first axis",
                    fmt::join(shape, "x"), text));
}

// NumPy's default types are wider than most models', so numbers of the same kind are converted.
Tensor sample_of(const Tensor& all, int64_t number, DType dtype) {
  if (is_float(all.dtype()) != is_float(dtype))
    throw bad_input(fmt::format("it is {}, and the input is {}", name_of(all.dtype()), name_of(dtype)));
  Tensor sample(dtype, {all.shape().begin() + 1, all.shape().end()});
  for (int64_t i = 0; i < sample.size(); ++i) {
    const double value = all.real_at(number * sample.size() + i);
    sample.set_real(i, value);
    if (!std::isfinite(sample.real_at(i)) || (!is_float(dtype) && sample.real_at(i) != value))
      throw bad_input(fmt::format("sample {} holds {}, which is no finite {}", number,
                                  std::isnan(value) ? "NaN" : fmt::format("{}", value), name_of(dtype)));
  }
  return sample;
}

void add_input(Samples& samples, const Tensor& all, const onnx_import::Declaration& input) {
  check_shape(all, input);
  const int64_t count = all.shape()[0];
  if (!samples.runs.empty() && std::ssize(samples.runs) != count)
    throw bad_input(
        fmt::format("it has {} samples, and the arrays before it have {}", count, samples.runs.size()));
  samples.runs.resize(count);
  for (int64_t number = 0; number < count; ++number)
    samples.runs[number].push_back(sample_of(all, number, onnx_import::dtype_of(input.element_type)));
  samples.options.shapes.push_back(
      fmt::format("{}={}", input.name, fmt::join(samples.runs[0].back().shape(), "x")));
}

// From all through the file, which may be sorted by class.
void hold_out(Samples& samples) {
  constexpr size_t kOneIn = 4;
  std::vector<std::vector<Tensor>> all = std::exchange(samples.runs, {});
  if (all.size() < 2)
    throw bad_input(
        "it holds one sample, and at least two are needed: some are held out to judge the result");
  const size_t step = std::min(kOneIn, all.size());
  for (size_t k = 0; k < all.size(); ++k)
    (k % step == step - 1 ? samples.held_out : samples.runs).push_back(std::move(all[k]));
}

}  // namespace

Samples read_samples(const std::filesystem::path& path, const onnx_import::Body& graph) {
  const std::string bytes = read_file(path);
  std::string place = path.string();
  try {
    const std::map<std::string, std::string> arrays = unzip(bytes);
    std::vector<std::string> names;
    for (const auto& array : arrays) names.push_back("'" + array.first + "'");
    Samples samples;
    for (const onnx_import::Declaration& input : graph.inputs) {
      if (graph.initializers.contains(input.name)) continue;
      place = path.string();
      if (!arrays.contains(input.name))
        throw bad_input("it has no array for the input '" + input.name + "'; it has " +
                        (names.empty() ? "none" : list_in_words(names)));
      place += ": array '" + input.name + "'";
      add_input(samples, parse_npy(arrays.at(input.name)), input);
    }
    if (samples.runs.empty()) throw bad_input("the model has no inputs to take samples");
    place = path.string();
    hold_out(samples);
    return samples;
  } catch (const Error& error) {
    throw error.within(place);
  }
}

}  // namespace hone::quantize
