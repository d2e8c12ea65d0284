// The chain family's knobs: the rows in a band, or 0 to run the links apart, and each link's own after its
// number.
#include <algorithm>
#include <array>

#include "compiler/schedules/families.h"
#include "compiler/schedules/fused/chain.h"

namespace hone {
namespace {

// A link's other knobs follow from the band's size, and take their defaults for it.
constexpr std::array<std::string_view, 4> kLinkKnobs{kTile.name, kUnroll.name, kKBlock.name,
                                                     kPackingOfB.name};

Expr height_of(const Task& chain) { return chain.output.type.shape[row_axis_of(chain)]; }

// A dynamic height is one band.
Expr rows_of(const Task& chain, int64_t band) {
  return height_of(chain).as_integer() ? band : height_of(chain);
}

std::vector<int64_t> bands_of(const Task& chain) {
  const int64_t height = height_of(chain)->range.max;
  if (!height_of(chain).as_integer()) return {height};
  std::vector<int64_t> bands;
  if (chain.kind == Kind::attention || chain.kind == Kind::layer_norm) {
    for (const int64_t most : {24, 48, 64, 96, 128, 192, 256})
      bands.push_back(ceil_div(height, ceil_div(height, most))->integer);
    return bands;
  }
  for (int64_t rows = 1; rows <= std::min<int64_t>(height, 28); ++rows) {
    if (height % rows == 0) bands.push_back(rows);
  }
  return bands;
}

// The tallest whose scratch fits the cache. Attention packs its keys and values for each band, so it wants
// more rows.
int64_t likeliest_band(const Task& chain, const Machine& machine) {
  const std::vector<int64_t> bands = bands_of(chain);
  const Shape& shape = chain.output.type.shape;
  const int64_t batch = chain.typical(element_count({shape.begin(), shape.begin() + batch_axes_of(chain)}));
  int64_t best = bands[0];
  for (const int64_t band : bands) {
    int64_t bytes = 0;
    for (size_t link = 1; link < chain.links.size(); ++link) {
      const TensorType passed = band_in_chain(chain, link, rows_of(chain, band)).task.inputs[0].type;
      bytes += chain.typical(element_count(passed.shape)) * size_of(passed.dtype);
    }
    const bool fits =
        bytes <= machine.target.l2_bytes / 4 || band <= (chain.kind == Kind::attention ? 96 : 2);
    if (fits && batch * height_of(chain)->range.max >= band * machine.threads) best = band;
  }
  return best;
}

Space space(const Task& chain, const Machine& machine) {
  std::vector<int64_t> bands = bands_of(chain);
  bands.push_back(0);
  const int64_t band = likeliest_band(chain, machine);
  Space space;
  space.add(kBand, {bands, band});
  for (size_t link = 0; link < chain.links.size(); ++link) {
    const Space own = space_of(chain.links[link], machine).only({kLinkKnobs.begin(), kLinkKnobs.end()});
    const Schedule likeliest =
        own.adapt(default_schedule(band_in_chain(chain, link, rows_of(chain, band)).task, machine));
    std::vector<Decision> decisions;
    for (const auto& [knob, values] : own.knobs())
      decisions.push_back({.knob = knob, .rule = {{values, likeliest.values.at(knob)}}});
    space.nest(prefix_of_link(link), given(), [&] { return Space(decisions); });
  }
  return space;
}

Kernel lower_chain(const Task& chain, const Machine& machine, const Schedule& schedule) {
  const LinkLowering lower_link = [&](size_t link, const Task& task) {
    Schedule own = schedule.under(prefix_of_link(link));
    own.values.merge(default_schedule(task, machine).values);
    return family_of(task).lower(task, machine, own);
  };
  const int64_t band = schedule[kBand];
  return band == 0 ? lower_apart(chain, lower_link) : lower_in_bands(chain, rows_of(chain, band), lower_link);
}

}  // namespace

std::string prefix_of_link(size_t link) { return std::to_string(link + 1) + "."; }

Family chain_family() {
  return {[](const Task& task) { return !task.links.empty(); }, space, lower_chain};
}

}  // namespace hone
