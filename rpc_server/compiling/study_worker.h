// Inside a compile worker: the steps of choosing precisions.
#pragma once

#include "compiler/quantize/study.h"
#include "proto/worker.pb.h"

namespace hone {

// `study` is the one that earlier steps began.
worker::Reply take_step(const worker::Study& request, std::optional<quantize::Study>& study);

}  // namespace hone
