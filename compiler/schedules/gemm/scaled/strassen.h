// One level of Strassen's algorithm, which takes seven products of half the size where the plain sum takes
// eight. A's quarters are two neighbouring rows, in the two halves of K. B's are two neighbouring panels.
//
//   | C11 C12 |   | A11 A12 |   | B11 B12 |      M1 = (A11 + A22) x (B11 + B22), and so on to M7
//   | C21 C22 | = | A21 A22 | x | B21 B22 |      C11 = M1 + M4 - M5 + M7, and so on
//
// So the nest's rows are pairs of rows, its panels are pairs of panels, and it has a plane for each product.
// The weights are stored as they are, because their sums would be 7/4 as much to fetch. A plane's first tile
// adds them as it goes, and keeps the sums for the other tiles. A pair of rows is computed again by the plain
// sum if either is unsafe (rows.h).
#pragma once

#include "compiler/schedules/gemm/scaled/rows.h"

namespace hone {

bool suits_strassen(const Task& task, const Target& target);

// Gives the nest its parts, and emits it. Its panels must divide its columns.
void emit_strassen(Nest& nest, const Operands& operands);

}  // namespace hone
