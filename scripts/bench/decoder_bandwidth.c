/* Reads memory and does next to nothing with it, for decoder_bandwidth.py. */
#include <stddef.h>
#include <stdint.h>

/* One of the processor's widest registers, since narrower loads leave some of the bandwidth unused. */
#if defined(__AVX512F__)
typedef uint64_t Words __attribute__((vector_size(64)));
#elif defined(__AVX__)
typedef uint64_t Words __attribute__((vector_size(32)));
#else
typedef uint64_t Words __attribute__((vector_size(16)));
#endif

uint64_t read_memory(const void* data, size_t bytes, size_t streams);

/* Walks so many equal parts of `data`, which starts on a cache line, side by side. */
uint64_t read_memory(const void* data, size_t bytes, size_t streams) {
  const size_t step = 128 / sizeof(Words);
  const size_t length = bytes / streams / sizeof(Words);
  Words seen = {0};
  for (size_t at = 0; at + step <= length; at += step) {
    for (size_t stream = 0; stream < streams; ++stream) {
      const Words* words = (const Words*)data + (stream * length) + at;
      for (size_t i = 0; i < step; ++i) seen |= words[i];
    }
  }
  uint64_t all = 0;
  for (size_t i = 0; i < sizeof seen / sizeof all; ++i) all |= seen[i];
  return all;
}
