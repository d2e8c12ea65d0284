// The knobs of a fused kernel: the rows in a band, and then each link's own for such a band, after its
// number.
#include <algorithm>

#include "compiler/schedules/families.h"
#include "compiler/schedules/fused/chain.h"

namespace hone {
namespace {

// A link's other knobs follow from the band's size, and take their defaults for it.
const std::vector<std::string_view> kLinkKnobs{kAlgorithm.name, kTile.name, kUnroll.name, kKBlock.name,
                                               kPackingOfB.name};

Expr height_of(const Task& chain) { return chain.output.type.shape[row_axis_of(chain)]; }

// The height in equal parts of at most `band` rows.
Expr rows_of(const Task& chain, int64_t band) {
  const Expr height = height_of(chain);
  return band >= height->range.max ? height : min(ceil_div(height, max(ceil_div(height, band), 1)), band);
}

std::vector<int64_t> bands_of(const Task& chain) {
  const Expr height = height_of(chain);
  std::vector<int64_t> bands;
  if (is_of_images(chain.links)) {
    for (int64_t rows = 1; rows <= std::min<int64_t>(height->integer, 28); ++rows) {
      if (height->integer % rows == 0) bands.push_back(rows);
    }
    return bands;
  }
  for (const int64_t most : {24, 48, 64, 96, 128, 192, 256}) {
    bands.push_back(rows_of(chain, most)->range.max);
    // Taller bands are the same at the size that is timed.
    if (most >= chain.typical(height)) break;
  }
  return bands;
}

// The tallest whose scratch fits the cache. Attention packs its keys and values for each band, so it wants
// more rows. So do weights that each band must fetch from beyond the cache.
int64_t likeliest_band(const Task& chain, const Machine& machine) {
  const std::vector<int64_t> bands = bands_of(chain);
  const Shape& shape = chain.output.type.shape;
  const int64_t batch =
      chain.typical(element_count({shape.begin(), shape.begin() + batch_axes_of(chain.links)}));
  int64_t weights = 0;
  for (const Operand& input : chain.inputs) weights += input.constant ? most_bytes(input.type) : 0;
  const int64_t room = machine.target.l2_bytes / (weights > 2 * machine.target.l2_bytes ? 2 : 4);
  int64_t best = bands[0];
  for (const int64_t band : bands) {
    const Expr rows = rows_of(chain, band);
    int64_t bytes = 0;
    for (size_t link = 1; link < chain.links.size(); ++link)
      bytes += chain.typical(bytes_fed_to(chain, link, rows));
    const bool fits = bytes <= room || chain.typical(rows) <= (chain.kind == Kind::attention ? 96 : 2);
    if (fits && batch * chain.typical(height_of(chain)) >= chain.typical(rows) * machine.threads) best = band;
  }
  return best;
}

Space space(const Task& chain, const Machine& machine) {
  Space space;
  space.add(kBand, {bands_of(chain), likeliest_band(chain, machine)});
  for (size_t link = 0; link < chain.links.size(); ++link) {
    const auto knobs_for = [&](const Expr& rows) {
      return space_of(band_in_chain(chain, link, rows).task, machine).only(kLinkKnobs);
    };
    if (link < window_link_of(chain.links)) {
      space.nest(prefix_of_link(link), given(), [&] { return knobs_for(1); });
    } else {
      space.nest(prefix_of_link(link), given(kBand),
                 [&](int64_t band) { return knobs_for(rows_of(chain, band)); });
    }
  }
  return space;
}

Kernel lower_chain(const Task& chain, const Machine& machine, const Schedule& schedule) {
  return lower_in_bands(chain, rows_of(chain, schedule[kBand]), [&](size_t link, const Task& band) {
    return family_of(band).lower(band, machine,
                                 space_of(band, machine).adapt(schedule.under(prefix_of_link(link))));
  });
}

}  // namespace

std::string prefix_of_link(size_t link) { return std::to_string(link + 1) + "."; }

Family chain_family() {
  return {[](const Task& task) { return !task.links.empty(); }, space, lower_chain};
}

}  // namespace hone
