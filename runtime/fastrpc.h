/* FastRPC, by which a Snapdragon's CPU calls its DSP. The layouts and numbers are those of Qualcomm's public
 * remote.h and rpcmem.h. */
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef union FastRpcArgument {
  struct {
    void* data;
    size_t bytes;
  } buffer;
  uint64_t handle;
} FastRpcArgument;

/* The open method takes two buffers and returns a handle. The close method takes a handle. */
enum { FASTRPC_OPEN = 0, FASTRPC_CLOSE = 1, FASTRPC_FIRST_METHOD = 2 };

/* What a skeleton returns for a call that it does not understand, and when it has no memory. */
enum { FASTRPC_BAD_PARAMETER = 14, FASTRPC_NO_MEMORY = 2 };

/* Encodes a call's method and its numbers of buffers. Among the arguments, input buffers come before output
 * buffers. */
static inline uint32_t fastrpc_scalars(uint32_t method, uint32_t buffers_in, uint32_t buffers_out) {
  return method << 24 | buffers_in << 16 | buffers_out << 8;
}

static inline uint32_t fastrpc_method(uint32_t scalars) { return scalars >> 24 & 0x1f; }
