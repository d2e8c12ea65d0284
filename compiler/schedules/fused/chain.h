// Inside this folder: the kernel of a chain, made of its links' kernels.
#pragma once

#include "compiler/schedules/family.h"
#include "compiler/tasks/bands.h"

namespace hone {

// Gets the link's number, and the task that computes one band of it.
using LinkLowering = std::function<Kernel(size_t link, const Task& task)>;

// Where a link slides, `rows` must divide the result's rows.
Kernel lower_in_bands(const Task& chain, const Expr& rows, const LinkLowering& lower_link);

// The task that `lower_in_bands` asks for, in the middle of the image.
Band band_in_chain(const Task& chain, size_t link, const Expr& rows, int64_t top = 0, int64_t bottom = 0);

// The scratch that a link after the first reads.
Expr bytes_fed_to(const Task& chain, size_t link, const Expr& rows);

}  // namespace hone
