#include "compiler/tasks/caches.h"

#include <algorithm>

#include "compiler/expr/extents.h"
#include "support/error.h"

namespace hone {
namespace {

Place with_positions(const Cache& cache, const Expr& first, const Expr& count) {
  Place place = cache.held;
  place.layout.start = first * place.layout.strides[cache.axis];
  place.type.shape[cache.axis] = count;
  if (count.is(1)) place.layout.strides[cache.axis] = 0;
  return place;
}

bool is_same(const Place& a, const Place& b) {
  return a.buffer == b.buffer && a.type == b.type && a.layout == b.layout;
}

}  // namespace

Cache add_cache(ProgramWriter& writer, const Port& input, const TensorType& type, const std::string& output) {
  const Context& context = *writer.program().context;
  TensorType largest = type;
  for (Expr& extent : largest.shape) extent = range_over_sizes(extent).max;
  Cache cache{output};
  if (input.role == Port::Role::cache) {
    cache.axis = std::ranges::find(type.shape, context.past()) - type.shape.begin();
    largest.shape[cache.axis] = context.capacity();
  }
  cache.held = writer.add_place(largest, Storage::cache);
  cache.held.type = type;
  return cache;
}

bool appends_to(const Cache& cache, const Context& context, const op::Concat& concat,
                const std::vector<Place>& parts) {
  return concat.axis == cache.axis && parts.size() == 2 && is_same(parts[0], cache.held) &&
         parts[1].type.shape[cache.axis] == context.fresh;
}

Place append_to(ProgramWriter& writer, const Cache& cache, const Place& fresh, const std::string& name) {
  const Context& context = *writer.program().context;
  writer.copy_to(fresh, with_positions(cache, context.past(), context.fresh), name);
  return with_positions(cache, 0, context.total());
}

Place settle_in(ProgramWriter& writer, const Cache& cache, const Place& value, bool is_empty) {
  const Context& context = *writer.program().context;
  const bool is_cross = cache.axis < 0;
  Place whole = is_cross ? cache.held : with_positions(cache, 0, context.total());
  // In a run that only reads a cross-attention cache, a model outputs an empty tensor for it.
  if (is_same(value, whole) || (is_cross && !is_empty && element_count(value.type.shape).is(0))) {
    if (is_cross && is_empty)
      throw bad_input("--context: nothing computes '" + cache.name + "' for the first run");
    return whole;
  }
  const Place first = is_cross ? whole : with_positions(cache, 0, context.fresh);
  if (!is_empty || value.type != first.type) {
    throw bad_input("--context: output '" + cache.name + "' is not its input " +
                    (is_cross ? "as the first run wrote it" : "with the new positions appended") +
                    (context.fresh.is(1)
                         ? ""
                         : ". If the model takes only one token after its first run, give --dim " +
                               context.fresh->name + "=1"));
  }
  writer.copy_to(value, first, cache.name);
  return whole;
}

}  // namespace hone
