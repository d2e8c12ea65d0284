/* What the runtime needs of an operating system. For its .c files only. Each system's header gives:
 *
 *   allocate_aligned, free, advise_huge_pages
 *   Thread, start_thread, join_thread, yield_core, spin_hint
 *   sleep_while, wake_one       a futex
 *   enter_kernel_mode, leave_kernel_mode
 *   now_nanoseconds
 *   process_id                  which differs in a forked child
 *
 * They declare the system's functions themselves, so that the runtime compiles without a target's headers. */
#pragma once

#if defined(__hexagon__)
#include "runtime/hexagon/qurt.h"
#else
#include "runtime/linux.h"
#endif
