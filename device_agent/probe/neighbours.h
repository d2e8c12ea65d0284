/* Inside this folder: stand-ins for the kernels that come before and after a timed one in a model. */
#pragma once

#include "device_agent/probe/protocol.h"
#include "runtime/pool.h"

/* Each returns the nanoseconds that it took and that must not be charged to the timed kernel. */

/* Rewrites the inputs with the same values, as the kernels that produce them would write them. */
int64_t probe_produce(HonePool* pool, const ProbeActivations* activations);

/* Reads the output as its consumer would. Fetching cache lines from another core is charged to the timed
 * kernel. */
int64_t probe_consume(HonePool* pool, const ProbeActivations* activations);
