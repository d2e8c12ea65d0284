// Einsum, as transposes and matmuls. Operands are contracted in pairs, from left to right.
//
// For each pair, a label in both operands is a batch axis if the result or a later operand needs it, and
// otherwise part of the matmul's K. A label in one operand is part of M or N if it is needed, and otherwise
// summed out first. In "bij,bjkl->bik", l is summed out, and then b is the batch, i is M, j is K and k is N.
#include <algorithm>

#include "compiler/import/onnx/operator_table.h"
#include "compiler/import/onnx/safeguards.h"
#include "support/text.h"

namespace hone::onnx_import {
namespace {

// A tensor with a label for each axis. An ellipsis's axes are labelled with the characters before 'A',
// counting back from its last axis, so that ellipses of different ranks align as in broadcasting.
struct Term {
  Value value;
  std::string labels;

  bool has(char label) const { return labels.find(label) != std::string::npos; }
};

std::string filter(std::string labels, const std::function<bool(char)>& keep) {
  std::erase_if(labels, [&](char label) { return !keep(label); });
  return labels;
}

std::string expand(const std::string& text, int64_t ellipsis_rank) {
  const std::vector<std::string> parts = split(text, "...");
  const std::string letters = parts.front() + (parts.size() > 1 ? parts.back() : "");
  if (parts.size() > 2 || ellipsis_rank < 0 ||
      !std::ranges::all_of(
          letters, [](unsigned char letter) { return letter < 128 && std::isalpha(letter) != 0; })) {
    throw bad_input("the term '" + text + "' does not suit its tensor");
  }
  std::string labels = parts[0];
  for (int64_t axis = ellipsis_rank; parts.size() > 1 && axis > 0; --axis)
    labels += static_cast<char>('A' - axis);
  return labels + letters.substr(parts[0].size());
}

// Labels an operand's axes. Where a label is repeated, takes the diagonal.
Term read_term(const Value& value, const std::string& text) {
  const std::string labels =
      expand(text, text.find("...") == std::string::npos ? 0 : value.rank() + 3 - std::ssize(text));
  if (std::ssize(labels) != value.rank())
    throw bad_input("the term '" + text + "' does not suit " + to_string(value.type()));
  Term term{value, ""};
  Shape shape;
  for (int64_t axis = 0; axis < value.rank(); ++axis) {
    if (!term.has(labels[axis])) {
      term.labels += labels[axis];
      shape.push_back(value.extent(axis));
    }
    if (shape[term.labels.find(labels[axis])] != value.extent(axis))
      throw bad_input("a diagonal of " + to_string(value.type()) + " is not square");
  }
  if (term.labels == labels) return term;
  term.value = compute("diagonal", value.writer(), {value}, [&](Definition& d) {
    d.add(map_stage(shape, [&](const Indices& i) {
      Indices source;
      for (const char label : labels) source.push_back(i[term.labels.find(label)]);
      return d.at(0, source);
    }));
  });
  return term;
}

Term sum_all_but(const Term& term, const std::function<bool(char)>& keep) {
  Integers axes;
  for (int64_t axis = 0; axis < term.value.rank(); ++axis) {
    if (!keep(term.labels[axis])) axes.push_back(axis);
  }
  return {squeeze(reduce(term.value, Reduction::sum, axes), axes), filter(term.labels, keep)};
}

Value arranged(const Term& term, const std::string& labels) {
  Integers order;
  for (const char label : labels) order.push_back(static_cast<int64_t>(term.labels.find(label)));
  return transpose(term.value, order);
}

Shape extents_of(const Term& term, const std::string& labels) {
  Shape shape;
  for (const char label : labels) shape.push_back(term.value.shape()[term.labels.find(label)]);
  return shape;
}

Term multiply(Term a, Term b, const std::string& needed) {
  const auto is_needed = [&](char label) { return needed.find(label) != std::string::npos; };
  // An axis of extent 1 broadcasts against a longer one, so it can be dropped from its own operand.
  const auto meets = [](const Term& own, const Term& other, char label) {
    return other.has(label) && (!extents_of(own, {label})[0].is(1) || extents_of(other, {label})[0].is(1));
  };
  a = sum_all_but(a, [&](char label) { return b.has(label) ? meets(a, b, label) : is_needed(label); });
  b = sum_all_but(b, [&](char label) { return a.has(label) ? meets(b, a, label) : is_needed(label); });
  a = sum_all_but(a, [&](char label) { return b.has(label) || is_needed(label); });

  const std::string batch = filter(a.labels, [&](char label) { return b.has(label) && is_needed(label); });
  const std::string inner = filter(a.labels, [&](char label) { return b.has(label) && !is_needed(label); });
  const std::string rows = filter(a.labels, [&](char label) { return !b.has(label); });
  const std::string columns = filter(b.labels, [&](char label) { return !a.has(label); });
  if (extents_of(a, inner) != extents_of(b, inner)) throw bad_input("the extents of a summed label differ");
  const auto matrices = [&](const Term& term, const std::string& down, const std::string& across) {
    Shape shape = extents_of(term, batch);
    shape.insert(shape.end(),
                 {element_count(extents_of(term, down)), element_count(extents_of(term, across))});
    return reshape(arranged(term, batch + down + across), shape);
  };
  const Value left = matrices(a, rows, inner);
  const Value right = matrices(b, inner, columns);
  Shape shape = extents_of(a, batch + rows);
  std::ranges::copy(extents_of(b, columns), std::back_inserter(shape));
  return {reshape(inner.empty() ? left * right : add_node(op::MatMul{}, {left, right}), shape),
          batch + rows + columns};
}

Value import_einsum(const Call& c) {
  std::string equation = c.get<std::string>("equation");
  std::erase(equation, ' ');
  const std::vector<std::string> sides = split(equation, "->");
  const std::vector<std::string> texts = split(sides[0], ",");
  if (sides.size() > 2 || texts.size() != c.all().size())
    throw bad_input("the equation '" + equation + "' does not suit its inputs");
  std::vector<Term> terms;
  std::string all;
  for (const std::string& text : texts) all += terms.emplace_back(read_term(c[terms.size()], text)).labels;
  std::ranges::sort(all);

  const int64_t ellipsis_rank = all.empty() ? 0 : std::max('A' - all[0], 0);
  const std::string implied = "..." + filter(all, [&](char label) {
                                return std::ranges::count(sides[0], label) == 1 && label >= 'A';
                              });
  const std::string result = expand(sides.size() > 1 ? sides[1] : implied, ellipsis_rank);
  for (const char label : result) {
    if (all.find(label) == std::string::npos || std::ranges::count(result, label) > 1)
      throw bad_input("the result of '" + equation + "' has a new or repeated label");
  }

  Term total = terms[0];
  for (size_t next = 1; next < terms.size(); ++next) {
    std::string needed = result;
    for (size_t later = next + 1; later < terms.size(); ++later) needed += terms[later].labels;
    total = multiply(total, terms[next], needed);
  }
  return arranged(sum_all_but(total, [&](char label) { return result.find(label) != std::string::npos; }),
                  result);
}

}  // namespace

OperatorTable einsum_operators() { return {{"Einsum", in_float32(import_einsum)}}; }

}  // namespace hone::onnx_import
