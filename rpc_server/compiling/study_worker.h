// Inside a compile worker: the steps of choosing precisions.
#pragma once

#include "compiler/quantize/study.h"
#include "proto/worker.pb.h"

namespace hone {

// Runs one step of a quantize::Study. The first step creates `study`, and later steps continue it.
worker::Reply take_step(const worker::Study& request, std::optional<quantize::Study>& study);

}  // namespace hone
