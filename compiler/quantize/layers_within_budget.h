// Inside this folder: which layers of an ONNX file to quantise, and how, under an error budget.
#pragma once

#include "compiler/quantize/quantize.h"
#include "compiler/quantize/source_model.h"

namespace hone::quantize {

// The file may run on any machine, so a layer's cost is estimated from its multiply-adds, and nothing is
// timed.
std::vector<QuantizedLayer> layers_within_budget(const SourceModel& source,
                                                 const std::vector<const Operation*>& layers,
                                                 const Scales& scales, const Samples& samples,
                                                 const Options& options);

}  // namespace hone::quantize
