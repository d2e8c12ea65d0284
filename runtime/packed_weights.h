/* The weights that a library for several processors packs once it knows which one it is on. All sessions of a
 * process share them. */
#pragma once

#include "runtime/model_abi.h"
#include "runtime/pool.h"

/* Packs them on the pool's threads, unless they are held already. Null if there is no memory. */
char* hone_hold_packed_weights(const HoneModel* model, HonePool* pool);

/* Once for each successful hold. The last frees them. */
void hone_release_packed_weights(void);
