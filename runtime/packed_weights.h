/* A library with variants for several processors packs its weights at run time, once it knows which variant
 * runs. All sessions in a process share the packed weights. */
#pragma once

#include "runtime/model_abi.h"
#include "runtime/pool.h"

/* Takes a reference to the packed weights. The first reference packs them, on the pool's threads. Null if
 * there is no memory. */
char* hone_hold_packed_weights(const HoneModel* model, HonePool* pool);

/* Call this once for each successful hold. The last call frees the weights. */
void hone_release_packed_weights(void);
