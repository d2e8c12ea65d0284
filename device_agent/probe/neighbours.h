/* Inside this folder: stand-ins for the kernels that come before and after a timed one in a model. */
#pragma once

#include "device_agent/probe/protocol.h"
#include "runtime/pool.h"

/* Each gives the nanoseconds that it took and that are not the timed kernel's doing. */

/* Writes the inputs again, unchanged, as their producers would. */
int64_t probe_produce(HonePool* pool, const ProbeActivations* activations);

/* Reads the output as its consumer would. Fetching lines from another core is the timed kernel's doing. */
int64_t probe_consume(HonePool* pool, const ProbeActivations* activations);
